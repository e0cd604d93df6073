#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset.h"

namespace shardfs {

// A sample in a view, by position. `copy` counts the repeats that @even adds.
struct Member {
  uint32_t sample = 0;
  uint32_t copy = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 flags the 0 in the code that it generates.
  auto operator<=>(const Member&) const = default;
};

// The column of a table that holds samples' names.
constexpr std::string_view kSampleKey = "sample";

// 00000042, or 00000042+1.
std::string member_name(const Dataset& set, Member member);

struct Selected {
  DatasetPtr set;  // What the positions count in: under @commit, an earlier snapshot.
  std::vector<Member> members;
  std::vector<size_t> columns;  // In the schema's order.
};

// Applies steps that are joined by `/`, once. Throws, with the reason, if one is malformed.
Selected select(const DatasetPtr& set, std::string_view steps);

}  // namespace shardfs
