#pragma once

#include <cstdint>
#include <optional>

#include "query/orders/mix_order.h"
#include "query/view.h"

namespace shardfs {

// Folds `first` to `last` of `count`, which is below 2^32. Which keys they hold is a promise to
// users; see docs/internals/algorithms.md.
class Folds {
 public:
  Folds(uint64_t first, uint64_t last, uint64_t count)
      : low_(start_of(first, count)), width_(start_of(last + 1, count) - low_) {}

  bool hold(uint64_t key) const { return (split_mix_64(kSeed, key) >> 32) - low_ < width_; }

 private:
  static constexpr uint64_t kSeed = 0x666f6c64;

  // The least hash h for which h * count / 2^32 is this fold.
  static uint64_t start_of(uint64_t fold, uint64_t count) {
    return ((fold << 32) + count - 1) / count;
  }

  uint64_t low_;
  uint64_t width_;
};

// The step @fold, which keeps a reference to `before`. A sample goes by its value of the field, or
// without one by its name.
StepEffect fold_step(const View& before, std::optional<size_t> field, Folds folds);

}  // namespace shardfs
