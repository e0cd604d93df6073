#include "base/cache.h"

#include "base/interrupt.h"

namespace shardfs {

std::shared_ptr<void> Cache::get_object(const std::string& key,
                                        const std::function<Item()>& build) {
  std::shared_ptr<CacheSlot> slot;
  {
    const std::lock_guard lock(mutex_);
    auto found = slots_.find(key);
    if (found == slots_.end()) {
      // Made apart, so that running out of memory leaves no half entry.
      SlotList added = {std::make_shared<CacheSlot>()};
      added.front()->key = key;
      found = slots_.emplace(key, added.begin()).first;
      newest_first_.splice(newest_first_.begin(), added);
    }
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    slot = *found->second;
    if (slot->item.object) return slot->item.object;
  }

  auto building = lock_interruptibly(slot->building);
  if (slot->item.object) return slot->item.object;
  if (slot->has_failed) {
    // The slot has left the cache, so whatever was built in it would not be kept.
    building.unlock();
    return get_object(key, build);
  }
  Item item;
  try {
    item = build();
  } catch (...) {
    slot->has_failed = true;
    erase(key);
    throw;
  }

  SlotList dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  slot->item = item;
  if (const auto found = slots_.find(key); found != slots_.end() && *found->second == slot) {
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    weight_ += item.weight;
  }
  while (weight_ > budget_ && newest_first_.size() > always_kept_) {
    drop(std::prev(newest_first_.end()), dropped);
  }
  return item.object;
}

bool Cache::contains(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return slots_.contains(key);
}

void Cache::erase(const std::string& key) {
  SlotList dropped;
  const std::lock_guard lock(mutex_);
  if (const auto found = slots_.find(key); found != slots_.end()) drop(found->second, dropped);
}

void Cache::clear() {
  SlotList dropped;
  const std::lock_guard lock(mutex_);
  while (!newest_first_.empty()) drop(newest_first_.begin(), dropped);
}

void Cache::drop(SlotList::iterator slot, SlotList& dropped) {
  weight_ -= (*slot)->item.weight;
  slots_.erase((*slot)->key);
  dropped.splice(dropped.end(), newest_first_, slot);
}

}  // namespace shardfs
