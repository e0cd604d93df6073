#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/common/file_set.h"
#include "formats/common/format.h"
#include "formats/streams/shard_scan.h"

namespace shardfs {

using ScannedShards = std::vector<std::shared_ptr<const ScannedShard>>;

// Scans those of the request's shards that the cache does not know, side by side.
ScannedShards scan_shards(const OpenRequest& request,
                          const std::function<ShardScanner(size_t shard)>& scanner_of);

// A set of scanned shards. A format adds the columns, and reads the values.
class ScannedSet : public FileSet {
 public:
  ScannedSet(std::string set_path, std::string_view title, ScannedShards scanned);

  const ScannedShards& shards() const { return shards_; }
  std::vector<std::string> warnings() const override;
  bool prefers_batches() const override { return is_compressed_; }

 protected:
  using ShardRange = std::pair<const ShardStream*, StreamRange>;

  // Call it once. Each shard gets these details beside its compression.
  void add_shards(const decltype(ShardFacts::details)& details = {});
  // Does what will_read() must, given the bytes that each cell takes.
  static std::function<void()> advise(std::span<const Cell> cells,
                                      const std::function<ShardRange(Cell)>& range_of);

 private:
  ScannedShards shards_;
  bool is_compressed_;
};

// Looks up what the scan found of one sample after another, on one thread.
class SampleFinder {
 public:
  explicit SampleFinder(const ScannedSet& set) : set_(set) {}

  // The rest is about the sample that it last went to.
  const SampleOffsets& go_to(uint64_t sample);
  size_t shard() const { return shard_; }
  const ShardStream& stream() const { return *stream_; }
  // Throws the error again, with the shard and the sample before its message.
  [[noreturn]] void blame(uint64_t sample, const Error& error) const;

 private:
  const ScannedSet& set_;
  std::shared_ptr<const ScannedShard::SampleChunk> chunk_;
  uint64_t chunk_start_ = 0;
  size_t shard_ = 0;
  const ShardStream* stream_ = nullptr;
};

}  // namespace shardfs
