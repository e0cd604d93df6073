#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <utility>

namespace shardfs {

// Ends work that is no longer wanted. It is no Error, so that nothing takes it for a file's fault.
class Interrupted final : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// Asks every thread outside an InterruptScope to stop. Safe in a signal handler.
void interrupt_process();

// Throws Interrupted if this thread's work should stop. File's reads and listings and parallel_for
// call it; a long loop that uses none of them must.
void check_interrupt();

// How often a thread that waits checks whether it should stop.
constexpr std::chrono::milliseconds kWaitSlice(50);

// Waits for the mutex, and calls `check` meanwhile, which may throw.
std::unique_lock<std::timed_mutex> lock_interruptibly(
    std::timed_mutex& mutex, const std::function<void()>& check = check_interrupt);

// For a loop whose rounds are too short to check in each: call it in each instead.
class InterruptPoll {
 public:
  void operator()() {
    if (++rounds_ % 16384 == 0) check_interrupt();
  }

 private:
  uint32_t rounds_ = 0;
};

// While it lives, `should_stop` alone decides for this thread and for its parallel_for tasks. It is
// asked only now and then, and from any of those threads. An empty one lets nothing interrupt.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> should_stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  // Wraps `task` so that another thread runs it in the caller's scope, which must outlast it.
  template <typename Task>
  static auto inherited(Task task) {
    return [task = std::move(task), outer = current()] {
      if (outer == nullptr) return task();
      const InterruptScope scope(outer->should_stop_);
      return task();
    };
  }

 private:
  friend void check_interrupt();

  static const InterruptScope* current();

  std::function<bool()> should_stop_;
  const InterruptScope* outer_;
};

}  // namespace shardfs
