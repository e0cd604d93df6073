#pragma once

#include <cstdint>
#include <functional>

namespace shardfs {

// SplitMix64's output number `nth`, from 0, for a seed.
inline uint64_t split_mix_64(uint64_t seed, uint64_t nth) {
  uint64_t bits = seed + (nth + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// The order of @mix, computed for one item at a time. The items are cut into lanes, which take
// turns, and each lane goes through its runs of neighbours in an order of its own.
// The order for a seed is a promise to users; see docs/internals/algorithms.md.
class MixOrder {
 public:
  static constexpr uint64_t kLanes = 256;

  // Neighbours that a lane gives in as many rounds, one after another.
  struct Piece {
    uint64_t round;
    uint64_t item;
    uint64_t count;
  };

  MixOrder(uint64_t size, uint64_t seed);

  static uint64_t lane_of(uint64_t item, uint64_t size) { return ((item + 1) * kLanes - 1) / size; }
  // The lane after the last gives the size.
  static uint64_t first_of(uint64_t lane, uint64_t size) { return lane * size / kLanes; }

  // Each undoes the other. The argument must be less than the size.
  uint64_t item_at(uint64_t position) const;
  uint64_t position_of(uint64_t item) const;

  // Where the lane's item of that round stands. The lane must have one.
  uint64_t position_in(uint64_t round, uint64_t lane) const {
    return round * kLanes + turn_of(round, lane);
  }
  // What the lane gives from round `first` to before `end`, in order.
  void visit_lane(uint64_t lane, uint64_t first, uint64_t end,
                  const std::function<void(Piece)>& visit) const;

 private:
  // Whose turn it is, and the reverse.
  uint64_t lane_at(uint64_t round, uint64_t turn) const;
  uint64_t turn_of(uint64_t round, uint64_t lane) const;

  uint64_t size_;
  uint64_t lane_seed_;
  uint64_t round_seed_;
  uint64_t run_seed_;
  uint64_t start_seed_;
};

}  // namespace shardfs
