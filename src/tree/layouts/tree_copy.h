#pragma once

#include <cstdint>
#include <string>

#include "base/progress.h"
#include "tree/core/node.h"

namespace shardfs {

struct CopiedTree {
  uint64_t files = 0;
  uint64_t bytes = 0;
};

// Writes all that the directory lists to the new folder `path`, on all cores. The folder appears
// whole or not at all, and is as private as the set. An empty one may be there already. A dry run
// only counts.
CopiedTree copy_tree(const DirectoryPtr& top, const std::string& path, bool is_dry_run,
                     const Progress& progress);

}  // namespace shardfs
