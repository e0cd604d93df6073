#pragma once

#include <memory>
#include <mutex>

#include "formats/streams/stream_format.h"

namespace shardfs {

// A shard with the offsets of its samples. Those are read a chunk at a time, and scanned for again
// if the cache loses them. Thread-safe.
class ScannedShard {
 public:
  struct Chunk {
    std::string bytes;
    uint64_t first_sample = 0;
    std::vector<SampleOffsets> samples;
  };

  // Scans the file, unless the cache has its offsets.
  ScannedShard(const StreamFormat& format, ShardBytes file, std::shared_ptr<BlockPool> pool,
               const ShardScan::Listener& listener);
  ScannedShard(const ScannedShard&) = delete;
  ScannedShard& operator=(const ScannedShard&) = delete;
  ~ScannedShard();

  const ShardStream& stream() const { return *stream_; }
  const ShardSummary& summary() const { return summary_; }
  std::shared_ptr<const Chunk> chunk_of(uint64_t sample) const;

 private:
  std::string read_chunk(const OffsetsChunk& chunk) const;
  std::shared_ptr<OffsetsFile> offsets(bool is_cache_trusted) const;

  const StreamFormat& format_;
  ShardBytes file_;
  std::shared_ptr<BlockPool> pool_;
  std::unique_ptr<ShardStream> stream_;
  ShardSummary summary_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<OffsetsFile> in_memory_;
};

}  // namespace shardfs
