#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/context/context.h"
#include "dataset/history/lineage.h"
#include "query/fields/coded_column.h"

namespace shardfs {

// The file in the disk cache for the fields of one pass over a set, in its latest state. A cache
// that is missing, damaged, full or read-only is no error: the fields are then read from the set.
class KeptFields {
 public:
  // `current` is the set as it is now, of which `commit` may name an earlier state. It must outlive
  // this.
  KeptFields(const Dataset& current, std::optional<uint64_t> commit, std::vector<Column> fields);

  bool exists() const;
  // Throws only if they would not fit in memory.
  std::optional<std::vector<CodedColumn>> load() const;
  // Those that were kept of an earlier commit which the set still has, and that commit's number.
  std::optional<std::pair<uint64_t, std::vector<CodedColumn>>> load_earlier() const;
  // They replace those of the set's other states.
  void save(const std::vector<CodedColumn>& coded) const;

 private:
  // `is_wanted` gets the file's state and its commit's mark.
  using StateTest = std::function<bool(const std::string& state, const std::string& mark)>;
  std::optional<std::vector<CodedColumn>> load_if(const StateTest& is_wanted) const;

  const Lineage* history_;  // Null if the set has no commits, or an earlier one is meant.
  DiskCache& disk_;
  std::vector<Column> fields_;
  std::string label_;    // For errors.
  std::string folders_;  // Those that the set's shards are in, a line each.
  std::string key_;
  std::string state_;
  std::string name_;  // Empty if nothing may be kept.
};

// What another file among the fields must start with, for the next two to know whose it is.
std::string head_of_kept_file(const Dataset& set);
// Removes what the user's cache has of the fields of any set with a shard in this one's folders.
void forget_fields(const Dataset& set);
// The same for whatever set was at this path or URL, as files with that prefix or as a folder.
void forget_fields_at(const std::string& location, Context& context);

}  // namespace shardfs
