#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "query/view.h"

namespace shardfs {

// One `value=weight` of a @blend. The value is a filter's term, so also a range or a pattern.
struct BlendTerm {
  std::string text;
  ValueTest test;
  uint32_t weight = 0;
};

// Takes `a=7,b=3`, and gives the weights in lowest terms. Throws if it is malformed.
std::vector<BlendTerm> parse_weights(const Catalog& catalog, size_t field, std::string_view text);

// The step @blend, which keeps a reference to `before`. A sample belongs to the first term that it
// meets. Without terms, each value has the same weight.
Selector blend_step(const View& before, size_t field, std::vector<BlendTerm> terms);

}  // namespace shardfs
