#pragma once

#include <arrow/type_fwd.h>

#include "formats/arrow/module.h"

namespace shardfs::columnar {

// The type without its extension.
const arrow::DataType& storage_of(const arrow::DataType& type);
// The type of the values, however they are encoded.
const arrow::DataType& values_of(const arrow::DataType& type);
// The name, and what the type says: no children and no levels.
Field describe_field(const arrow::Field& field);
// Fills in `empty_at` and the leaves' numbers, and returns the leaves.
std::vector<const Field*> number_leaves(Field& root);
// Less Arrow's own.
Metadata to_metadata(const arrow::KeyValueMetadata* pairs);

}  // namespace shardfs::columnar
