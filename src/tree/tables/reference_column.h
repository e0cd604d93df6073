#pragma once

#include "tree/core/snapshot.h"

namespace shardfs {

// The column that settles another's bins and category codes.
struct ReferenceColumn {
  const Dataset& set;
  size_t position;

  const Column& column() const { return set.schema().columns[position]; }
};

// Only for a stored column. Its namesake in the set of `bins_from`, and failing that, the column
// itself.
inline ReferenceColumn reference_column(const Scope& scope, size_t column) {
  if (const auto& other = scope.snapshot->options.bins_from) {
    const auto found = other->schema().find(scope.column(column).name);
    if (found && is_single_valued(other->schema().columns[*found])) return {*other, *found};
  }
  return {scope.set(), column};
}

}  // namespace shardfs
