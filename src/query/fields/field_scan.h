#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "dataset/sample_names.h"
#include "query/fields/coded_column.h"
#include "query/fields/computed_field.h"

// Reading a field of a whole set, on all cores.
namespace shardfs {

// What one pass over a set learned.
struct ScannedFields {
  std::vector<CodedColumn> fields;
  bool met_damage = false;
  std::vector<uint32_t> damaged = {};  // In order. Only a pass over files names them.

  uint64_t weight() const;
};

// For errors.
std::string field_label(const Dataset& set, const Column& column);

// The column must be single-valued.
ScannedFields scan_stored(const Dataset& set, size_t column, const Progress& progress);
// What a pass learned of an earlier commit, or of a fork's base.
struct KnownFields {
  DatasetPtr set;
  std::vector<CodedColumn> fields;
  NameRuns changed;  // The samples whose files may be others now.
};
// Gives the field's siblings(), in their order. It reads no file that `known` answers for.
ScannedFields scan_computed(const Dataset& set, const ComputedField& field,
                            const Progress& progress, const std::optional<KnownFields>& known = {});

// The same for a set that differs from that of `before` only in these samples, which are in order.
// Those that are gone get no value.
struct ChangedSample {
  uint32_t sample = 0;
  bool is_gone = false;
};
ScannedFields rescan_computed(const Dataset& set, const ComputedField& field,
                              const ScannedFields& before,
                              const std::vector<ChangedSample>& changes);

}  // namespace shardfs
