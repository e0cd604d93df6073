#pragma once

#include <optional>
#include <string_view>

#include "query/view.h"

namespace shardfs {

// The steps box_labels=3 and box_names=dog, which keep the images that have such a box, or when
// negated, those that have none. Empty if `name` is neither, or means a plain field of this set.
std::optional<StepEffect> parse_box_filter(const Catalog& catalog, std::string_view name,
                                           std::string_view terms, bool is_negated);

}  // namespace shardfs
