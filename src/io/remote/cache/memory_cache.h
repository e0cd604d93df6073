#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "io/remote/cache/block.h"
#include "io/remote/remote_object.h"

namespace shardfs {

// The blocks that were used or fetched last, and those that some thread is getting, so that no two
// get the same.
class MemoryCache {
 public:
  static constexpr uint64_t kBudget = 128 << 20;
  static MemoryCache& instance();

  // A thread's duty to get some blocks. What it has not delivered at its end is left to others.
  class Claim {
   public:
    explicit Claim(const RemoteObject& object) : object_(object) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // Adds the blocks from `first` to before `end` that are neither there nor claimed.
    void add(uint64_t first, uint64_t end);
    void deliver(const BlockPtr& block);
    // Those not yet delivered, in rising order.
    const std::vector<uint64_t>& numbers() const { return numbers_; }

   private:
    const RemoteObject& object_;
    std::vector<uint64_t> numbers_;
  };

  // Waits while the block is claimed. Null if it is not there then.
  BlockPtr await(const RemoteObject& object, uint64_t number);
  // The first block from `first` on that is neither there nor claimed, or else `end`.
  uint64_t first_missing(const RemoteObject& object, uint64_t first, uint64_t end);

 private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Slot {
    BlockPtr block;  // Null while it is claimed.
    std::list<Key>::iterator place;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Key, Slot> slots_;
  std::list<Key> oldest_first_;
  std::multiset<Key> awaited_;
};

}  // namespace shardfs
