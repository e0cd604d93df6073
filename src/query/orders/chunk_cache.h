#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/lru_map.h"

namespace shardfs {

// The last used chunks of an order that is worked out a chunk at a time. Thread-safe.
template <typename T>
class ChunkCache {
 public:
  using Chunk = std::shared_ptr<const std::vector<T>>;

  // `size` is that of the whole order.
  explicit ChunkCache(uint64_t size) : weight_(std::min(size * sizeof(T), kBudget)) {}

  template <typename Build>
  Chunk get(uint64_t number, const Build& build) const {
    std::unique_lock lock(mutex_);
    if (const Chunk* known = chunks_.find(number)) return *known;
    lock.unlock();
    Chunk chunk = std::make_shared<const std::vector<T>>(build());
    lock.lock();
    chunks_.put(number, chunk, chunk->size() * sizeof(T) + kOverhead);
    return chunk;
  }

  uint64_t weight() const { return weight_; }

 private:
  // It holds a chunk for each lane of a later @mix.
  static constexpr uint64_t kBudget = 2 << 20;
  static constexpr uint64_t kOverhead = 160;

  uint64_t weight_;
  mutable std::mutex mutex_;
  mutable LruMap<uint64_t, Chunk> chunks_{kBudget};
};

}  // namespace shardfs
