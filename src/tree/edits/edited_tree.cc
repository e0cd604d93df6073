#include "tree/edits/edited_tree.h"

#include "query/step.h"
#include "tree/core/node.h"
#include "tree/directories/names.h"
#include "tree/edits/edited_members.h"

namespace shardfs {
namespace {

constexpr uint64_t kMostViewStates = 256;

std::vector<ChangedSample> changed_samples(const EditsBySample& edits, const Schema& schema) {
  std::vector<ChangedSample> changes;
  for (const auto& [sample, edit] : edits) {
    const bool is_gone = edit.is_gone(schema);
    if (is_gone || !edit.values.empty()) changes.push_back({sample, is_gone});
  }
  return changes;
}

}  // namespace

const EditedValues::EditedValue* EditedValues::find(std::string_view name) const {
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

EditedValues::EditedValue& EditedValues::add(Type type, const ValueView& value) {
  std::string name = value_name(type, value);
  if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
  EditedValue& added = entries.emplace_back(EditedValue{std::move(name), copy_of(value), {}});
  by_name.emplace(added.name, &added);
  return added;
}

EditedTree::EditedTree(PendingEdits edits, std::optional<uint64_t> cache_size)
    : edits_(std::move(edits)),
      cache_size_(cache_size),
      live_(edited_set(edits_.set(), {std::shared_ptr<void>(), &edits_.samples()})),
      view_states_(kMostViewStates) {}

bool EditedTree::is_removed(Cell cell) const {
  const SampleEdit* edit = edits_.find(cell.sample);
  return edit != nullptr && (edit->is_dropped || edit->removed_files.contains(cell.column));
}

const std::set<uint32_t>& EditedTree::revised_samples() const {
  const std::lock_guard lock(mutex_);
  for (; revisions_seen_ < edits_.revisions().size(); ++revisions_seen_)
    revised_.insert(edits_.revisions()[revisions_seen_]);
  return revised_;
}

const EditedValues& EditedTree::values_of(const Catalog& catalog, size_t column) const {
  const std::lock_guard lock(mutex_);
  EditedValues& values = values_[column];
  if (values.revisions_seen == edits_.revisions().size()) return values;
  const auto cursor = live_->cursor();
  uint32_t sample = 0;
  const ValueTest note{column, [&](const ValueView& value) {
                         values.add(catalog.column(column).type, value).samples.insert(sample);
                         return true;
                       }};
  for (; values.revisions_seen < edits_.revisions().size(); ++values.revisions_seen) {
    sample = edits_.revisions()[values.revisions_seen];
    passes_test(catalog, note, *cursor, sample);
  }
  return values;
}

void EditedTree::add_value(const Catalog& catalog, size_t column, const ValueView& value) {
  values_[column].add(catalog.column(column).type, value);
}

std::shared_ptr<const View> EditedTree::frozen(const View& view) const {
  if (edits_.generation() == 0) return view.shared_from_this();
  const std::lock_guard lock(mutex_);
  if (frozen_generation_ != edits_.generation()) {
    if (frozen_catalog_) frozen_catalog_->clear();  // Its files rebuild the little that they need.
    frozen_edits_ = std::make_shared<EditsBySample>(edits_.samples());
    frozen_catalog_ =
        std::make_shared<Catalog>(edited_set(edits_.set(), frozen_edits_), cache_size_,
                                  std::shared_ptr<const Catalog>(view.origin(), &view.catalog()),
                                  changed_samples(*frozen_edits_, live_->schema()));
    frozen_generation_ = edits_.generation();
  }
  return edited_view(view, frozen_catalog_, frozen_edits_);
}

// Starting where an entry was last time spares each lookup a walk over all that were removed.
bool EditedTree::shows(Cursor& cursor, const Directory& directory) const {
  const std::string path = directory.place().path;
  if (is_kept(path)) return true;
  std::unique_lock lock(mutex_);
  const auto known = first_entries_.find(path);
  const uint64_t start = known == first_entries_.end() ? 0 : known->second;
  lock.unlock();
  std::optional<uint64_t> first;
  const Emit stop = [&](std::string_view, const Listed&, uint64_t next) {
    first = next - 1;
    return false;
  };
  directory.list(cursor, start, stop);
  if (!first && start > 0) directory.list(cursor, 0, stop);
  if (!first) return false;
  lock.lock();
  if (first_entries_.size() > edits_.samples().size()) first_entries_.clear();
  first_entries_[path] = *first;
  return true;
}

void EditedTree::keep(const std::string& path, bool is_kept) {
  if (is_kept ? kept_.insert(path).second : kept_.erase(path) > 0) ++directory_changes_;
}

}  // namespace shardfs
