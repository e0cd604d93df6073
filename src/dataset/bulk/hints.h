#pragma once

#include <cstdint>
#include <span>

#include "dataset/dataset.h"

namespace shardfs {

// Tells the set that these cells will be read, unless the kernel reads ahead well enough alone.
void hint_at(const Dataset& set, std::span<const uint32_t> samples,
             std::span<const size_t> columns);

}  // namespace shardfs
