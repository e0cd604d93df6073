#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "base/context/context.h"
#include "base/interrupt.h"
#include "base/system/forking.h"

namespace shardfs {
namespace {

constexpr size_t kPoolThreads = 32;
constexpr size_t kMostWaitingTasks = 1 << 16;

// A fork and the exit concern every pool of the process.
struct LivePools {
  std::mutex mutex;
  std::set<ThreadPool*> all;
};

LivePools& live_pools() {
  static auto* const pools = new LivePools;
  return *pools;
}

}  // namespace

ThreadPool::ThreadPool() {
  const std::lock_guard lock(live_pools().mutex);
  live_pools().all.insert(this);
}

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(live_pools().mutex);
  live_pools().all.erase(this);
  stop();
}

void ThreadPool::stop_all() {
  const std::lock_guard lock(live_pools().mutex);
  for (ThreadPool* pool : live_pools().all) pool->stop();
}

void ThreadPool::resume_all() {
  const std::lock_guard lock(live_pools().mutex);
  for (ThreadPool* pool : live_pools().all) pool->is_stopping_ = false;
}

void ThreadPool::submit(const void* group, std::function<void()> task) {
  // Exit handlers run in reverse order. Registered this late, ours ends the tasks before the
  // libraries that they use are shut down.
  static std::once_flag is_registered;
  std::call_once(is_registered, [] {
    static constexpr ForkHandlers kHandlers = {stop_all, resume_all, resume_all};
    at_fork(ForkStage::kPools, kHandlers);
    std::atexit(stop_all);
  });
  const std::lock_guard lock(mutex_);
  if (is_stopping_ || queue_.size() >= kMostWaitingTasks) return;
  queue_.push_back({group, std::move(task)});
  if (queue_.size() > idle_ && threads_.size() < kPoolThreads) add_thread();
  has_work_.notify_one();
}

// The thread inherits a mask that leaves all signals to the program's own threads.
void ThreadPool::add_thread() {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  try {
    threads_.emplace_back([this] { work(); });
    ++idle_;
  } catch (const std::exception&) {
    if (threads_.empty()) queue_.clear();
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void ThreadPool::stop() {
  std::vector<std::jthread> ending;  // They are joined after the lock is released.
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  queue_.clear();
  ending.swap(threads_);
  has_work_.notify_all();
}

void ThreadPool::work() {
  const InterruptScope scope([this] { return is_stopping_.load(); });
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return is_stopping_ || !queue_.empty(); });
    --idle_;
    if (is_stopping_) return;
    const Task task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      task.run();
      lock.lock();
    } catch (const std::exception&) {
      lock.lock();
      std::erase_if(queue_, [&](const Task& next) { return next.group == task.group; });
    }
    ++idle_;
  }
}

}  // namespace shardfs
