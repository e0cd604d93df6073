#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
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

class Selection;

// A view's members, which may be too many to store.
class MemberList {
 public:
  struct Iterator {
    const MemberList* list;
    uint64_t position;

    Member operator*() const { return (*list)[position]; }
    void operator++() { ++position; }
    bool operator==(const Iterator&) const = default;
  };

  MemberList() = default;
  explicit MemberList(std::shared_ptr<const Selection> selection)
      : selection_(std::move(selection)) {}

  uint64_t size() const;
  bool empty() const { return size() == 0; }
  Member operator[](uint64_t position) const;
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  std::shared_ptr<const Selection> selection_;
};

struct Selected {
  DatasetPtr set;  // What the positions count in: under @commit, an earlier snapshot.
  MemberList members;
  std::vector<size_t> columns;  // In the schema's order.
};

// Applies steps that are joined by `/`, once. Throws, with the reason, if one is malformed
// or @columns names a computed field.
Selected select(const DatasetPtr& set, std::string_view steps);

}  // namespace shardfs
