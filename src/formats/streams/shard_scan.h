#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "formats/streams/offsets_file.h"
#include "shardfs/schema.h"

namespace shardfs {

// Collects what a format finds as it goes through one shard.
class ShardScan {
 public:
  // Hears now and then how far into the stream the scan is.
  using Listener = std::function<void(uint64_t offset)>;
  // A format throws this when the shard's contents do not fit the schema that it records. The scan
  // then starts again, without the record.
  struct Misfit : std::exception {};

  ShardScan(const ShardStream& stream, std::string_view format, Listener listener);

  const ShardStream& stream() const { return stream_; }
  ShardSummary& summary() { return summary_; }

  // The schema, unless it is known not to fit. Its columns become the fields, in their order.
  std::optional<Schema> adopt_record(std::string_view text);
  // Numbers a field by its name. Refuses too many.
  uint32_t field_number(std::string_view name);
  bool has_field(std::string_view name) const { return numbers_.contains(name); }
  StreamField& field(uint32_t number) { return summary_.fields[number]; }
  void add(const SampleOffsets& sample);
  uint64_t samples() const { return samples_; }
  void note(std::string_view what, std::string_view example, uint64_t count = 1);
  // Ends with this fault and no samples. The fields stay, so that the set has columns.
  void give_up_samples(std::string fault);
  // Forgets all that was found.
  void restart();

  // Runs `scan`, which ends with a fault if it throws damage, and gives the finished offsets.
  std::shared_ptr<OffsetsFile> run(const std::function<void(ShardScan&)>& scan);

 private:
  void end_chunk();

  const ShardStream& stream_;
  std::string_view format_;
  Listener listener_;
  bool takes_record_ = true;
  std::shared_ptr<OffsetsFile> file_;
  ShardSummary summary_;
  std::map<std::string, uint32_t, std::less<>> numbers_;
  std::string chunk_;
  uint64_t samples_ = 0;
};

// How one shard is scanned.
struct ShardScanner {
  std::string name;  // A scan in the cache is used only if it was made under the same name.
  std::function<Compression(std::string_view start)> compression;
  std::function<void(ShardScan&)> scan;
  uint64_t side_version = 0;  // As FileSet::add_shard takes it.
};

// How much of a shard's start tells its compression, unless the shard is shorter.
constexpr size_t kStreamProbe = 512;

// A shard with the offsets of its samples. Those are read a chunk at a time, and scanned for again
// if the cache loses them. Thread-safe.
class ScannedShard {
 public:
  struct SampleChunk {
    std::string bytes;
    uint64_t first_sample = 0;
    std::vector<SampleOffsets> samples;
  };

  // Scans the file, unless the cache has its offsets.
  ScannedShard(ShardScanner scanner, const std::shared_ptr<const ByteSource>& file,
               std::shared_ptr<BlockPool> pool, const ShardScan::Listener& listener);
  ScannedShard(const ScannedShard&) = delete;
  ScannedShard& operator=(const ScannedShard&) = delete;
  ~ScannedShard();

  const ShardStream& stream() const { return *stream_; }
  const std::string& scanner_name() const { return scanner_.name; }
  uint64_t side_version() const { return scanner_.side_version; }
  const ShardSummary& summary() const { return summary_; }
  std::shared_ptr<const SampleChunk> chunk_of(uint64_t sample) const;

 private:
  std::string read_chunk(const OffsetsChunk& chunk) const;
  std::shared_ptr<OffsetsFile> offsets(bool is_cache_trusted) const;

  ShardScanner scanner_;
  std::optional<ShardStream> stream_;
  ShardSummary summary_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<OffsetsFile> in_memory_;
};

}  // namespace shardfs
