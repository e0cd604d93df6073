#include <gtest/gtest.h>

#include <set>

#include "query/orders/mix_order.h"
#include "query/sampling.h"

namespace shardfs {
namespace {

Selection mixed_samples(uint64_t count, uint64_t seed) {
  const Selection all(count);
  return mix(MemberRuns(all), seed);
}

// The mean over 40 batches of 256, on a set that is stored in class order.
uint64_t classes_in_a_batch(const Selection& order, uint64_t classes, uint64_t first) {
  uint64_t total = 0;
  for (uint64_t batch = 0; batch < 40; ++batch) {
    std::set<uint64_t> seen;
    for (uint64_t nth = 0; nth < 256; ++nth) {
      seen.insert(order.at(first + batch * 256 + nth).sample * classes / order.size());
    }
    total += seen.size();
  }
  return total / 40;
}

TEST(Mix, FindsEveryItemWhereItPutIt) {
  for (const uint64_t size : {1U, 2U, 3U, 255U, 256U, 257U, 511U, 8191U, 8192U, 16500U, 41000U}) {
    const MixOrder order(size, size * 31);
    for (uint64_t position = 0; position < size; ++position) {
      const uint64_t item = order.item_at(position);
      ASSERT_LT(item, size);
      ASSERT_EQ(order.position_of(item), position) << size;
    }
  }
}

TEST(Mix, GivesABatchNearlyAsManyClassesAsAShuffle) {
  for (const uint64_t size : {11000U, 200000U}) {
    const Selection all(size);
    const Selection shuffled = shuffle(MemberRuns(all), 1);
    for (const uint64_t classes : {10U, 100U, 1000U}) {
      for (const uint64_t first : {0U, 64U, 128U}) {
        EXPECT_GE(classes_in_a_batch(mixed_samples(size, 1), classes, first) * 100,
                  classes_in_a_batch(shuffled, classes, first) * 93)
            << size << " samples, " << classes << " classes, from " << first;
      }
    }
  }
}

TEST(Mix, GivesABlockWholeRuns) {
  const Selection all = mixed_samples(400000, 1);
  const Selection block = take_block(MemberRuns(all), {3, 8});
  uint64_t stretches = 0;
  for (uint64_t position = 0; position < block.size(); ++position) {
    if (!block.contains({block.at(position).sample + 1})) ++stretches;
  }
  EXPECT_GE(block.size() / stretches, 25);
}

TEST(Mix, ChainsWithSlicesOfBillionsWithoutStoringThem) {
  const Selection all = mixed_samples(4'000'000'001, 1);
  const Selection even = pad_to_multiple(all, 8);
  const Selection block = take_block(MemberRuns(even), {7, 8});
  const Selection part = take_part(MemberRuns(block), {1, 3});
  const Selection last = take_range(part, 5, UINT64_MAX);
  ASSERT_EQ(last.size(), 166'666'662);
  EXPECT_LT(last.weight(), 1000);
  EXPECT_EQ(last.at(0), all.at(3'500'000'007 + 16));
  EXPECT_EQ(last.at(last.size() - 1), (Member{all.at(5).sample, 1}));
  for (uint64_t position = 0; position < block.size(); position += 499'979) {
    EXPECT_EQ(last.contains(block.at(position)), position >= 16 && position % 3 == 1);
    EXPECT_FALSE(last.contains(all.at(position)));
  }
}

}  // namespace
}  // namespace shardfs
