#pragma once

#include <string>
#include <vector>

#include "dataset/changes.h"
#include "dataset/dataset.h"

namespace shardfs {

// Makes `label` and `class_name` change together, whichever is set, unless both are; ClassLinks
// has the rules. Returns notes for the report. Throws, naming the sample, if one has no partner or
// does not fit its column.
std::vector<std::string> complete_changes(const Dataset& set, Changes& changes);

}  // namespace shardfs
