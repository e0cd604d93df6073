#include "dataset/bulk/batch_reader.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/scope_exit.h"
#include "dataset/bulk/large_value.h"
#include "harness/expect.h"
#include "harness/scratch.h"

namespace shardfs {
namespace {

// Its values are formulas: a number, which every fifth sample lacks, and a text. It counts the
// pages that it would have to decode.
class PagedSet final : public FormatSet {
 public:
  static constexpr uint32_t kPageRows = 50;

  PagedSet(Context& context, uint64_t samples) : FormatSet(context), size_(samples) {}

  std::string text_of(uint32_t sample) const {
    std::string text = fmt::format("secret {}", sample);
    text.resize(sample >= first_huge ? 1 << 20 : 1000 + sample % 2000, 'x');
    return text;
  }

  std::string path() const override { return "/paged"; }
  std::string format() const override { return "Paged"; }
  std::vector<ShardFacts> shard_facts() const override { return {{path(), size_}}; }
  const Schema& schema() const override { return schema_; }
  uint64_t size() const override { return size_; }
  std::string fingerprint() const override { return is_encrypted ? "" : "plain"; }
  timespec modified(uint64_t /*sample*/) const override { return {}; }
  std::unique_ptr<Cursor> cursor() const override { throw std::logic_error("it has no cursor"); }
  bool prefers_batches() const override { return true; }

  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& /*on_damage*/) const override {
    for (uint32_t page = UINT32_MAX; const auto [sample, tag] : samples) {
      if (std::exchange(page, sample / kPageRows) != sample / kPageRows) ++decodes;
      if (sample == damaged_sample) damaged("sample {} is bad", sample);
      for (const auto& [column, sink] : columns) {
        if (column == 1) sink(tag, text_of(sample));
        if (column == 0 && sample % 5 != 0) sink(tag, int64_t{sample});
      }
    }
  }

  mutable std::atomic<uint64_t> decodes = 0;
  bool is_encrypted = false;
  uint32_t first_huge = UINT32_MAX;
  uint32_t damaged_sample = UINT32_MAX;

 private:
  uint64_t size_;
  Schema schema_ = {{{"number", Type::kInt64}, {"text", Type::kString}}, {}, {}};
};

// The set takes 20 MB, of which 2 fit in memory.
class Gathering : public testing::Test {
 protected:
  static constexpr uint32_t kSamples = 10'000;
  static constexpr uint64_t kPages = kSamples / PagedSet::kPageRows;

  Gathering() {
    context_.access().disk_cache_dir = scratch_.path();
    std::iota(samples_.begin(), samples_.end(), 0);
    std::ranges::shuffle(samples_, std::mt19937(1));
  }

  RowOrder order(Pace pace = Pace::kWholeSoonest, size_t step = 1) {
    return {samples_.size(), [this](uint64_t row) { return samples_[row]; }, {1, 0}, pace, step};
  }

  // Returns the most that one batch took.
  uint64_t expect_rows(BatchReader& reader, uint64_t end, size_t step = 1) {
    uint64_t row = reader.position();
    uint64_t largest = 0;
    for (Batch batch; reader.next(batch);) {
      largest = std::max(largest, batch.bytes());
      for (size_t i = 0; i < batch.rows(); ++i) {
        const uint32_t sample = samples_.at(row++);
        const auto number =
            sample % 5 != 0 ? std::optional<ValueView>(int64_t{sample}) : std::nullopt;
        if (batch.value(i, 0) == ValueView(set_.text_of(sample)) && batch.value(i, 1) == number)
          continue;
        ADD_FAILURE() << "row " << row - 1;
        return largest;
      }
      EXPECT_TRUE(row == end || batch.rows() % step == 0);
    }
    EXPECT_EQ(row, end);
    return largest;
  }

  // What the process has open in the disk cache.
  std::string spilled() const {
    std::string bytes;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code ignored;
      if (std::filesystem::read_symlink(entry, ignored).string().starts_with(scratch_.path()))
        bytes += File::open_regular(entry.path()).read_all(UINT64_MAX);
    }
    return bytes;
  }

  Scratch scratch_;
  Context context_{32 << 20};
  PagedSet set_{context_, kSamples};
  std::vector<uint32_t> samples_ = std::vector<uint32_t>(kSamples);
};

TEST_F(Gathering, RangesOfAnOrderShareOnePassThatSpillsAndLeavesNothing) {
  for (const bool is_encrypted : {false, true}) {
    set_.is_encrypted = is_encrypted;
    set_.decodes = 0;
    auto rows = std::make_shared<OrderedRows>(set_, order());
    parallel_for(4, 2, [&](size_t nth) {
      const size_t part = 3 - nth;
      BatchReader reader(rows, part * kSamples / 4, (part + 1) * kSamples / 4);
      expect_rows(reader, (part + 1) * kSamples / 4);
    });
    EXPECT_LT(set_.decodes, kPages * 5 / 4);
    EXPECT_GT(spilled().size(), 15'000'000U);
    EXPECT_EQ(spilled().find("secret") == std::string::npos, is_encrypted);
    rows.reset();
    EXPECT_TRUE(spilled().empty());
    EXPECT_TRUE(std::filesystem::is_empty(context_.disk().folder(DiskUse::kBlocks)));
  }
}

TEST_F(Gathering, StoredOrderSpillsNothing) {
  std::ranges::sort(samples_);
  BatchReader reader(set_, order(Pace::kWholeSoonest, 7));
  expect_rows(reader, kSamples, 7);
  EXPECT_LT(set_.decodes, kPages * 5 / 4);
  EXPECT_TRUE(spilled().empty());
}

TEST_F(Gathering, GrowingWindowsKeepTheStepAndTheRepeats) {
  std::mt19937 random(2);
  for (uint32_t& sample : samples_) sample = random() % kSamples;
  BatchReader reader(set_, order(Pace::kFirstSoon, 48));
  expect_rows(reader, kSamples, 48);
  EXPECT_LT(set_.decodes, 5 * kPages);
}

TEST_F(Gathering, ASmallDiskCacheCostsPassesAndIsNotOutgrown) {
  for (const uint64_t bound : {0, 8 << 20}) {
    context_.access().disk_cache = bound;
    BatchReader reader(set_, order());
    Batch batch;
    ASSERT_TRUE(reader.next(batch));
    EXPECT_LE(spilled().size(), bound * 5 / 4);
    expect_rows(reader, kSamples);
  }
}

TEST_F(Gathering, AFullDiskIsAnErrorThatNamesTheSetting) {
  set_io_hook([](const IoEvent& event) { return event.kind == IoKind::kWrite ? ENOSPC : 0; });
  const ScopeExit unhook([] { set_io_hook({}); });
  BatchReader reader(set_, order());
  Batch batch;
  EXPECT_ERROR(reader.next(batch), "No space left on device; rows wait there");
  EXPECT_ERROR(reader.next(batch), "disk_cache_dir");
}

TEST_F(Gathering, ACacheThatCannotBeWrittenOnlyCostsPasses) {
  write_new_file(scratch_.path() + "/file", "");
  context_.access().disk_cache_dir = scratch_.path() + "/file/below";
  samples_.resize(kSamples / 4);
  BatchReader reader(set_, order());
  expect_rows(reader, samples_.size());
}

TEST_F(Gathering, RowsThatAreSuddenlyLargeMakeNoLargeBatch) {
  set_.first_huge = kSamples - 40;
  std::ranges::sort(samples_);
  for (const bool is_reversed : {false, true}) {
    if (is_reversed) std::ranges::reverse(samples_);
    RowOrder misjudged = order();
    misjudged.row_bytes = 2000;
    BatchReader reader(set_, misjudged);
    EXPECT_LT(expect_rows(reader, kSamples), 10U << 20);
  }
}

TEST_F(Gathering, DamageThrows) {
  set_.damaged_sample = samples_[kSamples / 2];
  BatchReader reader(set_, order(Pace::kFirstSoon));
  EXPECT_ERROR(for (Batch batch; reader.next(batch);){}, "is bad");
  EXPECT_GT(reader.position(), 0U);
  EXPECT_LE(reader.position(), kSamples / 2);
}

TEST_F(Gathering, GoesOnAfterAnInterrupt) {
  BatchReader reader(set_, order());
  {
    const InterruptScope scope([] { return true; });
    Batch batch;
    EXPECT_THROW(while (reader.next(batch)){}, Interrupted);
  }
  expect_rows(reader, kSamples);
}

TEST_F(Gathering, TheFirstBatchOfABillionRowsCostsAFewPages) {
  constexpr uint64_t kBillion = 1'000'000'007;
  const PagedSet huge(context_, kBillion);
  const auto scattered = [](uint64_t row) { return row * 123'456'789 % kBillion; };
  {
    const auto rows = std::make_shared<OrderedRows>(huge, RowOrder{kBillion, scattered, {1}});
    BatchReader reader(rows, kBillion / 2, kBillion);
    Batch batch;
    ASSERT_TRUE(reader.next(batch));
    EXPECT_EQ(batch.value(0, 0), ValueView(huge.text_of(scattered(kBillion / 2))));
  }
  EXPECT_LT(huge.decodes, 5000U);
}

TEST_F(Gathering, LargeValuesThatPushEachOtherOutAreMadeTwiceAtMost) {
  set_.first_huge = 0;
  int made = 0;
  for (uint64_t offset = 0; offset < 40; offset += 4) {
    for (uint32_t sample = 0; sample < 8; ++sample) {
      const auto make = [&] { return ++made, set_.text_of(sample); };
      const LargeValue value(context_, std::to_string(sample), make, [] { return true; });
      std::string scratch;
      ASSERT_EQ(value.part(offset, 4, scratch), set_.text_of(sample).substr(offset, 4));
      ASSERT_EQ(value.part(value.size() - 1, 9, scratch), "x");
    }
  }
  EXPECT_LE(made, 16);
  EXPECT_FALSE(spilled().empty());
  EXPECT_EQ(spilled().find("secret"), std::string::npos);
}

}  // namespace
}  // namespace shardfs
