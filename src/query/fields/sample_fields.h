#pragma once

#include <cstdint>
#include <vector>

#include "dataset/dataset.h"

// What sample.set and sample.shard say, with no memory for each sample.
namespace shardfs {

// The samples from this name up to that of the next run have one value. Dataset::count_below()
// turns the name into a position. A run may be empty, and a value may have several.
struct OriginRun {
  uint32_t first_name = 0;
  Value value;
};

// Both start at name 0.
std::vector<OriginRun> runs_of_sets(const Dataset& set);
std::vector<OriginRun> runs_of_shards(const Dataset& set);

const Value& origin_of_name(const std::vector<OriginRun>& runs, uint32_t name);

}  // namespace shardfs
