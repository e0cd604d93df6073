#pragma once

#include <algorithm>
#include <atomic>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/context/setting_texts.h"
#include "base/progress.h"
#include "dataset/features.h"
#include "dataset/value.h"
#include "shardfs/error.h"

namespace shardfs {

constexpr uint64_t kMaxSamples = 2'000'000'000;

// One column of one sample, both by position.
struct Cell {
  uint32_t sample = 0;
  uint32_t column = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 flags the 0 in the code that it generates.
  auto operator<=>(const Cell&) const = default;
};

// A valid value for each column, or none where it is absent.
using Cells = std::span<const std::optional<ValueView>>;

// What the source has in a cell's place, beyond what the cell shows.
struct Spelling {
  bool is_omitted = false;     // The row has not even a null there.
  uint32_t depth = 0;          // How many of the structs around it are not null.
  std::string_view json = {};  // The value as a row of JSON has it.
};

// What `info` says of a shard.
struct ShardFacts {
  std::string path;
  uint64_t samples = 0;
  uint64_t bytes = 0;
  uint64_t stored_bytes = 0;  // Without holes.
  timespec modified = {};
  std::vector<std::pair<const char*, Value>> details = {};  // The format's own.
  std::string damage = {};  // Of a salvaged shard: a line that names it and says what is lost.
  uint64_t version = 0;     // As ByteSource::Status has it.
};

// Files under what was named that are not in the set, all for one reason.
struct LeftFiles {
  static constexpr size_t kMostListed = 100;

  std::string reason;
  uint64_t count = 0;
  std::vector<std::string> paths = {};  // The first of them.
};

// The samples from this name up to that of the next run are from one of the sets that were given.
struct GivenRun {
  uint32_t first_name = 0;
  uint32_t set = 0;
  // Whether it is only the next shard of a series, as a shell's * names them one by one.
  bool continues = false;

  bool operator==(const GivenRun&) const = default;
};

// How a set's files were chosen, for `info`, and for opening the same set again.
struct Provenance {
  void leave(std::string path, std::string_view reason);

  // What was named, if the shards alone would not give the same columns. Otherwise it is empty.
  std::vector<std::string> named = {};
  SettingTexts settings = {};
  std::string config = {};  // Of a Hugging Face repository, and then all that it has.
  std::vector<std::string> configs = {};
  std::vector<LeftFiles> left = {};
  SourceFeatures features = {};
  // These two are empty unless several sets were given. The first says which of them each of
  // `named` is a part of. The second may look at their files again, and throws if it cannot tell.
  std::vector<uint32_t> named_sets = {};
  std::function<std::vector<GivenRun>()> given_runs = {};
};

// What Dataset::check() has found.
struct CheckResult {
  static constexpr size_t kMostListed = 100;

  void add(std::string problem);

  uint64_t problem_count = 0;
  std::vector<std::string> problems;  // The first of them.
  bool repair_would_help = false;
};

// Where each of several parts starts, when their samples are counted through from 0.
class PartStarts {
 public:
  void add(uint64_t count) { starts_.push_back(total() + count); }

  uint64_t total() const { return starts_.back(); }
  // One past the last part gives the total.
  uint64_t operator[](size_t part) const { return starts_[part]; }
  // There must be a part. A position past the end is taken to be in the last one.
  size_t part_of(uint64_t position) const {
    return std::upper_bound(starts_.begin(), starts_.end() - 1, position) - starts_.begin() - 1;
  }

 private:
  std::vector<uint64_t> starts_ = {0};
};

class Context;
class Cursor;
Context& default_context();

using ValueSink = std::function<void(uint64_t sample, const ValueView& value)>;
using DamageSink = std::function<void(const Error& error)>;

// Skip damaged values, which logs them, only where a missing one cannot make a result wrong.
enum class IfDamaged : uint8_t { kFail, kSkip };

// What Dataset::read_values() is asked for. A column's sink gets each value with its sample's tag.
struct WantedSample {
  uint32_t sample = 0;
  uint32_t tag = 0;
};
struct WantedColumn {
  size_t column = 0;
  ValueSink sink;
};

// What is known of a column without reading it, for the samples up to `end`.
struct ValueBounds {
  uint64_t end = 0;
  // No value but NaN is less than the first or greater than the second. Empty if it is not known.
  std::optional<std::pair<Value, Value>> range = {};
  // If it is set, it reads a short list that has every value. An empty list tells nothing.
  std::function<std::vector<std::string>()> read_texts = {};
};

// An immutable snapshot of a set, in any format. Thread-safe. A sample has a position, from 0 to
// size(), and a lasting name; names rise with positions. A damaged value throws alone.
//
// Make a new virtual method pure, so that the compiler makes Wrapper and Concat pass it on. Its
// default belongs in FormatSet.
class Dataset {
 public:
  explicit Dataset(Context& context = default_context()) : context_(context) {}
  virtual ~Dataset() = default;

  // The one that it was opened with.
  Context& context() const { return context_; }
  virtual std::string path() const = 0;
  // Whether a read may cost a round trip.
  virtual bool is_remote() const = 0;
  // The format's name and version.
  virtual std::string format() const = 0;
  virtual std::vector<ShardFacts> shard_facts() const = 0;
  const Provenance& provenance() const { return provenance_; }
  // For the resolver and wrappers, before any other thread has the set.
  void set_provenance(Provenance chosen) { provenance_ = std::move(chosen); }
  // What a user should know on opening it, a line each.
  virtual std::vector<std::string> warnings() const = 0;
  virtual const Schema& schema() const = 0;
  virtual uint64_t size() const = 0;
  // A set that is yet to be created has no columns.
  bool exists() const { return !schema().columns.empty(); }
  // No other snapshot in this process has the same.
  uint64_t serial() const { return serial_; }
  // Another snapshot, in any process, has the same only if it has the same values. Empty if there
  // is no telling, or if nothing made of the values may be written to a disk.
  virtual std::string fingerprint() const = 0;

  virtual uint32_t name_of(uint32_t sample) const = 0;
  virtual std::optional<uint32_t> find(uint32_t name) const = 0;
  // How many names the set has ever given, those of dropped samples included.
  virtual uint64_t names_given() const = 0;
  // The number of samples with a lower name.
  uint32_t count_below(uint32_t name) const;
  virtual timespec modified(uint64_t sample) const = 0;
  // The set as that commit left it. Throws if it is not kept.
  virtual std::shared_ptr<const Dataset> at_commit(uint64_t commit) const = 0;
  // What its earlier commits take on the disk.
  virtual uint64_t history_bytes() const = 0;

  // The sets, as their formats opened them, that it is made of. They live as long as it does.
  virtual std::vector<const Dataset*> origins() const = 0;
  // Reads every value, and names what is lost or damaged. A wrapper checks the values that it
  // shows, so this alone is not passed on.
  virtual CheckResult check(const Progress& progress) const;

  // Cheap. It must not outlive the dataset.
  virtual std::unique_ptr<Cursor> cursor() const = 0;
  // The bulk read, beneath scans and Batch. The samples are in order, and may repeat. Each column's
  // sink gets its values in that order, less the absent ones and those that go to `on_damage`.
  virtual void read_values(std::span<const WantedSample> samples,
                           std::span<const WantedColumn> columns,
                           const DamageSink& on_damage) const = 0;
  // Whether a cursor that jumps about decodes much more than it reads, so that a Batch is faster.
  virtual bool prefers_batches() const = 0;
  // Gives a single-valued column in order, less the absent values.
  void scan(size_t column, const ValueSink& sink, IfDamaged if_damaged = IfDamaged::kFail) const {
    scan_range(column, 0, size(), sink, if_damaged);
  }
  // The same for some of the samples. Returns how many damaged values it skipped.
  uint64_t scan_range(size_t column, uint64_t first, uint64_t end, const ValueSink& sink,
                      IfDamaged if_damaged = IfDamaged::kFail) const;
  // Of a number or string column, from this sample on.
  virtual ValueBounds bounds(uint32_t sample, size_t column) const = 0;
  // A hint that these sorted cells will be wanted. Call the result once they have been read.
  virtual std::function<void()> will_read(std::span<const Cell> cells) const = 0;

 protected:
  [[noreturn]] void refuse_commit(uint64_t commit) const;

 private:
  inline static std::atomic<uint64_t> next_serial = 0;

  Context& context_;
  Provenance provenance_;
  uint64_t serial_ = next_serial++;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

std::vector<std::string> shard_paths(const Dataset& set);
// About what a sample takes in the shards, and at least 1. It reads none.
uint64_t usual_sample_bytes(const Dataset& set);
// Throws ERANGE unless the set has a sample at this position.
void require_position(const Dataset& set, uint64_t sample);

// A set that a format reads from its files. By default its samples are named by position, it has no
// history, and it is read value by value.
class FormatSet : public Dataset {
 public:
  using Dataset::Dataset;

  std::vector<const Dataset*> origins() const final { return {this}; }
  bool is_remote() const override;
  std::vector<std::string> warnings() const override { return {}; }
  std::string fingerprint() const override { return ""; }
  uint32_t name_of(uint32_t sample) const override { return sample; }
  std::optional<uint32_t> find(uint32_t name) const override;
  uint64_t names_given() const override;
  DatasetPtr at_commit(uint64_t commit) const override { refuse_commit(commit); }
  uint64_t history_bytes() const override { return 0; }
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  bool prefers_batches() const override { return false; }
  ValueBounds bounds(uint32_t /*sample*/, size_t /*column*/) const override { return {size()}; }
  std::function<void()> will_read(std::span<const Cell> /*cells*/) const override {
    return [] {};
  }

 private:
  mutable std::atomic<uint64_t> usual_bytes_ = 0;  // Of a sample, once it has been worked out.
};

// Reads a dataset's values, on one thread, fastest going forward. A view that it returns is valid
// until it reads another sample or blob column. Only has() may be asked about an absent value.
class Cursor {
 public:
  Cursor(const Dataset& set, bool may_lack_values) : set_(set), may_lack_values_(may_lack_values) {}
  virtual ~Cursor() = default;

  const Dataset& set() const { return set_; }
  bool has(uint64_t sample, size_t column) {
    return !may_lack_values_ || is_present(sample, column);
  }
  virtual ValueView value(uint64_t sample, size_t column) = 0;
  // An element per column; those of blob columns and absent values mean nothing.
  virtual std::span<const ValueView> scalars(uint64_t sample);
  // A single-valued column's value: an array of shape [1] gives its element.
  ValueView single_value(uint64_t sample, size_t column);
  Row row(uint64_t sample);
  // Dataset::read_values(), one value at a time.
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage);
  // Reads all of a sample, with any checksum that value() passes over. Throws if it is damaged.
  virtual void verify(uint64_t sample);

  // The next five are about blob columns. What is stored for the value, and a part of that, which
  // is short at the end. It is the value itself unless that is a packed array.
  virtual uint64_t stored_size(uint64_t sample, size_t column) = 0;
  virtual std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                                      uint64_t length) = 0;
  // The same for the value itself, also where it is packed.
  virtual uint64_t plain_size(uint64_t sample, size_t column) {
    return stored_size(sample, column);
  }
  virtual std::string_view read_plain(uint64_t sample, size_t column, uint64_t offset,
                                      uint64_t length) {
    return read_bytes(sample, column, offset, length);
  }
  // The start of a value, for telling its type. It is not held against a checksum, so never serve
  // it.
  virtual std::string_view peek(uint64_t sample, size_t column, uint64_t length) {
    return read_bytes(sample, column, 0, length);
  }
  // About what all the sample's values take, without reading them.
  virtual uint64_t sample_size(uint64_t sample) = 0;
  // Only writers ask, and only where the column's source needs it. The value may be absent.
  virtual Spelling spelling(uint64_t /*sample*/, size_t /*column*/) { return {}; }

 private:
  virtual bool is_present(uint64_t /*sample*/, size_t /*column*/) { return true; }

  const Dataset& set_;
  bool may_lack_values_;
  std::vector<ValueView> read_scalars_;
};

}  // namespace shardfs
