#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "dataset/class_columns.h"
#include "dataset/dataset.h"
#include "dataset/delta.h"
#include "dataset/history/lineage.h"
#include "dataset/sample_names.h"
#include "dataset/value.h"
#include "formats/common/set_name.h"
#include "formats/stored/pages.h"

namespace shardfs {

// Whom the log is to name for this process's commits: $SHARDFS_AUTHOR, or else user@host.
std::string commit_author();

// Throws unless a log can keep the message.
void require_loggable(const std::string& message);

// What a commit is about to do, for its history.
struct CommitSummary {
  NameRuns edited = {};  // The old names that it touches. A time only says that they stay.
  uint64_t restored = 0;
  uint64_t dropped = 0;
  uint64_t changed = 0;
  uint64_t appended = 0;
  bool changes_schema = false;
  std::string message = {};
};

// The values that a commit takes from a sample, by column. A damaged one has no bytes.
using ReplacedValues = std::vector<std::pair<std::string, std::optional<std::string>>>;
using ReplacedSink = std::function<void(uint32_t name, const ReplacedValues&)>;

// A sample's value from before a commit. Empty if the sample still has it, or if it was damaged.
using FormerValue = std::function<std::optional<Value>(size_t column)>;
using FormerSampleVisitor = std::function<void(uint32_t name, const FormerValue&)>;
// Gives the last kept commit that took this value from the sample's column, if any did.
using ReplacementFinder =
    std::function<std::optional<uint64_t>(uint32_t name, const Column&, const Value&)>;
// Measures valid rows. Each thread needs its own copy.
using RowMeter = std::function<RecordSizes(const Row&)>;

// For a store that keeps each value as it is, and adds `overhead` to each row.
RowMeter plain_meter(const Schema& schema, RecordSizes overhead);

class StoredSet;
using StoredSetPtr = std::shared_ptr<const StoredSet>;

// A snapshot of a set that takes commits, or of a union of such sets. Besides the samples, it knows
// what a writer must know in order to add to them.
class StoredSet : public FormatSet, public Lineage {
 public:
  using FormatSet::FormatSet;

  virtual const SetName& name() const = 0;
  // A path that opens this very set, which must exist. Its bare name may also be another file's.
  virtual std::string spelling() const { return shard_facts()[0].path; }
  virtual size_t shard_count() const = 0;
  // Whether the shard is the first of one of a union's sets.
  virtual bool starts_member(size_t shard) const { return shard == 0; }
  // Where the names of each of those sets start, dropped ones included.
  virtual std::vector<uint32_t> first_names_of_members() const { return {0}; }
  // Says why the set takes no commit. Empty if it does.
  virtual std::string read_only_reason() const = 0;

  // Whether a commit may leave a sample without a value.
  virtual bool has_absent_values() const { return false; }
  // No new record may be larger than this. Empty for a set that is yet to be created.
  virtual std::optional<uint64_t> page_size() const = 0;
  // Measures rows as this set would store them. It keeps a reference to the schema.
  virtual RowMeter meter(const Schema& schema) const = 0;

  // The settings that the shards were made with, as JSON texts, without repeats among neighbours.
  // The text is empty for a shard that remembers none.
  virtual std::vector<std::string> remembered_settings() const = 0;
  // Counts a shard's samples by class, without a scan where it can. The set must have class names.
  virtual std::vector<ClassCount> classes_in(size_t shard, IfDamaged if_damaged) const = 0;
  // The samples that have one of these texts in a string column, found without a scan where it can.
  virtual std::vector<uint64_t> samples_holding(
      size_t column, const std::unordered_set<std::string_view>& texts) const;
  // The sets that a converter wrote beside this one as parts of one whole, by their files' names.
  virtual std::vector<std::pair<std::string, StoredSetPtr>> other_partitions() const { return {}; }

  // Whether samples may have had other names before the oldest commit that is kept, because the set
  // was edited and then lost its history. It stays so until that commit is pruned.
  virtual bool was_renumbered() const { return false; }
  // Whether the set knows anything of its past that a copy of its samples would not.
  virtual bool has_past() const = 0;
  // At least the names of all samples that the commits past `after`, up to `last`, added, dropped
  // or changed. Both must be kept. The runs' times mean nothing.
  virtual NameRuns names_touched(uint64_t after, uint64_t last) const;
  NameRuns names_changed_in(const Column& column, uint64_t after) const override;
  // Visits each sample that a kept commit dropped or changed, once for each such commit, and the
  // latest first. Throws if the history is damaged.
  virtual void visit_former_samples(const FormerSampleVisitor& visit) const = 0;
  // Null if no value was ever replaced. It is for one thread, and must not outlive the set.
  virtual ReplacementFinder replacement_finder() const = 0;

  // For a commit that is not among those from `oldest` to `last`.
  [[noreturn]] void refuse_unkept_commit(uint64_t commit, uint64_t oldest, uint64_t last) const;
};

// Null if the dataset is of a format that takes no commits, or is a wrapper.
inline const StoredSet* as_stored(const Dataset& set) {
  return dynamic_cast<const StoredSet*>(&set);
}

// Those of the set's origins that take commits.
inline std::vector<const StoredSet*> stored_origins(const Dataset& set) {
  std::vector<const StoredSet*> sets;
  for (const Dataset* origin : set.origins()) {
    if (const StoredSet* stored = as_stored(*origin)) sets.push_back(stored);
  }
  return sets;
}

}  // namespace shardfs
