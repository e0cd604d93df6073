#pragma once

#include <cstdint>

#include "query/selection.h"

// Selections that take no memory for each member. `from` must be a computed one, too.
namespace shardfs {

// `count` members, every `stride`th from position `first`.
Selection computed_slice(const Selection& from, uint64_t first, uint64_t stride, uint64_t count);
Selection computed_mix(const Selection& from, uint64_t seed);
// All, then the first ones again, up to `size` members. `from` must have no repeats.
Selection computed_padding(const Selection& from, uint64_t size);

}  // namespace shardfs
