#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <typeindex>
#include <vector>

#include "base/cache.h"
#include "base/context/access.h"
#include "base/context/disk_cache.h"
#include "base/system/limits.h"

namespace shardfs {

// Runs work that nobody waits for, such as fetching ahead, in the order in which it was submitted.
// Its threads start on demand. Before a fork, at the exit and in the destructor, running tasks are
// interrupted and waiting ones are dropped.
class ThreadPool {
 public:
  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // The task is dropped if too many are waiting, or if an earlier one of its group throws.
  void submit(const void* group, std::function<void()> task);

 private:
  struct Task {
    const void* group;
    std::function<void()> run;
  };

  static void stop_all();
  static void resume_all();
  void add_thread();
  void stop();
  void work();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Task> queue_;
  std::vector<std::jthread> threads_;
  size_t idle_ = 0;
  std::atomic<bool> is_stopping_ = false;
};

enum class MemoryUse : uint8_t {
  kViews,         // Selections, fields and the offsets of generated files.
  kRemoteBlocks,  // Blocks that came from a server.
  kGatheredRows,  // Rows that were read in stored order, and are wanted in another.
  kDecodedPages,  // Pages of Parquet and Arrow.
  kDecompressed,  // Blocks of compressed shards, and the state of their decompressors.
  kWholeValues,   // Large values that are being read in pieces.
  kOffsets,       // Where the samples of tars and TFRecords are.
  kBlockDigests,  // Proof that encrypted blocks were authenticated.
  kChecksums,     // Those of MindRecord's values, and the TFRecords that passed theirs.
  kForkRecords,   // What forks hold of their columns.
  kCount,
};

// Divides memory among the caches. Each use has a fixed share, so that an idle cache cannot starve
// a busy one. The shares leave room for requests in progress and for the kernel's page cache.
class MemoryBudget {
 public:
  // `memory` is all that the process may take.
  explicit MemoryBudget(uint64_t memory);

  // In bytes.
  uint64_t share(MemoryUse use) const;
  // A cache that holds up to that share. Its keys must differ between sets.
  Cache& cache(MemoryUse use) { return *caches_[static_cast<size_t>(use)]; }

  // The bytes that `build` returns. They are kept, because a large value is read in many pieces
  // and must not be made again for each.
  template <typename Build>
  std::shared_ptr<const std::string> whole_value(const std::string& key, const Build& build) {
    return cache(MemoryUse::kWholeValues).get<std::string>(key, [&] {
      auto bytes = std::make_shared<std::string>(build());
      return Cache::Item{bytes, bytes->size() + 4 * key.size()};
    });
  }

 private:
  uint64_t memory_;
  std::array<std::unique_ptr<Cache>, static_cast<size_t>(MemoryUse::kCount)> caches_;
};

// What the sets that are opened with it have in common: settings, secrets, caches and threads. Two
// contexts share no key, token or signed URL. A context must outlive all that was opened with it.
// Thread-safe.
class Context {
 public:
  explicit Context(uint64_t memory = memory_limit()) : memory_(memory) {}

  // Change it only while no other thread uses the context.
  Access& access() { return access_; }
  MemoryBudget& memory() { return memory_; }
  DiskCache& disk() { return disk_; }
  ThreadPool& threads() { return threads_; }

  // This context's one T, which is made at the first call. Higher layers keep their state here,
  // such as keys and tokens, so that the types can stay private to them.
  template <typename T>
  T& state() {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& kept = states_[typeid(T)];
    if (!kept) {
      if constexpr (std::is_constructible_v<T, Context&>) {
        kept = std::make_shared<T>(*this);
      } else {
        kept = std::make_shared<T>();
      }
    }
    return *static_cast<T*>(kept.get());
  }

 private:
  Access access_;
  MemoryBudget memory_;
  DiskCache disk_{access_};
  std::mutex mutex_;
  std::map<std::type_index, std::shared_ptr<void>> states_;
  ThreadPool threads_;  // It is last so that its tasks end before what they use.
};

// For callers that have no context of their own. It is never destroyed.
Context& default_context();

}  // namespace shardfs
