#include "query/orders/mix_order.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace shardfs {
namespace {

constexpr uint64_t kMixRun = 32;
constexpr uint64_t kHalfRound = MixOrder::kLanes / 2;

// A keyed order of the numbers below a size: a Feistel network, repeated until its result fits.
class KeyedOrder {
 public:
  KeyedOrder(uint64_t size, uint64_t key)
      : size_(size), key_(key), half_bits_((std::bit_width(size - 1) + 1) / 2) {}

  uint64_t forward(uint64_t number) const {
    do {
      auto [left, right] = halves_of(number);
      for (uint64_t round = 0; round < kRounds; ++round) {
        left = std::exchange(right, left ^ scrambled(right, round));
      }
      number = left << half_bits_ | right;
    } while (number >= size_);
    return number;
  }

  uint64_t backward(uint64_t number) const {
    do {
      auto [left, right] = halves_of(number);
      for (uint64_t round = kRounds; round-- > 0;) {
        right = std::exchange(left, right ^ scrambled(left, round));
      }
      number = left << half_bits_ | right;
    } while (number >= size_);
    return number;
  }

 private:
  static constexpr uint64_t kRounds = 6;

  uint64_t mask() const { return (uint64_t{1} << half_bits_) - 1; }
  std::pair<uint64_t, uint64_t> halves_of(uint64_t number) const {
    return {number >> half_bits_, number & mask()};
  }
  uint64_t scrambled(uint64_t half, uint64_t round) const {
    return split_mix_64(key_, half * kRounds + round) & mask();
  }

  uint64_t size_;
  uint64_t key_;
  uint64_t half_bits_;
};

struct MixLane {
  uint64_t first;
  uint64_t length;
  uint64_t start;  // Lanes start at different places, so that they do not all change runs at once.
  KeyedOrder runs;

  // What is left over after the whole runs stays where it is.
  bool is_in_whole_run(uint64_t offset) const { return offset / kMixRun < length / kMixRun; }

  uint64_t item_in(uint64_t round) const {
    const uint64_t offset = (start + round) % length;
    if (!is_in_whole_run(offset)) return first + offset;
    return first + runs.forward(offset / kMixRun) * kMixRun + offset % kMixRun;
  }

  uint64_t round_of(uint64_t item) const {
    uint64_t offset = item - first;
    if (is_in_whole_run(offset))
      offset = runs.backward(offset / kMixRun) * kMixRun + offset % kMixRun;
    return (offset + length - start) % length;
  }
};

MixLane mix_lane(uint64_t size, uint64_t number, uint64_t run_seed, uint64_t start_seed) {
  const uint64_t first = MixOrder::first_of(number, size);
  const uint64_t length = MixOrder::first_of(number + 1, size) - first;
  return {first, length, split_mix_64(start_seed, number) % std::max<uint64_t>(length, 1),
          KeyedOrder(length / kMixRun, split_mix_64(run_seed, number))};
}

}  // namespace

MixOrder::MixOrder(uint64_t size, uint64_t seed)
    : size_(size),
      lane_seed_(split_mix_64(seed, 0)),
      round_seed_(split_mix_64(seed, 1)),
      run_seed_(split_mix_64(seed, 2)),
      start_seed_(split_mix_64(seed, 3)) {}

// A lane keeps to its half of every whole round, so that a batch which straddles two rounds meets
// few lanes twice. A last, short round has only the longer lanes, which are evenly spread.
uint64_t MixOrder::lane_at(uint64_t round, uint64_t turn) const {
  const uint64_t half = turn / kHalfRound;
  if (round < size_ / kLanes) {
    const KeyedOrder turns(kHalfRound, split_mix_64(round_seed_, 2 * round + half));
    return KeyedOrder(kLanes, lane_seed_)
        .forward(half * kHalfRound + turns.forward(turn % kHalfRound));
  }
  const uint64_t longer = size_ % kLanes;
  const uint64_t rank = KeyedOrder(longer, split_mix_64(round_seed_, 2 * round)).forward(turn);
  return ((rank + 1) * kLanes - 1) / longer;
}

uint64_t MixOrder::turn_of(uint64_t round, uint64_t lane) const {
  if (round < size_ / kLanes) {
    const uint64_t place = KeyedOrder(kLanes, lane_seed_).backward(lane);
    const uint64_t half = place / kHalfRound;
    const KeyedOrder turns(kHalfRound, split_mix_64(round_seed_, 2 * round + half));
    return half * kHalfRound + turns.backward(place % kHalfRound);
  }
  const uint64_t longer = size_ % kLanes;
  return KeyedOrder(longer, split_mix_64(round_seed_, 2 * round)).backward(lane * longer / kLanes);
}

uint64_t MixOrder::item_at(uint64_t position) const {
  const uint64_t round = position / kLanes;
  return mix_lane(size_, lane_at(round, position % kLanes), run_seed_, start_seed_).item_in(round);
}

uint64_t MixOrder::position_of(uint64_t item) const {
  const uint64_t lane = lane_of(item, size_);
  return position_in(mix_lane(size_, lane, run_seed_, start_seed_).round_of(item), lane);
}

void MixOrder::visit_lane(uint64_t lane, uint64_t first, uint64_t end,
                          const std::function<void(Piece)>& visit) const {
  const MixLane own = mix_lane(size_, lane, run_seed_, start_seed_);
  end = std::min(end, own.length);
  for (uint64_t round = first; round < end;) {
    const uint64_t offset = (own.start + round) % own.length;
    const uint64_t count = std::min({kMixRun - offset % kMixRun, own.length - offset, end - round});
    visit({round, own.item_in(round), count});
    round += count;
  }
}

}  // namespace shardfs
