// What every Dataset must do. A new format or source adds a line to kSubjects.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/bytes.h"
#include "base/parallel.h"
#include "dataset/unite.h"
#include "formats/open_dataset.h"
#include "support/converted.h"
#include "support/expect.h"
#include "support/make_set.h"
#include "support/memory_dataset.h"
#include "support/scratch.h"

namespace shardfs {
namespace {

constexpr uint32_t kSamples = 600;

Schema every_type() {
  return {{{"label", Type::kInt32},
           {"id", Type::kInt64},
           {"score", Type::kFloat32},
           {"exact", Type::kFloat64},
           {"name", Type::kString},
           {"data", Type::kBytes},
           {"one", Type::kInt32, {1}},
           {"points", Type::kFloat32, {-1, 2}}},
          {"label", "name"}};
}

Row row_of_every_type(int64_t number) {
  std::string one;
  append_little(one, static_cast<int32_t>(-number));
  std::string points;
  for (int64_t i = 0; i < 2 * (number % 4 + 1); ++i) append_little(points, static_cast<float>(i));
  const std::string name = number % 7 == 0 ? "" : fmt::format("\"猫/{}", number);
  std::string data = number % 5 == 0 ? "" : std::to_string(number);
  data.resize(data.size() * 300, static_cast<char>(number));
  const auto real = static_cast<double>(number);
  return {number % 3, INT64_MAX - number, real / 4, real / 3, name, data, one, points};
}

std::vector<Row> rows_of_every_type(int64_t first, int64_t end) {
  std::vector<Row> rows;
  for (int64_t number = first; number < end; ++number) rows.push_back(row_of_every_type(number));
  return rows;
}

std::set<Cell> some_cells() {
  std::set<Cell> cells;
  for (uint32_t sample = 0; sample < kSamples; sample += 3) cells.insert({sample, sample % 8});
  return cells;
}

DatasetPtr with_gaps_as(std::string_view format, const Scratch& scratch) {
  const MemoryDataset source(every_type(), rows_of_every_type(0, kSamples), {}, some_cells());
  return converted(source, scratch / "set", format, 3);
}

// Its first part has narrower types, and one part has nothing.
DatasetPtr union_of_unlike_parts(const Scratch& /*scratch*/) {
  Schema narrow = every_type();
  narrow.columns[5].type = Type::kString;
  narrow.columns[6].shape = {};
  narrow.columns[7].shape = {1, 2};
  std::vector<Row> first = rows_of_every_type(0, 1);
  first[0][6] = int64_t{0};
  return unite("/union", {in_memory(narrow, first), in_memory({}, {}),
                          in_memory(every_type(), rows_of_every_type(1, kSamples))});
}

struct Subject {
  const char* name;
  DatasetPtr (*make)(const Scratch&);  // Holds the first kSamples rows.
  bool lacks_some_cells = false;
  bool records_index = true;
};

void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }

constexpr auto kSubjects = std::to_array<Subject>({
    {"MindRecord",
     [](const Scratch& scratch) {
       const WriterOptions small = {100 << 10, 32 << 10, 16 << 10};
       commit_rows(Writer::create(scratch / "set", every_type(), small), scratch / "set",
                   rows_of_every_type(0, kSamples));
       return open_dataset({scratch / "set"});
     }},
    {"MindRecordWithoutIndex",
     [](const Scratch& scratch) {
       make_set(scratch / "set", every_type(), rows_of_every_type(0, kSamples));
       remove_file(scratch / "set.db");
       return open_dataset({scratch / "set"});
     }},
    {"Union",
     [](const Scratch& scratch) {
       make_set(scratch / "a", every_type(), rows_of_every_type(0, 257));
       make_set(scratch / "b", every_type(), {});
       make_set(scratch / "c", every_type(), rows_of_every_type(257, kSamples));
       return open_dataset({scratch / "a", scratch / "b", scratch / "c"});
     }},
    {"UnionOfUnlikeParts", union_of_unlike_parts},
    {"WebDataset", [](const Scratch& scratch) { return with_gaps_as("webdataset", scratch); },
     true},
    {"TFRecord", [](const Scratch& scratch) { return with_gaps_as("tfrecord", scratch); }, true},
    {"Parquet", [](const Scratch& scratch) { return with_gaps_as("parquet", scratch); }, true},
    {"Arrow",
     [](const Scratch&) { return open_dataset({SHARDFS_TESTS_DIR "/dataset/every_type.arrow"}); },
     true, false},
    {"MemoryWithGaps",
     [](const Scratch&) {
       std::vector<uint32_t> names(kSamples);
       for (uint32_t sample = 0; sample < kSamples; ++sample) names[sample] = 5 + sample * 2;
       return in_memory(every_type(), rows_of_every_type(0, kSamples), names, some_cells());
     },
     true},
});

class Conformance : public testing::TestWithParam<Subject> {
 protected:
  void expect_sample(Cursor& cursor, uint32_t sample) const {
    const Row right = row_of_every_type(sample);
    for (uint32_t column = 0; column < right.size(); ++column) {
      ASSERT_EQ(cursor.has(sample, column), !absent_.contains({sample, column}));
      if (!cursor.has(sample, column)) continue;
      ASSERT_EQ(copy_of(cursor.value(sample, column)), right[column]) << sample << " " << column;
      if (set_->schema().columns[column].is_blob()) continue;
      ASSERT_EQ(copy_of(cursor.scalars(sample)[column]), right[column]);
    }
  }

  Scratch scratch_;
  DatasetPtr set_ = GetParam().make(scratch_);
  std::set<Cell> absent_ = GetParam().lacks_some_cells ? some_cells() : std::set<Cell>();
};

INSTANTIATE_TEST_SUITE_P(Datasets, Conformance, testing::ValuesIn(kSubjects),
                         testing::PrintToStringParamName());

TEST_P(Conformance, DescribesItself) {
  Schema right = every_type();
  if (!GetParam().records_index) right.index = {"label", "id"};
  EXPECT_EQ(set_->schema(), right);
  EXPECT_EQ(set_->size(), kSamples);
  uint64_t samples = 0;
  for (const ShardFacts& shard : set_->shard_facts()) samples += shard.samples;
  EXPECT_EQ(samples, kSamples);
  EXPECT_NE(set_->serial(), GetParam().make(Scratch())->serial());
}

TEST_P(Conformance, GivesEveryValueInAnyOrderOnAnyThread) {
  parallel_for(4, 4, [&](size_t seed) {
    std::vector<uint32_t> order(kSamples);
    std::iota(order.begin(), order.end(), 0);
    if (seed > 0) std::ranges::shuffle(order, std::mt19937(seed));
    const auto cursor = set_->cursor();
    for (const uint32_t sample : order) expect_sample(*cursor, sample);
  });
}

TEST_P(Conformance, ReadsPartsOfValuesAndKnowsTheirSizes) {
  const auto cursor = set_->cursor();
  std::mt19937 random(1);
  for (uint32_t sample = 0; sample < kSamples; ++sample) {
    for (const uint32_t column : {5, 6, 7}) {
      if (!cursor->has(sample, column) || cursor->is_packed(sample, column)) continue;
      const auto right = std::get<std::string>(row_of_every_type(sample)[column]);
      ASSERT_EQ(cursor->stored_size(sample, column), right.size());
      ASSERT_GT(cursor->sample_size(sample), right.size());
      const size_t offset = random() % (right.size() + 1);
      const size_t length = random() % (right.size() + 9);
      ASSERT_EQ(cursor->read_bytes(sample, column, offset, length), right.substr(offset, length));
      ASSERT_EQ(cursor->read_bytes(sample, column, right.size() + 1, UINT64_MAX), "");
    }
  }
}

TEST_P(Conformance, ScansThePresentValuesInOrder) {
  for (const uint32_t column : {0, 1, 2, 3, 4, 6}) {
    std::vector<std::pair<uint64_t, Value>> right;
    for (uint32_t sample = 0; sample < kSamples; ++sample) {
      if (absent_.contains({sample, column})) continue;
      right.emplace_back(sample,
                         column == 6 ? -int64_t{sample} : row_of_every_type(sample)[column]);
    }
    decltype(right) scanned;
    set_->scan(column, [&](uint64_t sample, const ValueView& value) {
      scanned.emplace_back(sample, copy_of(value));
    });
    EXPECT_EQ(scanned, right) << column;
  }
}

TEST_P(Conformance, FindsEachSampleByItsNameAndNoOther) {
  uint32_t found = 0;
  for (uint32_t name = 0; name < set_->name_of(kSamples - 1) + 10; ++name) {
    const auto sample = set_->find(name);
    if (!sample) continue;
    ASSERT_EQ(*sample, found++);
    ASSERT_EQ(set_->name_of(*sample), name);
  }
  EXPECT_EQ(found, kSamples);
}

TEST_P(Conformance, RefusesASamplePastTheEndAndGoesOn) {
  const auto cursor = set_->cursor();
  EXPECT_ERROR(cursor->value(kSamples, 0), "no sample 600");
  expect_sample(*cursor, kSamples - 1);
}

TEST_P(Conformance, AHintChangesNoValue) {
  std::vector<Cell> cells;
  for (uint32_t sample = 1; sample < kSamples; sample += 3) cells.push_back({sample, sample % 8});
  const auto on_read = set_->will_read(cells);
  for (const Cell cell : cells) expect_sample(*set_->cursor(), cell.sample);
  on_read();
  for (const Cell cell : cells) expect_sample(*set_->cursor(), cell.sample);
}

}  // namespace
}  // namespace shardfs
