#include "query/orders/deal.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.h"
#include "query/orders/chunk_cache.h"
#include "query/orders/mix_order.h"

namespace shardfs {
namespace {

// A batch is sorted by its samples' seats, and then cut. So a rank keeps to the same lanes in
// every batch and every epoch, and fetches only those.
using SeatOf = std::function<uint8_t(uint32_t sample)>;

// The lane's bits in reverse. Neighbouring seats then hold lanes from all over the view, so every
// rank gets an even spread of a set that is stored in class order.
uint8_t seat_of_lane(uint64_t lane) {
  uint8_t seat = 0;
  for (uint64_t bit = 1; bit < MixOrder::kLanes; bit *= 2)
    seat = seat * 2 + ((lane & bit) != 0 ? 1 : 0);
  return seat;
}

// By the view's last @mix. Without one it is empty.
SeatOf seats_in(const View& view) {
  const View* mixed = &view;
  while (mixed != nullptr && !mixed->step().mix_seed) mixed = mixed->parent();
  if (mixed == nullptr) return {};
  const auto items = mixed->parent()->selection();
  const auto seat_of_item = [size = items->size()](uint64_t item) {
    return seat_of_lane(MixOrder::lane_of(item, size));
  };
  if (mixed->parent()->is_in_order()) {
    std::vector<uint32_t> firsts(MixOrder::kLanes);
    for (uint64_t lane = 0; lane < firsts.size(); ++lane)
      firsts[lane] = items->at(MixOrder::first_of(lane, items->size())).sample;
    return [firsts = std::move(firsts)](uint32_t sample) {
      return seat_of_lane(std::ranges::upper_bound(firsts, sample) - firsts.begin() - 1);
    };
  }
  if (items->is_computed()) {
    return [items, seat_of_item](uint32_t sample) {
      const auto item = items->position_of({sample});
      return item ? seat_of_item(*item) : uint8_t{0};
    };
  }
  std::vector<uint8_t> seats(view.set().size());
  uint64_t item = 0;
  for (const Member member : *items) {
    if (member.copy == 0) seats[member.sample] = seat_of_item(item);
    ++item;
  }
  return [seats = std::move(seats)](uint32_t sample) { return seats[sample]; };
}

// One rank's hands of the batches of `all`, from the one at position `first`.
class Dealer {
 public:
  Dealer(Selection all, uint64_t first, uint64_t batch, Share share, SeatOf seat_of)
      : all_(std::move(all)),
        first_(first),
        batch_(batch),
        hand_size_(batch / share.count),
        hand_start_(share.rank * hand_size_),
        seat_of_(std::move(seat_of)),
        hands_(size()) {}

  const Selection& all() const { return all_; }
  uint64_t size() const { return (all_.size() - first_) / batch_ * hand_size_; }
  uint64_t weight() const { return hands_.weight(); }

  Member at(uint64_t position) const {
    return (*hand(position / hand_size_))[position % hand_size_];
  }

  std::optional<uint64_t> position_of(Member member) const {
    const auto before = all_.position_of(member);
    if (!before || *before < first_) return std::nullopt;
    const uint64_t number = (*before - first_) / batch_;
    const auto members = hand(number);
    const auto found = std::ranges::find(*members, member);
    if (found == members->end()) return std::nullopt;
    return number * hand_size_ + (found - members->begin());
  }

  std::vector<Member> deal(uint64_t number) const {
    const uint64_t start = first_ + number * batch_;
    std::vector<Member> own(hand_size_);
    if (!seat_of_) {
      for (uint64_t nth = 0; nth < hand_size_; ++nth) own[nth] = all_.at(start + hand_start_ + nth);
      return own;
    }
    std::vector<std::pair<Member, uint8_t>> seated(batch_);
    std::array<uint32_t, MixOrder::kLanes + 1> places = {};
    for (uint64_t nth = 0; nth < batch_; ++nth) {
      const Member member = all_.at(start + nth);
      seated[nth] = {member, seat_of_(member.sample)};
      ++places[seated[nth].second + 1];
    }
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (const auto& [member, seat] : seated) {
      const uint64_t place = places[seat]++;
      if (place >= hand_start_ && place < hand_start_ + hand_size_)
        own[place - hand_start_] = member;
    }
    return own;
  }

 private:
  ChunkCache<Member>::Chunk hand(uint64_t number) const {
    return hands_.get(number, [&] { return deal(number); });
  }

  Selection all_;
  uint64_t first_;
  uint64_t batch_;
  uint64_t hand_size_;
  uint64_t hand_start_;  // In a sorted batch.
  SeatOf seat_of_;
  ChunkCache<Member> hands_;
};

Selection hands_of(const std::shared_ptr<const Dealer>& dealer) {
  if (dealer->all().is_computed()) {
    return dealer->all().pick({.at = [dealer](uint64_t nth) { return dealer->at(nth); },
                               .position_of = [dealer](Member m) { return dealer->position_of(m); },
                               .weight = dealer->weight()},
                              dealer->size());
  }
  Selection out;
  for (uint64_t number = 0; out.size() < dealer->size(); ++number) {
    check_interrupt();
    for (const Member member : dealer->deal(number)) out.add(member);
  }
  return out;
}

}  // namespace

Selector deal_step(const View& before, uint64_t batch, Share share) {
  if (batch % share.count != 0) {
    const uint64_t lower = batch / share.count * share.count;
    refuse("{} ranks cannot have equal parts of a batch of {}; take {}{}", share.count, batch,
           lower > 0 ? fmt::format("{} or ", lower) : "", lower + share.count);
  }
  // A run that is resumed fills up its last batch from the start of the epoch, as it would have
  // done had it never stopped.
  const View& last = before.last_choice();
  const uint64_t skipped = last.step().rows_skipped.value_or(0);
  const bool is_resumed = skipped > 0 && skipped % batch == 0 && !last.is_in_order();
  const View& epoch = is_resumed ? *last.parent() : last;
  return [=, &epoch, done = is_resumed ? skipped : 0](const Selection& from) {
    if (from.size() == 0) return Selection();
    return hands_of(std::make_shared<Dealer>(pad_to_multiple(*epoch.selection(), batch), done,
                                             batch, share, seats_in(epoch)));
  };
}

}  // namespace shardfs
