
#include <cstdlib>

#include "base/context/context.h"
#include "base/interrupt.h"
#include "base/system/forking.h"
#include "base/system/threads.h"

namespace shardfs {
namespace {

constexpr size_t kPoolThreads = 32;
constexpr size_t kMostWaitingTasks = 1 << 16;

using LivePools = LiveObjects<ThreadPool>;

}  // namespace

ThreadPool::ThreadPool() { LivePools::add(this); }

ThreadPool::~ThreadPool() {
  const auto no_fork = LivePools::remove(this);
  stop();
}

void ThreadPool::stop_all() {
  LivePools::for_each([](ThreadPool& pool) { pool.stop(); });
}

void ThreadPool::resume_all() {
  LivePools::for_each([](ThreadPool& pool) { pool.is_stopping_ = false; });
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

void ThreadPool::add_thread() {
  const SignalsBlocked blocked;
  try {
    threads_.emplace_back([this] { work(); });
    ++idle_;
  } catch (const std::exception&) {
    if (threads_.empty()) queue_.clear();
  }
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
