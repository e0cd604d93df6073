#include "io/remote/cache/memory_cache.h"

namespace shardfs {

MemoryCache& MemoryCache::instance() {
  static auto* const cache = new MemoryCache;
  return *cache;
}

MemoryCache::Claim::~Claim() {
  if (numbers_.empty()) return;
  MemoryCache& cache = instance();
  const std::lock_guard lock(cache.mutex_);
  for (const uint64_t number : numbers_) cache.slots_.erase({object_.serial(), number});
  cache.changed_.notify_all();
}

void MemoryCache::Claim::add(uint64_t first, uint64_t end) {
  numbers_.reserve(numbers_.size() + (end - first));
  MemoryCache& cache = instance();
  const std::lock_guard lock(cache.mutex_);
  for (uint64_t number = first; number < end; ++number) {
    if (cache.slots_.try_emplace({object_.serial(), number}).second) numbers_.push_back(number);
  }
  std::ranges::sort(numbers_);
}

void MemoryCache::Claim::deliver(const BlockPtr& block) {
  MemoryCache& cache = instance();
  const Key key = {object_.serial(), block->number};
  {
    const std::lock_guard lock(cache.mutex_);
    cache.slots_[key] = {block, cache.oldest_first_.insert(cache.oldest_first_.end(), key)};
    numbers_.erase(std::ranges::lower_bound(numbers_, block->number));
    if (cache.oldest_first_.size() > kBudget / kRemoteBlockSize) {
      cache.slots_.erase(cache.oldest_first_.front());
      cache.oldest_first_.pop_front();
    }
    if (!cache.awaited_.contains(key)) return;
  }
  cache.changed_.notify_all();
}

BlockPtr MemoryCache::await(const RemoteObject& object, uint64_t number) {
  const Key key = {object.serial(), number};
  while (true) {
    {
      std::unique_lock lock(mutex_);
      const auto slot = slots_.find(key);
      if (slot == slots_.end()) return nullptr;
      if (slot->second.block) {
        oldest_first_.splice(oldest_first_.end(), oldest_first_, slot->second.place);
        return slot->second.block;
      }
      const auto waiter = awaited_.insert(key);
      changed_.wait_for(lock, kWaitSlice);
      awaited_.erase(waiter);
    }
    check_still_wanted();
  }
}

uint64_t MemoryCache::first_missing(const RemoteObject& object, uint64_t first, uint64_t end) {
  const std::lock_guard lock(mutex_);
  while (first < end && slots_.contains({object.serial(), first})) ++first;
  return first;
}

}  // namespace shardfs
