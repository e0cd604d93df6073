#include "fuse/prefetch/read_pattern.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace shardfs {
namespace {

constexpr uint32_t kListedFiles = 3000;
constexpr uint64_t kListedSize = 4096;
constexpr uint64_t kRoomForAll = uint64_t{1} << 30;

std::vector<uint32_t> in_order() {
  std::vector<uint32_t> samples(kListedFiles);
  std::iota(samples.begin(), samples.end(), 0);
  return samples;
}

std::vector<uint32_t> shuffled_by(unsigned seed) {
  std::vector<uint32_t> samples = in_order();
  std::shuffle(samples.begin(), samples.end(), std::mt19937(seed));
  return samples;
}

// The kernel's cache, with a prefetcher that is never late.
struct CachedReader {
  explicit CachedReader(uint64_t budget) : pattern(budget) {}

  void list(const std::vector<uint32_t>& samples, uint32_t column = 0) {
    for (const uint32_t sample : samples) pattern.note_listed({sample, column}, kListedSize);
  }

  size_t misses_reading(const std::vector<uint32_t>& samples) {
    size_t misses = 0;
    for (const uint32_t sample : samples) {
      if (!cached.insert({sample, 0}).second) continue;
      ++misses;
      pattern.note_miss({sample, 0}, false);
      while (pattern.has_work()) {
        for (const CellName cell : pattern.take_work())
          loaded_twice += cached.insert(cell).second ? 0 : 1;
      }
    }
    return misses;
  }

  ReadPattern pattern;
  std::set<CellName> cached;
  size_t loaded_twice = 0;
};

TEST(ReadPattern, FollowsAReaderInListedOrder) {
  CachedReader reader(kRoomForAll);
  reader.list(shuffled_by(1));
  EXPECT_LT(reader.misses_reading(shuffled_by(1)), 12U);
  EXPECT_EQ(reader.loaded_twice, 0U);
}

TEST(ReadPattern, FollowsAReaderThatSortsTheListing) {
  CachedReader reader(kRoomForAll);
  reader.list(shuffled_by(1));
  EXPECT_LT(reader.misses_reading(in_order()), 15U);
}

TEST(ReadPattern, LoadsEverythingForARandomReaderOnlyIfItFits) {
  CachedReader roomy(kListedFiles * kListedSize);
  roomy.list(in_order());
  EXPECT_LT(roomy.misses_reading(shuffled_by(2)), 30U);

  CachedReader tight(kListedFiles * kListedSize - 1);
  tight.list(in_order());
  std::vector<uint32_t> some = shuffled_by(2);
  some.resize(40);
  tight.misses_reading(some);
  EXPECT_LT(tight.cached.size(), kListedFiles / 10);
}

TEST(ReadPattern, LeavesColumnsThatNobodyReads) {
  CachedReader reader(kRoomForAll);
  reader.list(in_order(), 0);
  reader.list(in_order(), 1);
  reader.misses_reading(shuffled_by(2));
  EXPECT_EQ(reader.cached.size(), kListedFiles);
}

TEST(ReadPattern, LoadsNothingThatWasNotListed) {
  CachedReader reader(kRoomForAll);
  EXPECT_EQ(reader.misses_reading(in_order()), kListedFiles);
}

TEST(ReadPattern, FollowsTheLastOfManyListingsAfterAnEviction) {
  CachedReader reader(kRoomForAll);
  for (unsigned epoch = 0; epoch < 4; ++epoch) {
    reader.cached.clear();
    reader.list(shuffled_by(epoch));
    EXPECT_LT(reader.misses_reading(shuffled_by(epoch)), 20U) << epoch;
  }
}

TEST(ReadPattern, LoadsDroppedFilesAgainAtOnce) {
  CachedReader reader(kRoomForAll);
  reader.list(in_order());
  const size_t at_first = reader.misses_reading(in_order());
  reader.pattern.note_dropped(std::vector(reader.cached.begin(), reader.cached.end()));
  reader.cached.clear();
  EXPECT_LE(reader.misses_reading(in_order()), at_first);
}

}  // namespace
}  // namespace shardfs
