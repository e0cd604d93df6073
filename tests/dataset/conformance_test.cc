// What every Dataset must do. A new format or source adds a line to kSubjects.

#include <gtest/gtest.h>
#include <zip.h>

#include <map>
#include <random>

#include "base/bytes.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/batch.h"
#include "dataset/delta.h"
#include "dataset/npy.h"
#include "dataset/pending/pending_edits.h"
#include "dataset/schema.h"
#include "dataset/wrappers/concat.h"
#include "dataset/wrappers/overlay.h"
#include "dataset/wrappers/with_columns.h"
#include "formats/as_bytes.h"
#include "formats/open_dataset.h"
#include "harness/converted.h"
#include "harness/expect.h"
#include "harness/forks.h"
#include "harness/make_set.h"
#include "harness/memory_dataset.h"
#include "harness/scratch.h"
#include "ingest/folder_set.h"
#include "ingest/tables/shards/table_format.h"
#include "ingest/zip/zip_format.h"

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

// Its names are 5, 7, 9 and so on.
DatasetPtr with_gaps_in_names(Schema schema, std::vector<Row> rows, std::set<Cell> absent = {}) {
  std::vector<uint32_t> names(rows.size());
  for (uint32_t sample = 0; sample < names.size(); ++sample) names[sample] = 5 + sample * 2;
  return in_memory(std::move(schema), std::move(rows), std::move(names), std::move(absent));
}

DatasetPtr concat_with_gaps(const Scratch& /*scratch*/) {
  constexpr uint32_t kCut = 100;
  std::set<Cell> first;
  std::set<Cell> second;
  for (const Cell cell : some_cells())
    cell.sample < kCut ? first.insert(cell) : second.insert({cell.sample - kCut, cell.column});
  return unite("/union",
               {with_gaps_in_names(every_type(), rows_of_every_type(0, kCut), first),
                with_gaps_in_names(every_type(), rows_of_every_type(kCut, kSamples), second)});
}

// The base has the column `data` as an array of integers.
DatasetPtr arrays_as_bytes(const Scratch& /*scratch*/) {
  Schema schema = every_type();
  schema.columns[5] = {"data", Type::kInt32, {-1}};
  std::vector<Row> rows = rows_of_every_type(0, kSamples);
  for (Row& row : rows) {
    std::string elements;
    for (const char byte : std::get<std::string>(row[5]))
      append_little(elements, int32_t{static_cast<uint8_t>(byte)});
    row[5] = elements;
  }
  return with_arrays_as_bytes(with_gaps_in_names(schema, rows, some_cells()), "data");
}

// The base lacks the column `id`, and starts with one too many.
DatasetPtr with_a_made_column(const Scratch& /*scratch*/) {
  struct Ids final : OwnValues {
    ValueView value(uint32_t sample, size_t /*column*/) override { return INT64_MAX - sample; }
  };
  Schema schema = every_type();
  schema.columns[1] = std::exchange(schema.columns[0], {"unwanted", Type::kBytes});
  std::vector<Row> rows = rows_of_every_type(0, kSamples);
  for (Row& row : rows) row[1] = std::exchange(row[0], "unwanted");
  return std::make_shared<WithColumns>(with_gaps_in_names(schema, rows), [](const Dataset&) {
    return WithColumns::Columns{
        every_type(), {1}, [](const Dataset&, Cursor&) { return std::make_unique<Ids>(); }};
  });
}

// The rows in JSON Lines, with bytes in percent-encoding. Every other absent value is a null.
std::string json_lines(uint32_t first, uint32_t end) {
  const std::set<Cell> absent = some_cells();
  std::string text;
  for (uint32_t sample = first; sample < end; ++sample) {
    Row row = row_of_every_type(sample);
    row[5] = percent_encode(std::get<std::string>(row[5]), "%");
    std::vector<std::string> members;
    for (uint32_t i = 0; i < row.size(); ++i) {
      const Column column = every_type().columns[i];
      std::string value = i == 6 ? fmt::format("[{}]", -int64_t{sample}) : i == 7 ? "[" : "";
      for (uint32_t x = 0; i == 7 && x <= sample % 4; ++x)
        value += fmt::format("[{},{}]{}", 2 * x, 2 * x + 1, x == sample % 4 ? ']' : ',');
      if (i < 6) append_json_value(value, column.type, view_of(row[i]));
      const bool is_absent = absent.contains({sample, i});
      if (!is_absent || sample % 2 == 0)
        members.push_back(fmt::format("\"{}\":{}", column.name, is_absent ? "null" : value));
    }
    text += "{" + join(members, ",") + "}\n";
  }
  return text;
}

// A table has no bytes and no narrow numbers, so those columns are made from its own.
DatasetPtr json_lines_shards(const Scratch& scratch) {
  struct Narrowed final : OwnValues {
    explicit Narrowed(Cursor& base_cursor) : base(base_cursor) {}
    bool has(uint32_t sample, size_t column) override { return base.has(sample, column); }
    ValueView value(uint32_t sample, size_t column) override {
      const ValueView wide = base.value(sample, column);
      if (column < 5) return wide;
      const auto stored = std::get<std::string_view>(wide);
      if (column == 5) return bytes = percent_decode(stored).value();
      const Type type = column == 6 ? Type::kInt32 : Type::kFloat32;
      bytes.clear();
      for (size_t i = 0; i < stored.size() / sizeof(int64_t); ++i)
        append_element(bytes, type, convert_number(element_at(Type::kInt64, stored, i), type));
      return bytes;
    }

    Cursor& base;
    std::string bytes;
  };
  OpenRequest request{{}, &default_context(), scratch / "set"};
  for (const uint32_t first : {0U, kSamples / 2}) {
    const std::string name = fmt::format("set-{}.jsonl", first);
    scratch.write(name, json_lines(first, first + kSamples / 2));
    request.shards.push_back(open_bytes(scratch / name, default_context()));
  }
  return std::make_shared<WithColumns>(kTableFormat.open(request), [](const Dataset&) {
    return WithColumns::Columns{every_type(), {0, 2, 5, 6, 7}, [](const Dataset&, Cursor& base) {
                                  return std::make_unique<Narrowed>(base);
                                }};
  });
}

// The base has samples too many, wrong values, and the last column in another type.
template <typename MakeBase>
DatasetPtr mended_by_a_delta(const MakeBase& make_base) {
  Schema schema = every_type();
  schema.columns[7].type = Type::kInt32;
  std::vector<Row> rows;
  for (uint32_t sample = 0; sample < kSamples; ++sample) {
    if (sample % 50 == 0) rows.push_back(row_of_every_type(1));
    rows.push_back(row_of_every_type(sample % 4 == 0 ? sample + 1 : sample));
  }
  const DatasetPtr base = make_base(schema, rows);
  const std::set<Cell> absent = some_cells();
  const auto owner = std::make_shared<std::pair<Delta, DatasetPtr>>();
  Delta& delta = owner->first;
  delta.dropped_columns = {"points"};
  delta.added_columns = {{every_type().columns[7]}};
  for (uint32_t sample = 0; sample < kSamples; ++sample) {
    if (sample % 50 == 0) delta.dropped.insert(base->name_of(sample + sample / 50));
    auto& values = delta.values[base->name_of(sample + sample / 50 + 1)];
    const Row right = row_of_every_type(sample);
    for (uint32_t column = 0; column < right.size(); ++column) {
      const std::string& name = schema.columns[column].name;
      if (absent.contains({sample, column})) {
        if (column != 7) values[name] = AbsentValue();
      } else if (column == 7) {
        values[name] = std::function<Value()>([value = right[column]] { return value; });
      } else if (sample % 4 == 0) {
        values[name] = right[column];
      }
    }
  }
  owner->second = with_delta(base, delta);
  return {owner, owner->second.get()};
}

// Its base is a fork of MindRecord, with gaps in its names. Each has samples too many and wrong
// values, and adds some of the samples.
DatasetPtr fork_of_a_fork(const Scratch& scratch) {
  const auto sparse_row = [absent = some_cells()](uint32_t sample) {
    SparseValues values;
    for (Value& value : row_of_every_type(sample)) {
      const bool is_absent = absent.contains({sample, static_cast<uint32_t>(values.size())});
      values.push_back(is_absent ? std::nullopt : std::optional(std::move(value)));
    }
    return values;
  };
  std::vector<Row> rows;
  std::array<Delta, 2> deltas;
  for (uint32_t sample = 0; sample < 400; ++sample) {
    if (sample % 30 == 0) {
      deltas[sample % 60 / 30].dropped.insert(rows.size());
      rows.push_back(row_of_every_type(1));
    }
    const SparseValues right = sparse_row(sample);
    for (size_t i = 0; i < right.size(); ++i) {
      if (right[i] && (sample % 4 > 0 || i == 0)) continue;
      deltas[sample % 8 / 4].values[rows.size()][every_type().columns[i].name] =
          right[i] ? NewValue(*right[i]) : AbsentValue();
    }
    rows.push_back(row_of_every_type(sample % 4 == 0 ? sample + 3 : sample));
  }
  std::string path = make_set(scratch / "set", every_type(), rows)->path();
  for (const uint32_t level : {0, 1}) {
    std::vector<SparseValues> more;
    for (uint32_t i = 0; i < 100; ++i) more.push_back(sparse_row(400 + 100 * level + i));
    const SparseRows added(more);
    const std::string base = std::exchange(path, scratch / fmt::format("{}.shardfs", level));
    make_fork(base, path)->commit({.delta = &deltas[level], .rows = &added});
  }
  return open_dataset({path});
}

DatasetPtr mended_by_pending_edits(const Scratch& /*scratch*/) {
  std::vector<Row> rows = rows_of_every_type(0, kSamples);
  const auto edits = std::make_shared<EditsBySample>();
  for (uint32_t sample = 0; sample < kSamples; sample += 7)
    (*edits)[sample].values[0].held = std::exchange(rows[sample][0], int64_t{-1});
  return edited_set(with_gaps_in_names(every_type(), rows), edits);
}

std::map<std::string, std::string> loose_files() {
  std::map<std::string, std::string> files;
  const Schema schema = every_type();
  const std::set<Cell> absent = some_cells();
  files["@schema.json"] = json_text(schema_to_json(schema));
  for (uint32_t sample = 0; sample < kSamples; ++sample) {
    const Row row = row_of_every_type(sample);
    for (uint32_t i = 0; i < row.size(); ++i) {
      if (absent.contains({sample, i})) continue;
      const Column& column = schema.columns[i];
      std::string bytes = column.is_blob() ? std::get<std::string>(row[i])
                                           : value_text(column.type, view_of(row[i])) + '\n';
      if (column.is_array()) bytes = encode_npy(column, bytes);
      files[fmt::format("@samples/{:03}/{}", sample, column.name)] = bytes;
    }
  }
  return files;
}

DatasetPtr as_loose_files(const Scratch& scratch) {
  for (const auto& [path, bytes] : loose_files()) scratch.write(path, bytes);
  return folder_format().open({{}, &default_context(), scratch.path()});
}

DatasetPtr as_zipped_files(const Scratch& scratch) {
  const std::string path = scratch / "set.zip";
  const auto files = loose_files();
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : files) {
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    EXPECT_GE(zip_file_add(archive, name.c_str(), source, 0), 0);
  }
  EXPECT_EQ(zip_close(archive), 0);
  return zip_format().open({{}, &default_context(), path, {open_bytes(path, default_context())}});
}

// MDS has no array that is fixed in some dimensions only, so the points are stored flat.
DatasetPtr as_mds(const Scratch& scratch) {
  constexpr uint32_t kRowsPerShard = 200;
  Json shards;
  for (uint32_t first = 0; first < kSamples; first += kRowsPerShard) {
    std::string offsets;
    std::string records;
    append_little(offsets, kRowsPerShard);
    const auto mark = [&] {
      append_little(offsets, static_cast<uint32_t>(4 * (kRowsPerShard + 2) + records.size()));
    };
    for (const Row& row : rows_of_every_type(first, first + kRowsPerShard)) {
      const auto text = [&](size_t column) { return std::get<std::string>(row[column]); };
      const std::string points =
          std::string{1 << 2, static_cast<char>(text(7).size() / 4)} + text(7);
      mark();
      for (const std::string& value : {text(4), text(5), points})
        append_little(records, static_cast<uint32_t>(value.size()));
      append_little(records, static_cast<int8_t>(std::get<int64_t>(row[0])));
      append_little(records, std::get<int64_t>(row[1]));
      append_little(records, static_cast<float>(std::get<double>(row[2])));
      append_little(records, std::get<double>(row[3]));
      records += text(4) + text(5) + text(6) + points;
    }
    mark();
    const std::string name = fmt::format("{}.mds", first);
    scratch.write(name, offsets + records);
    shards.push_back({{"format", "mds"},
                      {"version", 2},
                      {"samples", kRowsPerShard},
                      {"column_names", column_names(every_type())},
                      {"column_encodings",
                       {"int8", "int", "float32", "float64", "str", "bytes", "ndarray:int32:1",
                        "ndarray:float32"}},
                      {"column_sizes", {1, 8, 4, 8, nullptr, nullptr, 4, nullptr}},
                      {"raw_data",
                       {{"basename", name},
                        {"bytes", offsets.size() + records.size()},
                        {"hashes", Json::object()}}}});
  }
  return open_dataset(
      {scratch.write("index.json", json_text({{"version", 2}, {"shards", shards}}))});
}

struct Subject {
  const char* name;
  DatasetPtr (*make)(const Scratch&);  // Holds the first kSamples rows.
  bool lacks_some_cells = false;
  bool records_index = true;
  uint32_t dropped = 0;  // Samples that its shards hold besides.
  bool flattens_points = false;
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
    {"JsonLines", json_lines_shards, true},
    {"MDS", as_mds, false, false, 0, true},
    {"MemoryWithGaps",
     [](const Scratch&) {
       return with_gaps_in_names(every_type(), rows_of_every_type(0, kSamples), some_cells());
     },
     true},
    {"ForkOfAFork", fork_of_a_fork, true},
    {"ConcatWithGaps", concat_with_gaps, true},
    {"ArraysAsBytes", arrays_as_bytes, true},
    {"WithAMadeColumn", with_a_made_column},
    {"DeltaOverGaps",
     [](const Scratch&) {
       return mended_by_a_delta([](const Schema& schema, const std::vector<Row>& rows) {
         return with_gaps_in_names(schema, rows);
       });
     },
     true, true, kSamples / 50},
    {"DeltaOverMindRecord",
     [](const Scratch& scratch) {
       return mended_by_a_delta([&](const Schema& schema, const std::vector<Row>& rows) {
         make_set(scratch / "set", schema, rows);
         return open_dataset({scratch / "set"});
       });
     },
     true, true, kSamples / 50},
    {"DeltaOverParquet",
     [](const Scratch& scratch) {
       return mended_by_a_delta([&](const Schema& schema, const std::vector<Row>& rows) {
         return converted(MemoryDataset(schema, rows), scratch / "set", "parquet", 3);
       });
     },
     true, true, kSamples / 50},
    {"Folder", as_loose_files, true},
    {"Zip", as_zipped_files, true},
    {"PendingEdits", mended_by_pending_edits},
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
  if (GetParam().flattens_points) right.columns[7].shape = {-1};
  EXPECT_EQ(set_->schema(), right);
  EXPECT_EQ(set_->size(), kSamples);
  uint64_t samples = 0;
  for (const ShardFacts& shard : set_->shard_facts()) samples += shard.samples;
  EXPECT_EQ(samples, kSamples + GetParam().dropped);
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
      if (!cursor->has(sample, column)) continue;
      const auto right = std::get<std::string>(row_of_every_type(sample)[column]);
      ASSERT_EQ(cursor->plain_size(sample, column), right.size());
      const size_t offset = random() % (right.size() + 1);
      const size_t length = random() % (right.size() + 9);
      ASSERT_EQ(cursor->read_plain(sample, column, offset, length), right.substr(offset, length));
      ASSERT_EQ(cursor->read_plain(sample, column, right.size() + 1, UINT64_MAX), "");
      if (set_->schema().columns[column].is_integer()) continue;  // It may be packed.
      ASSERT_EQ(cursor->stored_size(sample, column), right.size());
      ASSERT_GT(cursor->sample_size(sample), right.size());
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

TEST_P(Conformance, ReadsBatchesInAnyOrderWithRepeats) {
  std::mt19937 random(1);
  Batch batch;
  for (const auto& columns :
       std::vector<std::vector<size_t>>{{7, 0, 5, 4, 1, 2, 3, 6, 0}, {4}, {}}) {
    for (const size_t count : {0, 3, 900}) {
      std::vector<uint32_t> samples(count);
      for (uint32_t& sample : samples) sample = random() % kSamples;
      batch.read(*set_, samples, columns);
      for (size_t row = 0; row < count; ++row) {
        const Row right = row_of_every_type(samples[row]);
        for (size_t nth = 0; nth < columns.size(); ++nth) {
          const auto value = batch.value(row, nth);
          ASSERT_EQ(!value, absent_.contains({samples[row], static_cast<uint32_t>(columns[nth])}));
          ASSERT_EQ(value ? copy_of(*value) : right[columns[nth]], right[columns[nth]]);
        }
      }
    }
  }
  EXPECT_ERROR(batch.read(*set_, std::array{kSamples}, std::array<size_t, 1>{}), "no sample 600");
}

TEST_P(Conformance, FindsEachSampleByItsNameAndNoOther) {
  uint32_t found = 0;
  for (uint32_t name = 0; name < set_->name_of(kSamples - 1) + 10; ++name) {
    const auto sample = set_->find(name);
    if (!sample) continue;
    ASSERT_EQ(*sample, found++);
    ASSERT_EQ(set_->name_of(*sample), name);
    ASSERT_EQ(set_->count_below(name), *sample);
    ASSERT_LT(name, set_->names_given());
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
