#include "formats/mindrecord/read/read_window.h"

#include <algorithm>

namespace shardfs {
namespace {

// Skipping this much in a buffer costs about what another system call does.
constexpr uint64_t kSmallStep = 16 << 10;
constexpr uint64_t kMostAhead = 256 << 10;

}  // namespace

std::string_view ReadWindow::read(const ShardFile& shard, uint64_t offset, uint64_t length,
                                  uint64_t limit) {
  const bool is_forward = shard_ == &shard && offset >= start_;
  if (!is_forward || offset + length > start_ + size_) {
    const bool is_near =
        is_forward && length <= kSmallStep && offset <= start_ + size_ + kSmallStep;
    ahead_ = is_near ? std::clamp<uint64_t>(ahead_ * 2, 2048, kMostAhead) : 0;
    const uint64_t room = std::max(std::min(limit, shard.end()), offset) - offset;
    const uint64_t wanted = std::max(length, std::min(ahead_, room));
    shard_ = nullptr;  // In case the read throws.
    if (wanted > capacity_ || !buffer_) {
      buffer_ = std::make_unique_for_overwrite<char[]>(wanted);
      capacity_ = wanted;
    }
    shard.read(offset, {buffer_.get(), wanted});
    shard_ = &shard;
    start_ = offset;
    size_ = wanted;
  }
  return {buffer_.get() + (offset - start_), length};
}

}  // namespace shardfs
