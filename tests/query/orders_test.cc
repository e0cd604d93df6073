// What @fold, @blend and @deal promise of their results. The chains' test has their definitions.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <set>

#include "harness/memory_dataset.h"
#include "query/orders/blend_order.h"
#include "query/orders/mix_order.h"
#include "query/orders/mix_stretch.h"
#include "query/select.h"

namespace shardfs {
namespace {

DatasetPtr rows_of_ones(size_t count) {
  return in_memory({{{"n", Type::kInt32}}}, std::vector(count, Row{1}));
}

TEST(Blend, KeepsEveryPrefixWithinOneDrawOfTheShares) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<uint32_t> weights(1 + random() % 30);
    for (uint32_t& weight : weights) weight = 1 + random() % (random() % 4 == 0 ? 90 : 2);
    const int64_t period = std::accumulate(weights.begin(), weights.end(), int64_t{0});
    const BlendOrder order(weights);
    std::vector<int64_t> drawn(weights.size());
    for (int64_t position = 0; position < 2 * period + 3; ++position) {
      const BlendOrder::Draw draw = order.draw_at(position);
      ASSERT_EQ(draw.nth, drawn[draw.source]++);
      ASSERT_EQ(order.position_of(draw), position);
      for (size_t source = 0; source < weights.size(); ++source)
        ASSERT_LT(std::abs(drawn[source] * period - (position + 1) * weights[source]), period);
    }
  }
}

TEST(Blend, FindsAStretchOfAMixWithoutGoingThroughTheRest) {
  std::mt19937_64 random(2);
  for (const uint64_t size : {1U, 7U, 256U, 300U, 9000U, 20011U}) {
    const MixOrder order(size, size);
    std::vector<uint32_t> mixed(size);
    for (uint64_t position = 0; position < size; ++position)
      mixed[position] = order.item_at(position);
    for (const uint64_t longest : {size, size, size / 100 + 1, size / 300 + 1}) {
      const uint64_t first = random() % size;
      const uint64_t end = std::min(size, first + 1 + random() % longest);
      const Selection stretch = mixed_stretch(Selection(size), size, first, end);
      uint64_t nth = 0;
      for (const uint32_t item : mixed) {
        const bool is_in = item >= first && item < end;
        ASSERT_EQ(stretch.position_of({item}), is_in ? std::optional(nth) : std::nullopt);
        if (is_in) {
          ASSERT_EQ(stretch.at(nth++).sample, item) << size << ": " << first << " to " << end;
        }
      }
      EXPECT_EQ(stretch.size(), nth);
    }
  }
}

TEST(Deal, GivesARankTheSameEvenSpreadOfLanesInEveryEpoch) {
  constexpr uint64_t kRows = 256 * 30;
  const DatasetPtr set = rows_of_ones(kRows);
  for (const uint64_t ranks : {2U, 8U, 64U}) {
    std::map<uint64_t, uint64_t> lanes;
    for (const int epoch : {0, 1}) {
      const auto steps = fmt::format("@mix={}/@deal=512:1of{}", epoch, ranks);
      for (const Member member : select(set, steps).members)
        ++lanes[MixOrder::lane_of(member.sample, kRows)];
    }
    std::map<uint64_t, uint64_t> wanted;
    for (uint64_t lane = ranks / 2; lane < MixOrder::kLanes; lane += ranks) wanted[lane] = 2 * 30;
    EXPECT_EQ(lanes, wanted);
  }
}

TEST(Deal, GivesEachOfARanksBatchesEveryClassOfASetInClassOrder) {
  constexpr uint64_t kRows = 768 * 8;
  const DatasetPtr set = rows_of_ones(kRows);
  for (const uint64_t ranks : {3U, 6U, 8U, 12U}) {
    const uint64_t hand = 768 / ranks;
    for (uint64_t rank = 0; rank < ranks; ++rank) {
      const auto own = select(set, fmt::format("@mix=5/@deal=768:{}of{}", rank, ranks)).members;
      for (uint64_t first = 0; first < own.size(); first += hand) {
        std::set<uint64_t> classes;
        for (uint64_t nth = 0; nth < hand; ++nth)
          classes.insert(own.at(first + nth).sample * uint64_t{10} / kRows);
        ASSERT_EQ(classes.size(), 10) << rank << " of " << ranks;
      }
    }
  }
}

}  // namespace
}  // namespace shardfs
