// The rules by which columns that belong together change together.
#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "formats/stored/stored_set.h"
#include "ingest/classes/class_links.h"
#include "ingest/edits/changed_rows.h"
#include "ingest/folders/path_rules.h"
#include "ingest/stored_names.h"
#include "ingest/tar_members.h"

namespace shardfs {
namespace {

using FolderNames = std::vector<std::string_view>;

FolderNames::const_iterator folder_called(const FolderNames& folders, std::string_view name) {
  return std::ranges::find_if(folders, [&](std::string_view folder) {
    return !name.empty() && equal_ignoring_case(folder, name);
  });
}

// The last folder that is named like a split, in lower case; empty if there is none.
std::string split_among(const FolderNames& folders) {
  const auto found = std::find_if(folders.rbegin(), folders.rend(), is_split_name);
  return found == folders.rend() ? "" : lower_case(*found);
}

// As split_after_move(), but gives the empty string where that throws.
std::optional<std::string> split_implied(std::string_view from, std::string_view to,
                                         std::string_view own_split, std::string_view class_name) {
  FolderNames before = folders_of(from);
  FolderNames after = folders_of(to);
  // A class may be called train.
  if (!before.empty() && before.back() == class_name && class_name != own_split) {
    if (after.size() >= before.size()) after.pop_back();
    before.pop_back();
  }
  if (std::string named = split_among(after); !named.empty() && named != split_among(before))
    return named;
  const auto old = folder_called(before, own_split);
  if (old == before.end() || folder_called(after, own_split) != after.end()) return std::nullopt;
  // Any name will do for a split if only that folder has changed.
  const size_t depth = old - before.begin();
  if (after.size() != before.size()) return "";
  before[depth] = after[depth];
  return std::string(before == after ? after[depth] : "");
}

// Empty if no folder of the path is the old split.
std::optional<std::string> path_in_split(std::string_view path, std::string_view old_split,
                                         std::string_view new_split) {
  const FolderNames folders = folders_of(path);
  const auto old = folder_called(folders, old_split);
  if (old == folders.end()) return std::nullopt;
  const size_t start = old->data() - path.data();
  return std::string(path).replace(start, old->size() + (new_split.empty() ? 1 : 0), new_split);
}

class SplitCompleter {
 public:
  SplitCompleter(ChangedRows& rows, size_t split_column)
      : rows_(rows),
        split_(split_column),
        class_(find_string_column(rows.set().schema(), "class_name")) {
    for (size_t i = 0; i < rows.set().schema().columns.size(); ++i) {
      if (is_path_column(rows.described(i)) && rows.keeps_column(i)) paths_.push_back(i);
    }
  }

  void complete(uint32_t sample) {
    auto given = rows_.changed(sample, split_);
    for (const size_t column : paths_) {
      if (const auto path = rows_.changed(sample, column))
        follow_path(sample, column, std::get<std::string>(*path), given);
    }
    if (!given) return;
    const std::string old_split = text_before(sample, split_);
    const auto& new_split = std::get<std::string>(*given);
    if (equal_ignoring_case(old_split, new_split)) return;
    for (const size_t column : paths_) {
      const Value path = rows_.after(sample, column).value_or(std::string());
      const auto is_there = [&] {
        const FolderNames folders = folders_of(std::get<std::string>(path));
        return rows_.changed(sample, column) && folder_called(folders, new_split) != folders.end();
      };
      auto moved = path_in_split(std::get<std::string>(path), old_split, new_split);
      if (moved && !is_there()) rows_.give(sample, rows_.described(column).name, std::move(*moved));
    }
  }

 private:
  std::string text_before(uint32_t sample, std::optional<size_t> column) {
    const auto value = column ? rows_.before(sample, *column) : std::nullopt;
    return value ? std::get<std::string>(*value) : "";
  }

  void follow_path(uint32_t sample, size_t column, const std::string& path,
                   std::optional<Value>& given) {
    const auto implied = (given ? split_implied : split_after_move)(
        text_before(sample, column), path, text_before(sample, split_),
        text_before(sample, class_));
    if (!implied || implied->empty()) return;
    if (!given) return rows_.give(sample, "split", given.emplace(*implied));
    if (equal_ignoring_case(*implied, std::get<std::string>(*given))) return;
    refuse("{} would be in the split {}; set only one of {} and split, and the other follows",
           quote(path), quote(std::get<std::string>(*given)), rows_.described(column).name);
  }

  ChangedRows& rows_;
  const size_t split_;
  const std::optional<size_t> class_;
  std::vector<size_t> paths_;
};

// Makes `split` and the folder that names it in a sample's paths change together, whichever is set.
// Throws if both are set and disagree.
void complete_splits(ChangedRows& rows) {
  const auto column = find_string_column(rows.set().schema(), "split");
  if (!column || !rows.keeps_column(*column)) return;
  SplitCompleter completer(rows, *column);
  rows.for_each([&](uint32_t sample) { completer.complete(sample); });
}

void require_whole_sparse_rows(ChangedRows& rows) {
  const auto indexes = rows.find_column(kSparseIndexColumn);
  const auto values = rows.find_column(kSparseValueColumn);
  if (!indexes || !values || !rows.described(*indexes).is_array() ||
      !rows.described(*values).is_array()) {
    return;
  }
  rows.for_each([&, index = *indexes, value = *values](uint32_t sample) {
    if (!rows.given(sample, index) && !rows.given(sample, value)) return;
    const auto length = [&](size_t column) {
      return std::get<std::string>(rows.after(sample, column).value_or(std::string())).size() /
             element_size(rows.described(column).type);
    };
    if (length(index) == length(value)) return;
    refuse("{} would have {} elements and {} {}; set both together", kSparseIndexColumn,
           length(index), kSparseValueColumn, length(value));
  });
}

// Gives a sample the values that its changed members state.
void follow_members(ChangedRows& rows) {
  const Schema& schema = rows.set().schema();
  const StoredSet* stored = as_stored(rows.set());
  const bool may_lack = stored == nullptr || stored->has_absent_values();
  for (const auto member : {class_member(schema), member_column(schema, "json")}) {
    if (!member || !rows.keeps_column(*member)) continue;
    rows.for_each([&, column = *member](uint32_t sample) {
      const auto contents = rows.changed(sample, column);
      if (!contents) return;
      for (auto& [stated, value] :
           stated_values(schema, column, std::get<std::string>(*contents))) {
        const std::string& name = rows.described(stated).name;
        if (!rows.keeps_column(stated)) continue;
        if (const auto own = rows.changed(sample, stated); own && own != value)
          refuse("{} and {} disagree; set only one of them", name, rows.described(column).name);
        if (value || may_lack)
          rows.give(sample, name, value ? NewValue(std::move(*value)) : NewValue(AbsentValue()));
      }
    });
  }
}

// Writes the changed fields into the member `json`, unless that has changed itself.
void follow_fields(ChangedRows& rows) {
  const Schema& schema = rows.set().schema();
  const auto member = member_column(schema, "json");
  if (!member || !rows.keeps_column(*member)) return;
  rows.for_each([&, column = *member](uint32_t sample) {
    if (rows.changed(sample, column)) return;
    for (size_t field = 0; field < schema.columns.size(); ++field) {
      if (!is_json_field(schema.columns[field]) || !rows.keeps_column(field)) continue;
      const auto value = rows.changed(sample, field);
      if (!value) continue;
      const Value contents = rows.after(sample, column).value_or("{}");
      rows.give(sample, "json",
                Value(with_json_field(std::get<std::string>(contents), rows.set(), field, *value)));
    }
  });
}

// Writes a changed label into the member that states it.
void follow_labels(ChangedRows& rows) {
  const auto member = class_member(rows.set().schema());
  const auto label = rows.find_column("label");
  if (!member || !label || !rows.keeps_column(*member)) return;
  rows.for_each([&, column = *member, label_column = *label](uint32_t sample) {
    const auto number = rows.changed(sample, label_column);
    if (number && !rows.changed(sample, column))
      rows.give(sample, "cls", Value(value_text(Type::kInt64, view_of(*number))));
  });
}

}  // namespace

std::optional<std::string> split_after_move(std::string_view from, std::string_view to,
                                            std::string_view own_split,
                                            std::string_view class_name) {
  auto implied = split_implied(from, to, own_split, class_name);
  if (implied && implied->empty()) {
    refuse(
        "{} is in no split's folder, and the sample's split is {}; keep that folder, or set split",
        quote(to), quote(own_split));
  }
  return implied;
}

bool is_linked(const Schema& schema, const Column& column) {
  const std::string& name = column.name;
  if (((name == "label" || name == "cls") && class_member(schema)) ||
      (name.starts_with("json") && member_column(schema, "json")))
    return true;
  if (name == "label" || name == "class_name")
    return schema.find("label") && schema.find("class_name");
  if (name == "split" || is_path_column(column)) return schema.find("split").has_value();
  if (name == kSparseIndexColumn || name == kSparseValueColumn) return true;
  const bool goes_with_boxes = column.type == Type::kBytes || name.starts_with("box") ||
                               name == "annotations" || name == "width" || name == "height";
  return goes_with_boxes && schema.find("boxes");
}

std::vector<std::string> complete_changes(ChangedRows& rows) {
  require_whole_sparse_rows(rows);
  complete_boxes(rows);
  complete_splits(rows);
  follow_members(rows);
  follow_fields(rows);
  std::vector<std::string> notes = complete_classes(rows);
  follow_labels(rows);
  return notes;
}

}  // namespace shardfs
