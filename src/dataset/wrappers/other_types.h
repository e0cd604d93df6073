#pragma once

#include <string>
#include <vector>

#include "dataset/dataset.h"

namespace shardfs {

// The set with the `retyped` columns in the types that the schema has at the same positions. An
// array may come from a single number, or from the text of a list. A value that its new type cannot
// hold is damaged. `fingerprint` tells this choice of types from others.
DatasetPtr with_other_types(const DatasetPtr& set, Schema schema, std::vector<size_t> retyped,
                            std::string fingerprint);

}  // namespace shardfs
