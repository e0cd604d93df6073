#include "reader/guarded_work.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <thread>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/scope_exit.h"
#include "base/system/forking.h"
#include "base/system/threads.h"

namespace shardfs {
namespace {

constexpr std::chrono::milliseconds kBriefWork(50);
constexpr std::chrono::microseconds kGatePoll(200);

// The gate is made of atomics, as a child cannot use a condition that had waiters in its parent.
std::atomic<bool> is_gate_closed = false;
std::atomic<bool> is_process_ending = false;
std::atomic<int> threads_inside = 0;
thread_local int guard_depth = 0;

void close_gate() {
  while (is_gate_closed.exchange(true)) std::this_thread::sleep_for(kGatePoll);
  while (threads_inside > 0) std::this_thread::sleep_for(kGatePoll);
  ++guard_depth;
  LiveObjects<ThreadOwner>::for_each([](ThreadOwner& owner) { owner.end_threads(); });
  --guard_depth;
}

void open_gate() { is_gate_closed = false; }

void open_gate_in_child() {
  threads_inside = 0;  // One may have been about to find the gate closed.
  open_gate();
}

void enter_gate() {
  static constexpr ForkHandlers kHandlers = {close_gate, open_gate, open_gate_in_child};
  at_fork(ForkStage::kReaders, kHandlers);
  while (true) {
    ++threads_inside;
    if (!is_gate_closed) return;
    --threads_inside;
    std::this_thread::sleep_for(kGatePoll);
  }
}

// False if a fork, the exit or `should_stop` ended the work. The caller is inside the gate.
bool attempt_guarded(const std::function<void()>& work, const std::function<bool()>& should_stop) {
  if (is_process_ending) fail(ECANCELED, "the program is ending");
  const InterruptScope scope([&] { return is_gate_closed || should_stop(); });
  try {
    work();
    return true;
  } catch (const Interrupted&) {
    return false;
  }
}

bool attempt_here(const std::function<void()>& work) {
  const ForkGuard guard;
  const auto deadline = std::chrono::steady_clock::now() + kBriefWork;
  return attempt_guarded(work, [&] { return std::chrono::steady_clock::now() > deadline; });
}

// The failure is handed over whole, and not by the future, which the thread might be the last to
// hold: ThreadSanitizer does not see how the references to an exception are counted.
std::future<bool> start_aside(const std::function<void()>& work,
                              const std::shared_ptr<std::atomic<bool>>& is_abandoned,
                              const std::shared_ptr<std::exception_ptr>& failure) {
  // The work is destroyed inside the gate too, as it may be the last to hold a set.
  std::packaged_task<bool()> task([own = work, is_abandoned, failure]() mutable {
    try {
      const ForkGuard guard;
      return attempt_guarded(std::exchange(own, nullptr), [&] { return is_abandoned->load(); });
    } catch (...) {
      *failure = std::current_exception();
      return false;
    }
  });
  std::future<bool> outcome = task.get_future();
  const SignalsBlocked blocked;
  std::thread(std::move(task)).detach();
  return outcome;
}

bool attempt_aside(const std::function<void()>& work) {
  const auto is_abandoned = std::make_shared<std::atomic<bool>>(false);
  const ScopeExit abandon([&] { *is_abandoned = true; });
  const auto failure = std::make_shared<std::exception_ptr>();
  std::future<bool> outcome = start_aside(work, is_abandoned, failure);
  while (outcome.wait_for(kBriefWork) != std::future_status::ready) check_interrupt();
  const bool is_done = outcome.get();
  if (*failure) std::rethrow_exception(std::exchange(*failure, nullptr));
  return is_done;
}

}  // namespace

ForkGuard::ForkGuard() {
  if (guard_depth++ == 0) enter_gate();
}

ForkGuard::~ForkGuard() {
  if (--guard_depth == 0) --threads_inside;
}

ThreadOwner::ThreadOwner() { LiveObjects<ThreadOwner>::add(this); }

ThreadOwner::~ThreadOwner() { LiveObjects<ThreadOwner>::remove(this); }

void end_guarded_work() {
  is_process_ending = true;
  close_gate();
  open_gate();
}

void run_guarded(Expected expected, const std::function<void()>& work) {
  if (expected == Expected::kBrief && attempt_here(work)) return;
  while (!attempt_aside(work)) check_interrupt();
}

}  // namespace shardfs
