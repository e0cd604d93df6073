#pragma once

#include <cstdint>

namespace shardfs {

// What has to come to rest before the process forks, in this order. Each may need those after it
// until then.
enum class ForkStage : uint8_t { kReaders, kPools, kConnections, kCount };

struct ForkHandlers {
  void (*before)();
  void (*in_parent)();
  void (*in_child)();
};

// Like pthread_atfork, whose order would depend on what was used first. The handlers must last.
void at_fork(ForkStage stage, const ForkHandlers& handlers);

}  // namespace shardfs
