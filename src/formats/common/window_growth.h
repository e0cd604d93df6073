#pragma once

#include <algorithm>
#include <cstdint>

namespace shardfs {

// How much a reader's buffer takes next, while its reads follow each other closely. A remote file
// is kept in whole blocks anyway, and reading far past a value would fetch what another rank reads.
constexpr uint64_t grown_window(uint64_t last, bool is_remote) {
  return std::clamp<uint64_t>(last * 2, 2048, is_remote ? 8 << 10 : 256 << 10);
}

}  // namespace shardfs
