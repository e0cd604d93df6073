#include "query/orders/mix_stretch.h"

#include <algorithm>

#include "query/orders/chunk_cache.h"
#include "query/orders/mix_order.h"

namespace shardfs {
namespace {

// The items from `first` to before `end`, in the order of a mix. It cuts the rounds into chunks,
// and knows how many of its items lie before each.
class MixStretch {
 public:
  MixStretch(uint64_t size, uint64_t seed, uint64_t first, uint64_t end)
      : order_(size, seed),
        first_(first),
        end_(end),
        first_lane_(MixOrder::lane_of(first, size)),
        end_lane_(MixOrder::lane_of(end - 1, size) + 1),
        chunks_(end - first) {
    constexpr uint64_t kChunkItems = 512;
    const uint64_t rounds = (size + MixOrder::kLanes - 1) / MixOrder::kLanes;
    chunk_rounds_ = std::clamp<uint64_t>(kChunkItems * rounds / (end - first), 1, rounds);
    starts_.resize((rounds + chunk_rounds_ - 1) / chunk_rounds_ + 1);
    // Only the lanes at the two ends have to be gone through. The others give an item each round.
    count_lane(first_lane_, rounds);
    if (end_lane_ - first_lane_ > 1) count_lane(end_lane_ - 1, rounds);
    const uint64_t inner_lanes = std::max<uint64_t>(end_lane_ - first_lane_, 2) - 2;
    for (size_t chunk = 1; chunk < starts_.size(); ++chunk)
      starts_[chunk] += starts_[chunk - 1] + inner_lanes * chunk_rounds_;
    starts_.back() = end - first;
  }

  uint64_t weight() const { return starts_.size() * sizeof(uint32_t) + chunks_.weight(); }

  uint64_t item_at(uint64_t nth) const {
    const uint64_t number = std::ranges::upper_bound(starts_, nth) - starts_.begin() - 1;
    return (*chunk(number))[nth - starts_[number]];
  }

  std::optional<uint64_t> position_of(uint64_t item) const {
    if (item < first_ || item >= end_) return std::nullopt;
    const uint64_t number = order_.position_of(item) / MixOrder::kLanes / chunk_rounds_;
    const auto items = chunk(number);
    return starts_[number] + (std::ranges::find(*items, item) - items->begin());
  }

 private:
  // Gives only what is in the stretch.
  template <typename Visit>
  void visit_lane(uint64_t lane, uint64_t first_round, uint64_t end_round,
                  const Visit& visit) const {
    order_.visit_lane(lane, first_round, end_round, [&](MixOrder::Piece piece) {
      const uint64_t first = std::max(piece.item, first_);
      const uint64_t end = std::min(piece.item + piece.count, end_);
      if (first < end) visit(MixOrder::Piece{piece.round + first - piece.item, first, end - first});
    });
  }

  void count_lane(uint64_t lane, uint64_t rounds) {
    check_interrupt();
    visit_lane(lane, 0, rounds, [&](MixOrder::Piece piece) {
      for (uint64_t round = piece.round, end = round + piece.count; round < end;) {
        const uint64_t next = round / chunk_rounds_ + 1;
        const uint64_t stop = std::min(next * chunk_rounds_, end);
        starts_[next] += stop - round;
        round = stop;
      }
    });
  }

  ChunkCache<uint32_t>::Chunk chunk(uint64_t number) const {
    return chunks_.get(number, [&] {
      std::vector<std::pair<uint64_t, uint32_t>> placed;
      for (uint64_t lane = first_lane_; lane < end_lane_; ++lane) {
        visit_lane(
            lane, number * chunk_rounds_, (number + 1) * chunk_rounds_, [&](MixOrder::Piece piece) {
              for (uint64_t nth = 0; nth < piece.count; ++nth)
                placed.emplace_back(order_.position_in(piece.round + nth, lane), piece.item + nth);
            });
      }
      std::ranges::sort(placed);
      std::vector<uint32_t> items(placed.size());
      std::ranges::transform(placed, items.begin(), [](const auto& each) { return each.second; });
      return items;
    });
  }

  MixOrder order_;
  uint64_t first_;
  uint64_t end_;
  uint64_t first_lane_;
  uint64_t end_lane_;
  uint64_t chunk_rounds_ = 1;
  std::vector<uint32_t> starts_;
  ChunkCache<uint32_t> chunks_;
};

}  // namespace

Selection mixed_stretch(const Selection& from, uint64_t seed, uint64_t first, uint64_t end) {
  if (first == end) return {};
  const auto stretch = std::make_shared<const MixStretch>(from.size(), seed, first, end);
  const auto at = [from, stretch](uint64_t nth) { return from.at(stretch->item_at(nth)); };
  const auto position_of = [from, stretch](Member member) {
    const auto item = from.position_of(member);
    return item ? stretch->position_of(*item) : std::nullopt;
  };
  return from.pick({.at = at, .position_of = position_of, .weight = stretch->weight()},
                   end - first);
}

}  // namespace shardfs
