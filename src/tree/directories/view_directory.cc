#include <array>

#include "base/files/path.h"
#include "base/log.h"
#include "dataset/schema.h"
#include "query/step.h"
#include "shardfs/error.h"
#include "tree/core/generated_file.h"
#include "tree/directories/directories.h"
#include "tree/directories/set_info.h"
#include "tree/layouts/as_directory.h"

namespace shardfs {
namespace {

FilePtr json_file(const Json& json) { return text_file(json_text(json, 2) + '\n'); }

Child schema_file(const Scope& scope) {
  return json_file(schema_to_json(with_columns(scope.set().schema(), scope.view->columns())));
}

Child info_file(const Scope& scope) {
  Json info = set_info(scope.set());
  if (!scope.view->is_root() || scope.overlay() != nullptr)
    info["samples"] = scope.as_edited().view->selection()->size();
  if (!scope.view->is_root()) {
    info["set_samples"] =
        Scope{scope.snapshot, scope.view->origin()}.as_edited().view->selection()->size();
    info["steps"] = scope.view->path();
  }
  return json_file(info);
}

Child samples_directory(const Scope& scope) {
  return member_listing(scope, {&View::selection, {Place::kSamples}});
}

DirectoryPtr open_column(const Scope& scope, size_t column) {
  if (!scope.view->has_column(column)) return nullptr;
  const std::string path = join_path(scope.view->path(), "columns/" + scope.column(column).name);
  return member_listing(scope, {&View::selection, {Place::kColumn, path}}, column);
}

Child columns_directory(const Scope& scope) {
  return column_listing(
      scope, [](const Scope&, size_t) { return true; }, open_column);
}

struct ViewEntry {
  std::string_view name;
  NodeKind kind;
  Child (*open)(const Scope&);
  bool (*is_present)(const Scope&) = nullptr;  // Null for always.

  bool is_in(const Scope& scope) const { return is_present == nullptr || is_present(scope); }
};

constexpr auto kEntries = std::to_array<ViewEntry>({
    {"README.txt", NodeKind::kFile, readme_file},
    {"schema.json", NodeKind::kFile, schema_file},
    {"info.json", NodeKind::kFile, info_file},
    {"samples", NodeKind::kDirectory, samples_directory},
    {"by", NodeKind::kDirectory, by_directory},
    {"bins", NodeKind::kDirectory, bins_directory},
    {"columns", NodeKind::kDirectory, columns_directory},
    {"folders", NodeKind::kDirectory, folders_directory},
    {"files", NodeKind::kDirectory, files_directory, has_files_directory},
    {"lists", NodeKind::kDirectory, lists_directory},
    {"tables", NodeKind::kDirectory, tables_directory},
    {"gallery", NodeKind::kDirectory, gallery_directory},
});

class ViewDirectory final : public Directory {
 public:
  using Directory::Directory;

  Child find(Cursor&, std::string_view name) const override {
    if (looks_like_step(name)) return take_step(name);
    // It is not listed, so that `find`, `du` and `cp -r` do not go through the set once more for
    // each layout.
    if (name == "as") return as_directory(scope());
    const auto* entry = std::ranges::find(kEntries, name, &ViewEntry::name);
    return entry != kEntries.end() && entry->is_in(scope()) ? entry->open(scope()) : Child();
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    for (uint64_t at = from; at < kEntries.size(); ++at) {
      const ViewEntry& entry = kEntries[at];
      if (entry.is_in(scope()) && !emit(entry.name, entry.kind, at + 1)) return;
    }
  }

 private:
  Child take_step(std::string_view step) const {
    try {
      auto next = view().then(step);
      if (&next->catalog() == &scope().catalog()) return view_directory({scope().snapshot, next});
      // A commit has no pending edits, not even the last. A reshaped set has those of this moment.
      if (next->parent() != nullptr && scope().overlay() != nullptr)
        next = scope().as_edited().view->then(step);
      return view_directory({std::make_shared<Snapshot>(next->set(), scope().snapshot), next});
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kRefused) throw;
      log_line(error.what());
      return {};
    }
  }
};

}  // namespace

DirectoryPtr view_directory(const Scope& scope) { return std::make_shared<ViewDirectory>(scope); }

}  // namespace shardfs
