#include "reader/strides.h"

#include <algorithm>
#include <utility>

namespace shardfs {

uint64_t Strides::count_below(uint64_t end) const {
  if (end <= first) return 0;
  const uint64_t span = end - 1 - first;
  return span / period * run + std::min(run, span % period / step + 1);
}

void StrideFinder::note(uint64_t position) {
  if (current_.count == 1 && position > current_.first) current_.step = position - current_.first;
  if (current_.count > 0 && current_.step > 0 && position == current_.last() + current_.step) {
    ++current_.count;
  } else {
    earlier_ = std::exchange(before_, std::exchange(current_, {position, 0, 1}));
  }
}

std::optional<Strides> StrideFinder::guess() const {
  // Random positions do not keep a step for this long.
  constexpr uint64_t kTellingRun = 4;
  const bool may_end_like_the_last = current_.count <= before_.count &&
                                     current_.step == before_.step &&
                                     current_.first > before_.last();
  if (current_.count >= kTellingRun && !may_end_like_the_last)
    return Strides{current_.last(), current_.step, 1, current_.step};
  if (current_.count > 1 || before_.count < 2 || current_.first <= before_.last()) return {};
  const uint64_t period = current_.first - before_.first;
  const bool has_repeated = earlier_.count == before_.count && earlier_.step == before_.step &&
                            earlier_.first + period == before_.first;
  if (before_.count < kTellingRun && !has_repeated) return {};
  return Strides{current_.first, before_.step, before_.count, period};
}

}  // namespace shardfs
