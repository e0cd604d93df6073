#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

namespace shardfs {

constexpr uint64_t kRemoteBlockSize = 64 << 10;
// Opening a set reads the header or footer of each shard, and there may be a thousand.
constexpr uint64_t kEdgeBlockSize = 4 << 10;

struct RemoteBlock {
  uint64_t number = 0;
  std::string bytes;
  bool is_from_disk = false;
};

using BlockPtr = std::shared_ptr<const RemoteBlock>;

// The blocks in which an object is fetched and kept. It is cut at each multiple of the block size,
// and so that its first and last blocks are small.
class BlockGrid {
 public:
  explicit BlockGrid(uint64_t size)
      : size_(size), tail_(size > 2 * kEdgeBlockSize ? size - kEdgeBlockSize : size) {}

  uint64_t number_at(uint64_t offset) const {
    return offset < tail_ ? number_before_tail(offset) : number_before_tail(tail_ - 1) + 1;
  }
  // How many blocks the first `bytes` touch.
  uint64_t count_in(uint64_t bytes) const { return bytes == 0 ? 0 : number_at(bytes - 1) + 1; }
  uint64_t count() const { return count_in(size_); }

  // The object's size for the block after the last.
  uint64_t start_of(uint64_t number) const {
    if (number >= count()) return size_;
    return number <= 1 ? number * kEdgeBlockSize : std::min((number - 1) * kRemoteBlockSize, tail_);
  }
  uint64_t size_of(uint64_t number) const { return start_of(number + 1) - start_of(number); }

 private:
  static uint64_t number_before_tail(uint64_t offset) {
    return offset < kEdgeBlockSize ? 0 : offset / kRemoteBlockSize + 1;
  }

  uint64_t size_;
  uint64_t tail_;  // Where the last block starts, if it is a small one.
};

}  // namespace shardfs
