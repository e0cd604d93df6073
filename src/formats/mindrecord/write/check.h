#pragma once

#include <string>
#include <vector>

#include "base/progress.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

struct CheckResult {
  static constexpr size_t kMostListed = 100;

  uint64_t problem_count = 0;
  std::vector<std::string> problems;  // The first of them.
  bool repair_would_help = false;
};

// Reads every value of every row, and holds every row against the index.
CheckResult check_set(const ShardSet& set, const Progress& progress);

// Rebuilds each index that is not right, and gives renamed shards headers with their new names.
// Checksums stay as they are; with `adds_checksums`, rows that have none get them. Each shard's
// change is atomic. Returns the paths of the shards that it mended.
std::vector<std::string> repair_set(const std::vector<std::string>& as_typed,
                                    const Progress& progress, bool adds_checksums = false);

}  // namespace shardfs
