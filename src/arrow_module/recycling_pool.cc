#include "arrow_module/recycling_pool.h"

#include <arrow/status.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

namespace shardfs::columnar {
namespace {

class RecyclingPool final : public arrow::ProxyMemoryPool {
 public:
  // So that freeing never allocates.
  RecyclingPool() : ProxyMemoryPool(arrow::system_memory_pool()) {
    spares_.reserve(kMostSpare / kSmallestKept + 1);
  }

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    size = block_size(size);
    if (is_kept(size) && (*out = take_spare(size, alignment)) != nullptr) return {};
    ARROW_RETURN_NOT_OK(ProxyMemoryPool::Allocate(size, alignment, out));
    constexpr int64_t kHugePage = 2 << 20;
    const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(*out) % kHugePage);
    if (size >= 4 * kHugePage)
      ::madvise(*out + skipped, (size - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
    return {};
  }

  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment,
                           uint8_t** block) override {
    if (block_size(old_size) == block_size(size)) return {};
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
    std::memcpy(moved, *block, std::min(old_size, size));
    Free(std::exchange(*block, moved), old_size, alignment);
    return {};
  }

  void Free(uint8_t* block, int64_t size, int64_t alignment) override {
    size = block_size(size);
    if (!is_kept(size)) return ProxyMemoryPool::Free(block, size, alignment);
    const std::lock_guard lock(mutex_);
    spares_.push_back({block, size, alignment});
    for (spare_bytes_ += size; spare_bytes_ > kMostSpare; spares_.erase(spares_.begin())) {
      const SpareBlock& oldest = spares_.front();
      spare_bytes_ -= oldest.size;
      ProxyMemoryPool::Free(oldest.start, oldest.size, oldest.alignment);
    }
  }

 private:
  struct SpareBlock {
    uint8_t* start;
    int64_t size;
    int64_t alignment;
  };

  static constexpr int64_t kSmallestKept = 128 << 10;
  static constexpr int64_t kLargestKept = 16 << 20;
  static constexpr int64_t kMostSpare = 2 * kLargestKept;

  static bool is_kept(int64_t size) { return size >= kSmallestKept && size <= kLargestKept; }

  // Four sizes for each doubling, so that pages of about the same size share their blocks.
  static int64_t block_size(int64_t size) {
    if (!is_kept(size)) return size;
    const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)) / 4);
    return (size + step - 1) / step * step;
  }

  uint8_t* take_spare(int64_t size, int64_t alignment) {
    const std::lock_guard lock(mutex_);
    const auto newest = std::find_if(spares_.rbegin(), spares_.rend(), [&](const SpareBlock& each) {
      return each.size == size && each.alignment == alignment;
    });
    if (newest == spares_.rend()) return nullptr;
    uint8_t* start = newest->start;
    spares_.erase(std::prev(newest.base()));
    spare_bytes_ -= size;
    return start;
  }

  std::mutex mutex_;
  std::vector<SpareBlock> spares_;  // The oldest first.
  int64_t spare_bytes_ = 0;
};

}  // namespace

// Pages in a cache may outlive any static object.
arrow::MemoryPool* recycling_pool() {
  static auto* const pool = new RecyclingPool;
  return pool;
}

}  // namespace shardfs::columnar
