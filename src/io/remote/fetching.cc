#include "io/remote/fetching.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "io/remote/cache/disk_cache.h"
#include "io/remote/cache/memory_cache.h"

namespace shardfs {
namespace {

constexpr size_t kFetchThreads = 32;
constexpr size_t kMaxQueuedFetches = 1 << 16;

// The blocks of one claim, on their way into memory and onto the disk.
class Download {
 public:
  Download(const RemoteObject& object, uint64_t wanted)
      : object_(object), claim_(object), wanted_(wanted) {}

  // Returns whether any are left for the server.
  bool claim_and_load(uint64_t first, uint64_t end) {
    claim_.add(first, end);
    for (size_t missed = 0; missed < claim_.numbers().size();) {
      const auto rest = std::span(claim_.numbers()).subspan(missed);
      const auto some = rest.first(std::min<size_t>(rest.size(), kBlocksPerRequest));
      const auto found = DiskCache::instance().load(object_.key(), object_.grid(), some);
      missed += some.size() - found.size();
      for (const BlockPtr& block : found) deliver(block);
    }
    return !claim_.numbers().empty();
  }

  void fetch_the_rest(Patience& patience) {
    try {
      while (!claim_.numbers().empty()) fetch_run(patience);
    } catch (...) {
      store();
      throw;
    }
    store();
  }

  BlockPtr result() { return std::move(result_); }

 private:
  void deliver(const BlockPtr& block) {
    claim_.deliver(block);
    if (block->number == wanted_) result_ = block;
  }

  void store() { DiskCache::instance().store(object_.key(), std::exchange(unstored_, {})); }

  void fetch_run(Patience& patience) {
    const std::vector<uint64_t>& numbers = claim_.numbers();
    const BlockGrid grid = object_.grid();
    const bool spans_gaps = object_.version().ignores_ranges;
    uint64_t number = numbers.front();
    size_t count = 1;
    while (count < numbers.size() && (spans_gaps || numbers[count] == number + count)) ++count;
    const uint64_t offset = grid.start_of(number);
    const uint64_t end = grid.start_of(numbers[count - 1] + 1);
    std::string filling;
    object_.fetch(offset, end - offset, patience, [&](std::string_view bytes) {
      while (!bytes.empty()) {
        const uint64_t size = grid.size_of(number);
        const std::string_view piece = bytes.substr(0, size - filling.size());
        filling.reserve(size);
        filling += piece;
        bytes.remove_prefix(piece.size());
        if (filling.size() == size) take({number++, std::exchange(filling, {}), false});
      }
    });
  }

  void take(RemoteBlock block) {
    if (block.number != claim_.numbers().front()) return;
    unstored_.push_back(std::make_shared<const RemoteBlock>(std::move(block)));
    deliver(unstored_.back());
    if (unstored_.size() == kBlocksPerRequest) store();
  }

  const RemoteObject& object_;
  MemoryCache::Claim claim_;
  const uint64_t wanted_;
  BlockPtr result_;
  std::vector<BlockPtr> unstored_;
};

// Its threads start when there is work for them, and are ended before a fork and at the exit.
class FetchPool {
 public:
  static FetchPool& instance() {
    static auto* const pool = new FetchPool;
    return *pool;
  }

  void add(const ObjectPtr& object, uint64_t first, uint64_t end) {
    const std::lock_guard lock(mutex_);
    if (is_stopping_ || queue_.size() >= kMaxQueuedFetches) return;
    if (!queue_.empty()) {
      Job& last = queue_.back();
      if (last.object == object && first >= last.first && first <= last.end &&
          end <= last.first + kBlocksPerRequest) {
        last.end = std::max(last.end, end);
        return;
      }
    }
    queue_.push_back({object, first, end});
    if (queue_.size() > idle_ && threads_.size() < kFetchThreads) add_thread();
    has_work_.notify_one();
  }

 private:
  struct Job {
    ObjectPtr object;
    uint64_t first;
    uint64_t end;
  };

  FetchPool() {
    const auto resume = [] { instance().is_stopping_ = false; };
    ::pthread_atfork([] { instance().stop(); }, resume, resume);
    std::atexit([] { instance().stop(); });
  }

  // It inherits a mask that leaves all signals to the program's own threads.
  void add_thread() {
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before);
    try {
      threads_.emplace_back([this] { work(); });
      ++idle_;
    } catch (const std::exception&) {
      if (threads_.empty()) queue_.clear();  // Readers fetch for themselves.
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void stop() {
    std::vector<std::jthread> ending;
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    queue_.clear();
    ending.swap(threads_);
    has_work_.notify_all();
  }

  void work() {
    const InterruptScope scope([this] { return is_stopping_.load(); });
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return is_stopping_ || !queue_.empty(); });
      --idle_;
      if (is_stopping_) return;
      const Job job = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      const bool has_failed = !attempt(job);
      lock.lock();
      ++idle_;
      if (has_failed)
        std::erase_if(queue_, [&](const Job& next) { return next.object == job.object; });
    }
  }

  static bool attempt(const Job& job) {
    try {
      Patience patience(job.object->location());
      fetch_blocks(*job.object, job.first, job.end, patience);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Job> queue_;
  std::vector<std::jthread> threads_;
  size_t idle_ = 0;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace

BlockPtr fetch_blocks(const RemoteObject& object, uint64_t first, uint64_t end,
                      Patience& patience) {
  Download download(object, first);
  if (download.claim_and_load(first, end)) {
    // Such a server starts at the beginning each time, so once has to do for all.
    if (object.version().ignores_ranges) download.claim_and_load(0, object.grid().count());
    download.fetch_the_rest(patience);
  }
  return download.result();
}

void fetch_in_background(const ObjectPtr& object, uint64_t first, uint64_t end) {
  if (object->version().ignores_ranges) return;
  while ((first = MemoryCache::instance().first_missing(*object, first, end)) < end) {
    const uint64_t next = std::min(first + kBlocksPerRequest, end);
    FetchPool::instance().add(object, std::exchange(first, next), next);
  }
}

}  // namespace shardfs
