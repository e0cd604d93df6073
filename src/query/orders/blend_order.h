#pragma once

#include <cstdint>
#include <vector>

namespace shardfs {

// Whose turn it is in a blend of numbered sources. Every prefix holds each source's share to within
// less than one draw. The order is a promise to users; see docs/internals/algorithms.md.
class BlendOrder {
 public:
  struct Draw {
    uint32_t source;
    uint64_t nth;  // Among that source's, from 0.
  };

  // No weight may be 0. It takes time and memory for their sum, after which the turns repeat.
  explicit BlendOrder(const std::vector<uint32_t>& weights);

  // Each undoes the other.
  Draw draw_at(uint64_t position) const;
  uint64_t position_of(Draw draw) const;

  // The source has no more draws than this among the first `count`.
  uint64_t most_draws(uint32_t source, uint64_t count) const {
    return count * turns_of(source) / turns_.size() + 1;
  }
  uint64_t weight() const { return (3 * turns_.size() + starts_.size()) * sizeof(uint32_t); }

 private:
  struct Turn {
    uint32_t source;
    uint32_t nth;
  };

  uint64_t turns_of(uint32_t source) const { return starts_[source + 1] - starts_[source]; }

  std::vector<Turn> turns_;
  std::vector<uint32_t> starts_ = {0};  // Of each source's turns in `positions_`.
  std::vector<uint32_t> positions_;
};

}  // namespace shardfs
