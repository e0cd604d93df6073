#pragma once

#include <cstdint>
#include <optional>

namespace shardfs {

// Positions as a loader's worker takes them: runs of `run`, `step` apart, a run every `period`.
struct Strides {
  uint64_t at(uint64_t nth) const { return first + nth / run * period + nth % run * step; }
  // How many of them are below `end`.
  uint64_t count_below(uint64_t end) const;

  uint64_t first = 0;
  uint64_t step = 1;
  uint64_t run = 1;
  uint64_t period = 1;
};

// Finds the strides in the positions that are asked for.
class StrideFinder {
 public:
  void note(uint64_t position);
  // The strides that start with the last position, if there is reason to expect them.
  std::optional<Strides> guess() const;

 private:
  struct StrideRun {
    uint64_t last() const { return first + (count - 1) * step; }

    uint64_t first = 0;
    uint64_t step = 0;
    uint64_t count = 0;
  };

  StrideRun earlier_;
  StrideRun before_;
  StrideRun current_;
};

}  // namespace shardfs
