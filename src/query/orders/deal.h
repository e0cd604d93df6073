#pragma once

#include <cstdint>

#include "query/sampling.h"
#include "query/view.h"

namespace shardfs {

// The step @deal, which keeps a reference to `before`. Throws unless the ranks divide the batch.
// Who gets which sample is a promise to users; see docs/internals/algorithms.md.
Selector deal_step(const View& before, uint64_t batch, Share share);

}  // namespace shardfs
