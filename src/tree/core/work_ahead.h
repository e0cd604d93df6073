#pragma once

#include <memory>

#include "query/view.h"

namespace shardfs {

// Notes that a file of a costly column was looked up. Once a few have been, other threads make the
// view's further ones, in its order. A loader wants them all, in whichever order it reads. Each
// lookup pays for only a few, so the work ends soon after the reader stops.
void work_ahead_of_lookup(const std::shared_ptr<const View>& view, size_t column);

// A listing tells each file's size, which in a table costs the value's page. For a few scattered
// members, this decodes those pages on all cores and in stored order.
void work_ahead_of_listing(const Dataset& set, const Members& members, size_t column);

}  // namespace shardfs
