#include "query/orders/blend_order.h"

#include <queue>
#include <utility>

#include "base/interrupt.h"

namespace shardfs {

// This is the quota method of Balinski and Young: of the sources that are not ahead of their share,
// the turn goes to the one whose next draw is due first.
BlendOrder::BlendOrder(const std::vector<uint32_t>& weights) {
  for (const uint32_t each : weights) starts_.push_back(starts_.back() + each);
  const uint64_t period = starts_.back();
  positions_.resize(period);
  turns_.reserve(period);

  const auto is_due_later = [&](Turn a, Turn b) {
    return std::pair(uint64_t{a.nth + 1} * weights[b.source], a.source) >
           std::pair(uint64_t{b.nth + 1} * weights[a.source], b.source);
  };
  const auto earliest = [&](Turn turn) { return turn.nth * period / weights[turn.source]; };
  const auto is_free_later = [&](Turn a, Turn b) { return earliest(a) > earliest(b); };
  std::priority_queue<Turn, std::vector<Turn>, decltype(is_due_later)> ready(is_due_later);
  std::priority_queue<Turn, std::vector<Turn>, decltype(is_free_later)> ahead(is_free_later);
  for (uint32_t source = 0; source < weights.size(); ++source) ready.push({source, 0});
  InterruptPoll poll;
  for (uint64_t position = 0; position < period; ++position) {
    poll();
    for (; !ahead.empty() && earliest(ahead.top()) <= position; ahead.pop())
      ready.push(ahead.top());
    const Turn turn = turns_.emplace_back(ready.top());
    ready.pop();
    positions_[starts_[turn.source] + turn.nth] = position;
    if (turn.nth + 1 < weights[turn.source]) ahead.push({turn.source, turn.nth + 1});
  }
}

BlendOrder::Draw BlendOrder::draw_at(uint64_t position) const {
  const Turn turn = turns_[position % turns_.size()];
  return {turn.source, position / turns_.size() * turns_of(turn.source) + turn.nth};
}

uint64_t BlendOrder::position_of(Draw draw) const {
  const uint64_t turns = turns_of(draw.source);
  return draw.nth / turns * turns_.size() + positions_[starts_[draw.source] + draw.nth % turns];
}

}  // namespace shardfs
