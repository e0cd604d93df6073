// A fork against a model of it, and the parts of its format.

#include <filesystem>
#include <numeric>
#include <random>

#include "base/bytes.h"
#include "base/files/path.h"
#include "dataset/batch.h"
#include "dataset/schema.h"
#include "formats/fork/fork_set.h"
#include "formats/open_dataset.h"
#include "formats/stored/set_lock.h"
#include "harness/expect.h"
#include "harness/forks.h"
#include "harness/make_set.h"
#include "harness/scratch.h"
#include "harness/sets.h"

namespace shardfs {
namespace {

using ValuesByColumn = std::map<std::string, Value>;

struct ForkModel {
  std::vector<Column> columns;
  std::map<uint32_t, ValuesByColumn> samples;  // By name.

  bool operator==(const ForkModel&) const = default;
};

// Reads the set by its cursor, and holds a batch and the names against that.
ForkModel model_of(const Dataset& set) {
  ForkModel model{set.schema().columns, {}};
  std::vector<uint32_t> samples(set.size());
  std::iota(samples.begin(), samples.end(), 0);
  const auto cursor = set.cursor();
  for (const uint32_t sample : samples) {
    model.samples[set.name_of(sample)];
    if (set.find(set.name_of(sample)) != sample) ADD_FAILURE() << "sample " << sample;
  }
  Batch batch;
  for (size_t column = 0; column < model.columns.size(); ++column) {
    batch.read(set, samples, {&column, 1});
    for (const uint32_t sample : samples) {
      const auto value = batch.value(sample, 0);
      if (value) model.samples[set.name_of(sample)][model.columns[column].name] = copy_of(*value);
      if (value.has_value() != cursor->has(sample, column) ||
          (value && *value != cursor->value(sample, column)))
        ADD_FAILURE() << "sample " << sample << ", column " << column;
    }
  }
  return model;
}

class ForkTest : public testing::Test {
 protected:
  // The base has a gap in its names at every seventh.
  void make_base(int rows) {
    make_set(base, files_schema(), numbered_rows(0, rows, 10));
    Delta gaps;
    for (int name = 0; name < rows; name += 7) gaps.dropped.insert(name);
    open_store(base, WriteMode::kAppend)->commit({.delta = &gaps});
  }

  void set_value(uint32_t name, const char* column, Value value) {
    Delta delta;
    delta.values[name][column] = std::move(value);
    store->commit({.delta = &delta});
  }

  uint64_t file_bytes() const { return std::filesystem::file_size(path); }

  Scratch scratch;
  const std::string base = scratch / "base";
  const std::string path = scratch / "set.shardfs";
  std::unique_ptr<Store> store;
};

class RandomEditor {
 public:
  RandomEditor(int seed, ForkModel start, uint32_t names_given)
      : model(std::move(start)), next_name(names_given), random_(seed) {}

  uint32_t below(uint64_t count) { return random_() % count; }

  Delta edit() {
    Delta delta;
    if (below(4) == 0 && model.columns.size() > 1) drop_column(delta);
    if (below(3) == 0) add_column(delta);
    const uint32_t rarity = below(2) == 0 ? 9 : 400;
    const Column& streamed = model.columns[below(model.columns.size())];
    std::map<uint32_t, Value> whole;
    for (auto& [name, values] : model.samples) {
      if (Value value = value_of(streamed);
          below(rarity) < 3 && value_in(values, streamed) != value)
        whole[name] = values[streamed.name] = value;
      const Column& column = model.columns[below(model.columns.size())];
      if (below(rarity) == 0) {
        delta.values[name][column.name] = values[column.name] = value_of(column);
      } else if (below(rarity) == 0) {
        delta.values[name][column.name] = AbsentValue();
        values.erase(column.name);
      }
      if (below(2 * rarity) == 0) delta.dropped.insert(name);
    }
    delta.columns[streamed.name] = std::make_shared<MappedValues>(whole);
    for (const uint32_t name : delta.dropped) model.samples.erase(name);
    return delta;
  }

  SparseRows rows() {
    std::vector<SparseValues> added(below(3) == 0 ? below(300) : 0);
    for (SparseValues& row : added) {
      ValuesByColumn& values = model.samples[next_name++];
      for (const Column& column : model.columns) {
        row.emplace_back();
        if (below(4) > 0) row.back() = values[column.name] = value_of(column);
      }
    }
    return SparseRows(added);
  }

  ForkModel model;
  uint32_t next_name;

 private:
  static std::optional<Value> value_in(const ValuesByColumn& values, const Column& column) {
    return values.contains(column.name) ? std::optional(values.at(column.name)) : std::nullopt;
  }

  Value value_of(const Column& column) {
    if (column.is_array()) return std::string(4 * below(100), static_cast<char>(below(50)));
    if (column.is_integer()) return int64_t{below(3)};
    if (column.is_float()) return below(5) / 4.0;
    return std::string(below(500) == 0 ? 140'000 : below(3) * 200, 'a' + below(3));
  }

  void drop_column(Delta& delta) {
    const auto column = model.columns.begin() + below(model.columns.size());
    for (auto& [name, values] : model.samples) values.erase(column->name);
    delta.dropped_columns.push_back(column->name);
    model.columns.erase(column);
  }

  void add_column(Delta& delta) {
    const std::vector<Column> choice = {{"label", Type::kInt32},
                                        {"data", Type::kString},
                                        {"score", Type::kFloat32},
                                        {"vector", Type::kFloat32, {-1}}};
    AddedColumn added{choice[below(choice.size())]};
    if (Schema{model.columns}.find(added.column.name)) return;
    if (below(2) == 0) added.fill = value_of(added.column);
    for (auto& [name, values] : model.samples) {
      if (added.fill) values[added.column.name] = *added.fill;
    }
    model.columns.push_back(added.column);
    delta.added_columns.push_back(added);
  }

  std::mt19937 random_;
};

void expect_counts(const CommitResult& result, const ForkModel& before, const ForkModel& after,
                   const StoredSet& set) {
  const NameRuns touched = set.names_touched(set.last_commit() - 1, set.last_commit());
  uint64_t added = 0;
  uint64_t changed = 0;
  for (const auto& [name, values] : after.samples) {
    const bool is_new = !before.samples.contains(name);
    if (!is_new && before.samples.at(name) == values) continue;
    ++(is_new ? added : changed);
    ASSERT_NE(run_holding(touched, name), nullptr) << name;
  }
  EXPECT_EQ(result.added, added);
  EXPECT_EQ(result.dropped, before.samples.size() + added - after.samples.size());
  EXPECT_EQ(result.samples, after.samples.size());
  // A change of columns counts every sample.
  if (result.changed != after.samples.size() - added) {
    EXPECT_EQ(result.changed, changed);
  }
}

class ForkModelTest : public ForkTest, public testing::WithParamInterface<int> {};

TEST_P(ForkModelTest, FollowsEditsRevertsAndPrunes) {
  make_base(1400);
  const ForkModel original = model_of(*open_dataset({base}));
  store = make_fork(base, path);
  RandomEditor editor(GetParam(), original, 1400);
  std::map<uint64_t, ForkModel> kept = {{1, original}};
  const DatasetPtr early_reader = open_dataset({path});
  for (int round = 0; round < 14; ++round) {
    SCOPED_TRACE(round);
    const ForkModel before = editor.model;
    CommitResult result;
    if (editor.below(4) == 0) {
      const auto wanted = std::next(kept.begin(), editor.below(kept.size()));
      editor.model = wanted->second;
      result = store->commit({.restores = wanted->first});
    } else {
      const Delta delta = editor.edit();
      ASSERT_TRUE(model_of(*with_delta(store->set(), delta)) == editor.model);
      const SparseRows rows = editor.rows();
      const uint64_t bytes = file_bytes();
      const CommitResult dry = store->commit({.delta = &delta, .rows = &rows, .is_dry_run = true});
      EXPECT_EQ(file_bytes(), bytes);
      result = store->commit({.delta = &delta, .rows = &rows});
      EXPECT_EQ(
          std::tie(dry.added, dry.dropped, dry.changed, dry.samples, dry.commit),
          std::tie(result.added, result.dropped, result.changed, result.samples, result.commit));
    }
    ASSERT_TRUE(model_of(*open_dataset({path})) == editor.model);
    EXPECT_EQ(store->set()->names_given(), editor.next_name);
    if (!result.commit) continue;
    expect_counts(result, before, editor.model, *store->set());
    kept[*result.commit] = editor.model;
    if (editor.below(5) > 0) continue;
    const uint64_t keep = 1 + editor.below(4);
    const uint64_t bytes = file_bytes();
    const uint64_t promised = store->prune(keep, true).freed_bytes;
    EXPECT_EQ(store->prune(keep, false).freed_bytes, promised);
    EXPECT_EQ(bytes - std::min(bytes, file_bytes()), promised);
    while (kept.size() > keep) kept.erase(kept.begin());
  }
  ASSERT_EQ(store->set()->log().commits.size(), kept.size());
  for (const auto& [commit, model] : kept)
    EXPECT_TRUE(model_of(*store->set()->at_commit(commit)) == model) << commit;
  EXPECT_EQ(store->set()->check({}).problems, std::vector<std::string>());
  EXPECT_TRUE(model_of(*early_reader) == original);
  EXPECT_TRUE(model_of(*open_dataset({base})) == original);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ForkModelTest, testing::Range(0, 4));

TEST_F(ForkTest, DroppedSlotsAgreeWithAList) {
  constexpr uint32_t kBlock = NameSet::kBlockNames;
  constexpr uint32_t kSlots = 6 * kBlock + 1000;
  // Blocks that are whole, dense, untouched, sparse and gone, and a last one that is cut.
  NameSet dropped;
  std::mt19937 random(1);
  dropped.insert(0, kBlock + 70);
  for (uint32_t slot = kBlock; slot < 2 * kBlock; slot += 1 + random() % 3) dropped.insert(slot);
  for (uint32_t slot = 3 * kBlock; slot < 4 * kBlock; slot += 999) dropped.insert(slot);
  dropped.insert(4 * kBlock - 1, 5 * kBlock);
  dropped.insert(kSlots - 300, kSlots - 1);
  const File file = File::create(path);
  ForkAppender out(&file, nullptr);
  const RecordPlace root = DroppedSlots::with_more(nullptr, {}, dropped, out);
  out.commit(root);
  EXPECT_LT(file.size(), kForkRecordsStart + kBlock / 8 + 1000);

  const ForkFile stored(open_bytes(path, default_context()));
  const DroppedSlots slots(stored, root, kSlots);
  uint32_t kept = 0;
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    ASSERT_TRUE(slots.contains(slot) == dropped.contains(slot) && slots.kept_below(slot) == kept)
        << slot;
    if (dropped.contains(slot)) continue;
    const auto [first, length] = slots.kept_at(kept++);
    ASSERT_TRUE(first == slot && length > 0 && slots.kept_below(slot + length) == kept - 1 + length)
        << slot;
  }
  EXPECT_EQ(slots.kept_count(), kept);
}

TEST_F(ForkTest, ACommitCostsWhatItChanges) {
  make_base(20'000);
  store = make_fork(base, path);
  std::map<uint32_t, Value> scores;
  for (uint32_t sample = 0; sample < store->set()->size(); ++sample)
    scores[store->set()->name_of(sample)] = sample / 4.0;
  Delta column;
  column.added_columns = {{{"score", Type::kFloat32}}};
  column.columns["score"] = std::make_shared<MappedValues>(scores);
  uint64_t before = file_bytes();
  store->commit({.delta = &column});
  EXPECT_LT(file_bytes() - before, 2 * sizeof(float) * scores.size());
  before = file_bytes();
  set_value(9999, "score", -1.0);
  EXPECT_LT(file_bytes() - before, 10'000U);
  before = file_bytes();
  set_value(9999, "score", -1.0);
  EXPECT_EQ(file_bytes(), before);
}

TEST_F(ForkTest, PruneLeavesNoTraceOfWhatItForgets) {
  make_base(10);
  store = make_fork(base, path);
  const std::string large(100'000, 'L');
  set_value(1, "data", "a replaced secret");
  set_value(2, "data", "a dropped secret");
  set_value(3, "data", large);
  set_value(4, "data", "this stays");
  Delta delta;
  delta.values[1]["data"] = "harmless";
  delta.dropped = {2, 3};
  store->commit({.delta = &delta});
  EXPECT_GT(store->prune(1, false).freed_bytes, large.size());
  EXPECT_EQ(scratch.read("set.shardfs").find("secret"), std::string::npos);
  EXPECT_NE(scratch.read("set.shardfs").find("this stays"), std::string::npos);
  EXPECT_ERROR(store->set()->at_commit(2), "commit 2 was pruned");
  EXPECT_EQ(store->set()->history_bytes(), 0U);
}

TEST_F(ForkTest, KnowsWhatItsCommitsTookAway) {
  make_base(10);
  store = make_fork(base, path);
  EXPECT_EQ(store->set()->replacement_finder(), nullptr);
  set_value(1, "label", int64_t{5});
  set_value(1, "label", int64_t{6});
  Delta delta;
  delta.dropped = {2};
  store->commit({.delta = &delta});
  const StoredSetPtr set = store->set();
  const ReplacementFinder finder = set->replacement_finder();
  const Column& label = set->schema().columns[1];
  EXPECT_EQ(finder(1, label, int64_t{1}), 2U);
  EXPECT_EQ(finder(1, label, int64_t{5}), 3U);
  EXPECT_EQ(finder(1, label, int64_t{6}), std::nullopt);
  EXPECT_EQ(finder(3, label, int64_t{0}), std::nullopt);

  std::vector<std::string> former;
  set->visit_former_samples([&](uint32_t name, const FormerValue& value_of) {
    const auto file = value_of(0);
    former.push_back(fmt::format("{} {} {}", name, file ? std::get<std::string>(*file) : "-",
                                 std::get<int64_t>(value_of(1).value())));
  });
  // The last two are those that the base had dropped.
  EXPECT_EQ(former, (std::vector<std::string>{"2 00002.bin 2", "1 - 5", "1 - 1", "0 00000.bin 0",
                                              "7 00007.bin 1"}));
}

TEST_F(ForkTest, OnlyChangedSamplesGetANewTime) {
  make_base(10);
  store = make_fork(base, path);
  set_value(2, "label", int64_t{9});
  const StoredSetPtr set = store->set();
  EXPECT_EQ(nanoseconds(set->modified(0)), nanoseconds(open_dataset({base})->modified(0)));
  EXPECT_EQ(nanoseconds(set->modified(1)), nanoseconds(set->log().commits[1].time));
}

TEST_F(ForkTest, ARefusedCommitLeavesTheFileAsItWas) {
  make_base(10);
  store = make_fork(base, path);
  const std::string before = scratch.read("set.shardfs");
  Delta delta;
  delta.values[1]["data"] = std::string(3 << 20, 'x');
  delta.values[2]["label"] = "no number";
  EXPECT_ERROR(store->commit({.delta = &delta}), "sample 00000002, column label");
  EXPECT_ERROR(set_value(7, "label", int64_t{1}), "there is no sample 00000007");
  EXPECT_ERROR(set_value(1, "other", int64_t{1}), "no column 'other'");
  EXPECT_TRUE(scratch.read("set.shardfs") == before);
}

TEST_F(ForkTest, AWriterThatGivesUpLeavesTheCommitOfOneThatTookOver) {
  make_base(10);
  store = make_fork(base, path);
  const auto take_over = [&] {
    for (const auto& file : std::filesystem::directory_iterator(parent_of(path))) {
      if (SetLock::is_own_file(SetName::split(path), file.path().filename().string()))
        std::filesystem::remove(file);
    }
    store = open_store(path, WriteMode::kAppend);
    set_value(1, "data", std::string(3 << 20, 'k'));
  };
  for (const bool has_written : {false, true}) {
    const std::unique_ptr<Store> ousted = std::move(store);
    Delta delta;
    for (uint32_t name = 2; name < 6; ++name)
      delta.values[name]["data"] = std::string(1 << 20, 'x');
    Commit commit{.delta = &delta};
    if (has_written) {
      commit.after_reading = take_over;
    } else {
      commit.progress = [&](auto&&...) {
        if (!store) take_over();
      };
    }
    EXPECT_ERROR(ousted->commit(commit), "another");
    const ForkModel left = model_of(*open_dataset({path}));
    EXPECT_TRUE(left.samples.at(1).at("data") == Value(std::string(3 << 20, 'k')));
    EXPECT_FALSE(left.samples.at(2).at("data") == Value(std::string(1 << 20, 'x')));
    set_value(1, "data", "short");
  }
}

TEST_F(ForkTest, EveryChangedByteIsFoundOrHarmless) {
  make_base(10);
  store = make_fork(base, path, {.dropped = {3}});
  set_value(1, "data", std::string(300, 'x'));
  set_value(1, "data", "short");
  const ForkModel right = model_of(*store->set());
  const std::string sound = scratch.read("set.shardfs");
  for (size_t at = 0; at < sound.size(); at += at < kForkRecordsStart ? 4 : 13) {
    if (at < kForkRecordsStart && at % 512 > 32) continue;
    std::string bytes = sound;
    bytes[at] ^= 1;
    try {
      const DatasetPtr set = open_dataset({scratch.write("copy.shardfs", bytes)});
      if (set->check({}).problem_count > 0) continue;
      EXPECT_LT(at, kForkRecordsStart);
      EXPECT_TRUE(model_of(*set) == right) << at;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with(scratch / "copy.shardfs")) << at;
    }
  }
  EXPECT_ERROR(open_dataset({scratch.write("copy.shardfs", sound.substr(0, sound.size() - 1))}),
               "cut short");
  std::string later = sound;
  later[kForkMagic.size()] = 2;
  EXPECT_ERROR(open_dataset({scratch.write("copy.shardfs", later)}), "format version 2");
}

}  // namespace
}  // namespace shardfs
