#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "query/fields/coded_column.h"
#include "query/selection.h"

namespace shardfs {

// What shuffles, parts and blocks move. It keeps a reference to the selection.
class MemberRuns {
 public:
  // Each member alone.
  explicit MemberRuns(const Selection& selection) : selection_(selection) {}
  // Each run of members with the same value.
  MemberRuns(const Selection& selection, const CodedColumn& group);

  uint64_t size() const { return starts_.empty() ? selection_.size() : starts_.size() - 1; }
  void add_to(Selection& out, uint64_t run) const;
  // The selection, if it is a computed one and each member is alone. Otherwise null.
  const Selection* computed() const {
    return starts_.empty() && selection_.is_computed() ? &selection_ : nullptr;
  }

 private:
  const Selection& selection_;
  std::vector<uint32_t> starts_;
};

// Numbers the repeats that a step adds to a selection, to which it keeps a reference.
class Repeater {
 public:
  explicit Repeater(const Selection& from);

  Member repeat(uint32_t sample);

 private:
  const Selection& from_;
  std::unordered_map<uint32_t, uint32_t> last_copies_;
};

struct Share {
  uint64_t rank;
  uint64_t count;
};

// The results are not finished.
Selection take_range(const Selection& from, uint64_t first, uint64_t end);
// Members `first` to `end` - 1 of each value, and of those without a code, the ones that `stays`.
Selection take_per_value(const Selection& from, const CodedColumn& field, uint64_t first,
                         uint64_t end, const std::function<bool(uint32_t sample)>& stays);
// The members of which every value can be read. It reads them all.
Selection take_intact(const Selection& from, const Dataset& set);
// The members whose value another sample has too, side by side.
Selection take_repeated(const Selection& from, const CodedColumn& field);
// Stable. Members without a value come last.
Selection sort_by_value(const Selection& from, const CodedColumn& field, bool is_falling);
Selection take_part(const MemberRuns& runs, Share share);
Selection take_block(const MemberRuns& runs, Share share);
// The order for a seed is a promise to users; see docs/internals/algorithms.md.
Selection shuffle(const MemberRuns& runs, uint64_t seed);
Selection mix(const MemberRuns& runs, uint64_t seed);
Selection pad_to_multiple(const Selection& from, uint64_t multiple);
// Moves each member up to the others with its value. Groups come in order of first appearance.
// A member without a value is a group by itself.
Selection gather_groups(const Selection& from, const CodedColumn& group);

}  // namespace shardfs
