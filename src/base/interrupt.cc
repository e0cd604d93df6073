#include "base/interrupt.h"

#include <atomic>
#include <ctime>
#include <utility>

namespace shardfs {
namespace {

std::atomic<bool> is_process_interrupted = false;
thread_local const InterruptScope* current_scope = nullptr;

// True once for each tick of the coarse clock, which costs a few nanoseconds to read.
bool has_clock_ticked() {
  thread_local timespec last{};
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const timespec before = std::exchange(last, now);
  return now.tv_nsec != before.tv_nsec || now.tv_sec != before.tv_sec;
}

}  // namespace

void interrupt_process() { is_process_interrupted = true; }

void check_interrupt() {
  const InterruptScope* scope = current_scope;
  if (scope == nullptr ? is_process_interrupted.load()
                       : scope->should_stop_ && has_clock_ticked() && scope->should_stop_()) {
    throw Interrupted();
  }
}

std::unique_lock<std::timed_mutex> lock_interruptibly(std::timed_mutex& mutex,
                                                      const std::function<void()>& check) {
  // By the system clock, as ThreadSanitizer does not know the call that takes another.
  while (!mutex.try_lock_until(std::chrono::system_clock::now() + kWaitSlice)) check();
  return {mutex, std::adopt_lock};
}

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(current_scope, this)) {}

InterruptScope::~InterruptScope() { current_scope = outer_; }

const InterruptScope* InterruptScope::current() { return current_scope; }

}  // namespace shardfs
