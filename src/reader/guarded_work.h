#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

// A loader forks its workers whenever it likes, and a child that inherits a held lock or a thread's
// half-done work waits for ever. So a fork first interrupts the work that runs through here, and
// that work starts again afterwards. Whatever it has cached by then stays.
namespace shardfs {

// No fork happens while it lives. It is for short work that does not wait.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

// Something that keeps threads between calls. Make and destroy it under a ForkGuard.
class ThreadOwner {
 public:
  ThreadOwner();
  ThreadOwner(const ThreadOwner&) = delete;
  ThreadOwner& operator=(const ThreadOwner&) = delete;
  virtual ~ThreadOwner();

  // Called before a fork and at the exit, while no guarded work runs.
  virtual void end_threads() = 0;
};

// Makes an object that is destroyed under a ForkGuard, whoever drops it last.
template <typename T, typename... Args>
std::shared_ptr<T> make_guarded(Args&&... args) {
  const ForkGuard guard;
  return {new T(std::forward<Args>(args)...), [](T* object) {
            const ForkGuard ending;
            delete object;
          }};
}

// For the exit, before the libraries that such work uses are shut down. Later work fails.
void end_guarded_work();

enum class Expected : uint8_t { kBrief, kLong };

// Runs the work on a thread of its own. The caller only waits and calls check_interrupt(), outside
// any guard, so its InterruptScope may do anything, such as run Python's signal handlers. An
// interrupted caller does not wait for the work to end, so the work must own what it uses. Work
// that is expected to be brief gets a first try on the caller's thread.
void run_guarded(Expected expected, const std::function<void()>& work);

// The same for work with a result.
template <typename Work>
auto guarded_result(Expected expected, Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  run_guarded(expected, [result, work = std::move(work)] { result->emplace(work()); });
  return std::move(**result);
}

}  // namespace shardfs
