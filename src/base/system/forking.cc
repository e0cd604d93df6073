#include "base/system/forking.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>

namespace shardfs {
namespace {

constexpr auto kForkStages = static_cast<size_t>(ForkStage::kCount);

std::array<std::atomic<const ForkHandlers*>, kForkStages> fork_handlers;
std::mutex fork_turn;
// A stage may get its handlers during a fork, and must then not be resumed.
std::array<const ForkHandlers*, kForkStages> stopped_stages;

void stop_stages() {
  fork_turn.lock();
  for (size_t stage = 0; stage < kForkStages; ++stage) {
    stopped_stages[stage] = fork_handlers[stage];
    if (stopped_stages[stage] != nullptr) stopped_stages[stage]->before();
  }
}

template <auto kResume>
void resume_stages() {
  for (size_t stage = kForkStages; stage-- > 0;) {
    if (stopped_stages[stage] != nullptr) (stopped_stages[stage]->*kResume)();
  }
  fork_turn.unlock();
}

}  // namespace

void at_fork(ForkStage stage, const ForkHandlers& handlers) {
  fork_handlers[static_cast<size_t>(stage)] = &handlers;
  [[maybe_unused]] static const int registered = ::pthread_atfork(
      stop_stages, resume_stages<&ForkHandlers::in_parent>, resume_stages<&ForkHandlers::in_child>);
}

}  // namespace shardfs
