#pragma once

#include <functional>

#include "query/fields/catalog.h"

// Questions about a field that a part of its values can mostly answer. They pass over damage.
namespace shardfs {

// Whether any sample's value passes. Several threads may ask `passes`.
bool any_value(const Catalog& catalog, size_t column,
               const std::function<bool(const ValueView&)>& passes);

// Whether a sample has a scalar at the field's path. `asks_few` asks only the first thousands.
bool has_json_path(const Catalog& catalog, const ComputedField& field, bool asks_few);
// The narrowest of int64, float64 and string that holds every scalar there.
Type type_at_json_path(const Catalog& catalog, const ComputedField& field);

// What a few hundred values say of a field of strings.
struct TextProbe {
  bool is_bulky = false;        // Its distinct values would take too much memory.
  bool may_be_numbers = false;  // They are written as decimals or durations are.

  static uint64_t weight() { return 0; }
};
TextProbe probe_text(const Catalog& catalog, size_t column, const RisingSamples& samples);

}  // namespace shardfs
