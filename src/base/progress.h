#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace shardfs {

// Hears how many samples of a stage are done, from one thread at a time. It may be empty.
using Progress = std::function<void(std::string_view stage, uint64_t done, uint64_t total)>;

}  // namespace shardfs
