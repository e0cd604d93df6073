#include "dataset/bulk/hints.h"

#include <algorithm>
#include <vector>

#include "base/fail.h"

namespace shardfs {

void hint_at(const Dataset& set, std::span<const uint32_t> samples,
             std::span<const size_t> columns) {
  constexpr uint64_t kSparsest = 4;
  const auto [least, most] = std::ranges::minmax(samples);
  // A set that prefers batches knows its pages, and asks for them itself.
  if (set.prefers_batches() || (!set.is_remote() && most - least < kSparsest * samples.size()))
    return;
  std::vector<Cell> cells;
  cells.reserve(samples.size() * columns.size());
  for (const uint32_t sample : samples) {
    for (const size_t column : columns) cells.push_back({sample, static_cast<uint32_t>(column)});
  }
  std::ranges::sort(cells);
  require_position(set, most);
  try {
    set.will_read(cells);  // Its result would only empty the kernel's cache.
  } catch (const DataError&) {
    // The read that follows meets the damage, if it is in a value that is wanted.
  }
}

}  // namespace shardfs
