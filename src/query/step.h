#pragma once

#include <string_view>

#include "query/view.h"

namespace shardfs {

// Whether the name was meant as a step, well formed or not.
bool looks_like_step(std::string_view name);

// The N of @commit=N. Empty for another step; throws if it is malformed.
std::optional<uint64_t> commit_of_step(std::string_view step);

// Applies the step to `settings`, and returns what it does to the members.
// The result keeps a reference to `catalog`. Throws if the step is malformed.
StepEffect parse_step(const Catalog& catalog, std::string_view step, ViewSettings& settings);

}  // namespace shardfs
