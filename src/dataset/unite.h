#pragma once

#include "dataset/dataset.h"

namespace shardfs {

// The parts one after another, as the set at `path`, with `warnings` before their own. A part has
// no value in a column that it lacks. Where parts give a column different types, it gets one that
// holds all their values unchanged; if there is none, each type is a column. Both are warned of.
DatasetPtr unite(std::string path, std::vector<DatasetPtr> parts,
                 std::vector<std::string> warnings = {});

}  // namespace shardfs
