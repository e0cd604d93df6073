#include <gtest/gtest.h>

#include "harness/scratch.h"
#include "io/remote/cache/blocks_on_disk.h"
#include "io/remote/read_ahead.h"

namespace shardfs {
namespace {

TEST(BlockGrid, CoversEveryByteOnce) {
  for (const uint64_t around : {1, 4096, 8192, 65536, 65536 + 4096, 3 * 65536, 3 * 65536 + 4096}) {
    for (const uint64_t size : {around - 1, around, around + 1}) {
      const BlockGrid grid(size);
      uint64_t end = 0;
      for (uint64_t number = 0; number < grid.count(); ++number) {
        EXPECT_EQ(grid.start_of(number), end) << size;
        EXPECT_EQ(grid.number_at(end), number) << size;
        EXPECT_LE(grid.size_of(number) - 1, kRemoteBlockSize - 1) << size;
        end += grid.size_of(number);
        EXPECT_EQ(grid.number_at(end - 1), number) << size;
      }
      EXPECT_EQ(end, size);
    }
  }
}

TEST(ReadAhead, KeepsAheadOfARunWithinItsBoundAndOutOfHoles) {
  constexpr uint64_t kStep = 100'000;
  constexpr ReadAhead::Stretch kHole = {200 * kStep, 500 * kStep};
  ReadAhead ahead(2000 * kStep);
  ahead.note_unused({kHole.start, 300 * kStep});
  ahead.note_unused({250 * kStep, kHole.end});
  uint64_t fetched_to = 0;
  uint64_t read = 0;
  for (uint64_t at = 0; at < 700 * kStep; at = at + kStep == kHole.start ? kHole.end : at + kStep) {
    EXPECT_TRUE(at < 20 * kStep || fetched_to >= at + kStep) << at;
    read += kStep;
    for (const auto& [start, end] : ahead.note_read({at, at + kStep})) {
      EXPECT_GE(start, fetched_to);
      EXPECT_TRUE(end <= kHole.start || start >= kHole.end);
      fetched_to = end;
    }
  }
  EXPECT_LE(fetched_to, 700 * kStep + ReadAhead::kAllowance + read * 3 / 10);
}

TEST(ReadAhead, AddsLittleToRunsThatWereHinted) {
  constexpr uint64_t kStep = 100'000;
  constexpr uint64_t kRun = 32 * kStep;
  const auto added_to_run = [&](ReadAhead& ahead, uint64_t first) {
    uint64_t fetched_to = first + kRun;
    for (uint64_t at = first; at < first + kRun; at += kStep) {
      for (const auto& part : ahead.note_read({at, at + kStep}))
        fetched_to = std::max(fetched_to, part.end);
    }
    return fetched_to - (first + kRun);
  };
  ReadAhead ahead(100 * kRun);
  ahead.note_hint({0, kRun});
  EXPECT_LE(added_to_run(ahead, 0), kRun / 20);
  EXPECT_GT(added_to_run(ahead, 50 * kRun), kRun / 10);
}

TEST(ReadAhead, BringsAPassUpToSpeedInAFewRoundTrips) {
  constexpr uint64_t kSize = 37'000'000;
  constexpr uint64_t kStep = 128 << 10;
  ReadAhead ahead(kSize);
  int round_trips = 0;
  // All that was asked for arrives during each wait.
  for (uint64_t at = 0, arrived = 0, asked = 0; at < kSize; at += kStep) {
    const uint64_t end = std::min(at + kStep, kSize);
    if (end > arrived) {
      ++round_trips;
      arrived = std::max(asked, end);
    }
    for (const auto& part : ahead.note_read({at, end})) asked = part.end;
  }
  EXPECT_LE(round_trips, 10);
}

TEST(ReadAhead, KeepsItsLeadWhenTheKernelsReadsOvertakeEachOther) {
  constexpr uint64_t kStep = 1 << 20;
  ReadAhead ahead(uint64_t{1} << 30);
  uint64_t asked = 0;
  for (const uint64_t nth : {0, 1, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10}) {
    for (const auto& part : ahead.note_read({nth * kStep, (nth + 1) * kStep})) {
      EXPECT_GE(part.start, asked);
      asked = part.end;
    }
  }
  EXPECT_GE(asked, 18 * kStep);
}

TEST(ReadAhead, StopsLendingToRunsThatEndEarly) {
  constexpr uint64_t kRun = 2 << 20;
  constexpr uint64_t kRuns = 200;
  constexpr uint64_t kStep = 128 << 10;
  ReadAhead ahead(uint64_t{1} << 40);
  uint64_t wasted = 0;
  for (uint64_t run = 0; run < kRuns; ++run) {
    const uint64_t end = (run << 30) + kRun;
    uint64_t fetched_to = end;
    for (uint64_t at = end - kRun; at < end; at += kStep) {
      for (const auto& part : ahead.note_read({at, at + kStep}))
        fetched_to = std::max(fetched_to, part.end);
    }
    wasted += fetched_to - end;
  }
  EXPECT_LE(wasted, ReadAhead::kAllowance + kRuns * kRun * 3 / 10);
}

TEST(ReadAhead, LeavesScatteredReadsAlone) {
  ReadAhead ahead(uint64_t{1} << 40);
  for (uint64_t i = 0; i < 100; ++i) {
    const uint64_t at = (i * 37 % 100) << 24;
    EXPECT_TRUE(ahead.note_read({at, at + (4 << 20)}).empty());
  }
}

TEST(DiskCache, DropsWhatWasUsedLongestAgo) {
  const Scratch scratch;
  const BlockGrid grid(1 << 30);
  const std::vector<uint64_t> numbers = {5};
  const std::vector<BlockPtr> blocks = {
      std::make_shared<RemoteBlock>(RemoteBlock{5, std::string(kRemoteBlockSize, 'x'), false})};
  Access access;
  access.disk_cache_dir = scratch / "cache";
  access.disk_cache = 4 * kRemoteBlockSize;
  DiskCache cache(access);
  for (time_t age = ::time(nullptr) - 100; const std::string key : {"a", "b", "c"}) {
    store_blocks(cache, key, blocks);
    const std::array<timespec, 2> times = {{{age, 0}, {age, 0}}};
    ASSERT_EQ(::utimensat(AT_FDCWD, (cache.folder(DiskUse::kBlocks) + "/" + key + "-0").c_str(),
                          times.data(), 0),
              0);
    ++age;
  }
  ASSERT_EQ(load_blocks(cache, "a", grid, numbers).size(), 1U);
  store_blocks(cache, "d", blocks);
  EXPECT_TRUE(load_blocks(cache, "b", grid, numbers).empty());
  for (const char* key : {"a", "d"})
    EXPECT_EQ(load_blocks(cache, key, grid, numbers).size(), 1U) << key;
}

}  // namespace
}  // namespace shardfs
