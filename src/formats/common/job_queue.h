#pragma once

#include <deque>
#include <functional>
#include <future>
#include <utility>

namespace shardfs {

// Does the costly part of a writer's work on other threads, and the rest on the writer's, in order.
// Its destructor waits for the jobs that have started.
class JobQueue {
 public:
  // It must be short, as nothing interrupts it. It returns what the writer's thread does after it.
  using Job = std::function<std::function<void()>()>;

  // With no threads, each job is done at once.
  explicit JobQueue(size_t threads) : threads_(threads) {}

  void add(Job job) {
    if (threads_ == 0) return job()();
    while (running_.size() >= threads_) finish_oldest();
    // Where no thread can be started, it is done when it is waited for.
    running_.push_back(std::async(std::launch::async | std::launch::deferred, std::move(job)));
  }

  void finish() {
    while (!running_.empty()) finish_oldest();
  }

 private:
  void finish_oldest() {
    auto oldest = std::move(running_.front());
    running_.pop_front();
    oldest.get()();
  }

  size_t threads_;
  std::deque<std::future<std::function<void()>>> running_;
};

}  // namespace shardfs
