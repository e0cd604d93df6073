#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "base/cache.h"
#include "dataset/pending/pending_edits.h"
#include "query/view.h"

namespace shardfs {

class Directory;

// The values that one field has among the samples with pending values, and those of mkdir.
struct EditedValues {
  struct EditedValue {
    std::string name;
    Value value;
    std::set<uint32_t> samples;  // That have had it.
  };

  const EditedValue* find(std::string_view name) const;
  EditedValue& add(Type type, const ValueView& value);

  std::deque<EditedValue> entries;  // In order of first appearance.
  std::map<std::string_view, EditedValue*> by_name;
  size_t revisions_seen = 0;
};

// Pending edits, laid over the tree of the snapshot that they were made on. That tree stays as it
// was built, so names and offsets in listings hold still, and an edit costs no work for the other
// samples. Any number of threads may use its const methods, while none uses the others.
class EditedTree {
 public:
  EditedTree(PendingEdits edits, std::optional<uint64_t> cache_size);

  PendingEdits& edits() { return edits_; }
  const PendingEdits& edits() const { return edits_; }
  // With the pending values. It changes as they do.
  const Dataset& set() const { return *live_; }
  // Rises with each change to the tree.
  uint64_t generation() const { return edits_.generation() + directory_changes_; }

  // The rest of a sample can be there without one of its files.
  bool is_removed(Cell cell) const;
  // All samples that have, or had, a pending value.
  const std::set<uint32_t>& revised_samples() const;
  const EditedValues& values_of(const Catalog& catalog, size_t column) const;
  void add_value(const Catalog& catalog, size_t column, const ValueView& value);
  // A view that stays as this one is now, for files that are rendered from it.
  std::shared_ptr<const View> frozen(const View& view) const;

  // Directories that come from the data are there while they hold something, or are kept: one that
  // is being emptied must last until its rmdir. They go by Place::path.
  bool shows(Cursor& cursor, const Directory& directory) const;
  bool is_kept(const std::string& path) const { return kept_.contains(path); }
  void keep(const std::string& path, bool is_kept = true);

  // What a view works out about the edits, and brings up to date by itself.
  template <typename T>
  std::shared_ptr<T> state_of(const View& view) const {
    return view_states_.get<T>(view.path(), [] { return Cache::Item{std::make_shared<T>(), 1}; });
  }

 private:
  PendingEdits edits_;
  std::optional<uint64_t> cache_size_;
  DatasetPtr live_;
  std::set<std::string> kept_;
  uint64_t directory_changes_ = 0;
  mutable Cache view_states_;

  // These catch up with the edits when they are first wanted after one.
  mutable std::mutex mutex_;
  mutable std::set<uint32_t> revised_;
  mutable size_t revisions_seen_ = 0;
  mutable std::map<size_t, EditedValues> values_;
  mutable std::map<std::string, uint64_t> first_entries_;  // Where shows() last found one.
  mutable std::shared_ptr<const EditsBySample> frozen_edits_;
  mutable std::shared_ptr<const Catalog> frozen_catalog_;
  mutable uint64_t frozen_generation_ = 0;
};

}  // namespace shardfs
