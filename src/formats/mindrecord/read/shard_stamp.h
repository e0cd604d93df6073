#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace shardfs {

// Tells, without opening them, that a shard and its index are as they were when it was taken.
class ShardStamp {
 public:
  // One that never holds.
  ShardStamp() = default;
  // Take it before the files are read. It counts only on a local disk.
  static ShardStamp of(const std::string& shard);

  // Also false if a change might not show, as one within the same tick of the disk's clock.
  bool holds_for(const std::string& shard) const;

 private:
  using FileFacts = std::array<int64_t, 5>;

  std::array<FileFacts, 2> files_{};
  bool is_conclusive_ = false;
};

}  // namespace shardfs
