#pragma once

#include <cstdint>

#include "query/selection.h"

namespace shardfs {

// The members at positions `first` to before `end` of a computed selection, in the order that they
// have in its @mix. It is computed too, and takes time and memory for a small share of them only.
Selection mixed_stretch(const Selection& from, uint64_t seed, uint64_t first, uint64_t end);

}  // namespace shardfs
