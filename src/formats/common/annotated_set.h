#pragma once

#include "dataset/dataset.h"

namespace shardfs {

// The set with what finding its shards has shown: more warnings, and each shard's split, as the
// last column. No column is added if the splits are empty, or if the set has its own.
DatasetPtr annotate(DatasetPtr set, std::vector<std::string> splits,
                    std::vector<std::string> warnings);

}  // namespace shardfs
