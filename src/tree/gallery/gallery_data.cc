#include "tree/gallery/gallery_data.h"

#include <utility>

#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/history/lineage.h"
#include "dataset/history/marks.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "tree/directories/names.h"
#include "tree/edits/edited_tree.h"
#include "tree/layouts/view_parts.h"

namespace shardfs::gallery {
namespace {

// Counting reads a column of the whole set, however small the view is.
constexpr uint64_t kMostCountedUnasked = 200'000;
// The names of boxes lie in long texts, but only the view's own are read.
constexpr uint64_t kMostAnnotationsUnasked = 5'000;

// The column that names a sample's class.
std::optional<size_t> class_column(const Scope& scope) {
  auto label = scope.view->settings().roles.label;
  if (label && !scope.view->has_column(*label)) label.reset();
  // Another label than the default is the choice of a @label step.
  if (label && !equal_ignoring_case(scope.column(*label).name, kLabelColumn)) return label;
  const auto name = shown_column(scope, "class_name");
  return name && is_single_valued(scope.column(*name)) ? name : label;
}

// Arrays and long strings may lie among a set's large values.
bool is_cheap_to_count(const Scope& scope, size_t position) {
  const Column& column = scope.column(position);
  if (scope.set().is_remote() || scope.set().size() > kMostCountedUnasked) return false;
  if (scope.catalog().is_computed(position) || column.is_blob()) return false;
  return column.is_number() || column.name == "split" || position == class_column(scope);
}

Json column_data(const Scope& scope, size_t position) {
  const Column& column = scope.column(position);
  return {{"name", column.name},
          {"type", describe(column)},
          {"isField", is_single_valued(column)},
          {"isStored", !scope.catalog().is_computed(position)},
          {"isCheap", is_cheap_to_count(scope, position)}};
}

Json box_names_panel(const Scope& scope) {
  if (!box_names_column(scope)) return nullptr;
  return {{"isCheap", !scope.set().is_remote() && scope.set().size() <= kMostCountedUnasked &&
                          scope.view->selection()->size() <= kMostAnnotationsUnasked}};
}

// It is 0 for a set that has no commits.
uint64_t shown_commit(const Scope& scope) {
  const Lineage* stored = origin_lineage(scope.set());
  return scope.catalog().commit().value_or(stored != nullptr ? stored->last_commit() : 0);
}

std::string edit_command(const Scope& scope) {
  const std::string& fork = scope.snapshot->options.fork_command;
  return fork.empty() ? "shardfs edit " + shell_word(scope.set().path())
                      : fmt::format("{} && shardfs edit {}", fork, kAdvisedFork);
}

Json steps_of(const View& view) {
  Json steps = Json::array();
  if (view.is_root()) return steps;
  for (const std::string_view step : split(view.path(), '/')) steps.push_back(step);
  return steps;
}

}  // namespace

Json view_data(const Scope& scope) {
  Json columns = Json::array();
  for (const size_t column : scope.view->table_columns())
    columns.push_back(column_data(scope, column));
  Json on_pages = Json::array();
  for (const size_t column : page_columns(scope)) on_pages.push_back(scope.column(column).name);
  const auto name_of = [&](std::optional<size_t> column) {
    return column ? Json(scope.column(*column).name) : Json();
  };
  const Json steps = steps_of(*scope.view);
  const EditedTree* overlay = scope.overlay();
  const std::string path = scope.set().path();
  return {{"set", base_name(path)},
          {"markOrigin", mark_origin(scope.set(), shown_commit(scope))},
          {"editCommand", edit_command(scope)},
          {"setKey", hash_text(path)},
          {"version", hash_text(std::to_string(nanoseconds(scope.snapshot->modified)))},
          {"format", scope.set().exists() ? scope.set().format() : ""},
          {"steps", steps},
          {"takesSteps", steps.size() < kMaxSteps},
          {"isPast", scope.catalog().commit().has_value()},
          {"showsEdits", overlay != nullptr},
          {"editCount", overlay != nullptr ? overlay->edits().generation() : 0},
          {"samples", scope.view->selection()->size()},
          {"pageSize", kPageSize},
          {"columns", std::move(columns)},
          {"pageColumns", std::move(on_pages)},
          {"classColumn", name_of(class_column(scope))},
          {"masks", masks_data(scope)},
          {"boxNames", box_names_panel(scope)},
          {"keyColumn", name_of(key_column(scope))}};
}

std::vector<size_t> page_columns(const Scope& scope) {
  constexpr size_t kMostColumns = 40;
  constexpr size_t kMostLateFiles = 4;
  const auto classes = class_column(scope);
  std::vector<size_t> columns;
  size_t late_files = 0;
  for (const size_t column : scope.view->table_columns()) {
    if (columns.size() < kMostColumns || column == classes ||
        (scope.column(column).type == Type::kBytes && late_files++ < kMostLateFiles)) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::optional<size_t> key_column(const Scope& scope) {
  std::optional<size_t> key;
  for (const std::string_view step : split(scope.view->path(), '/')) {
    for (const std::string_view verb : {"@sort=", "@sort=-", "@repeated="}) {
      if (step.starts_with(verb)) key = scope.catalog().find_field(step.substr(verb.size()));
    }
  }
  return key;
}

Json text_data(std::string_view text, size_t limit) {
  if (text.size() <= limit) return {{"text", text}};
  const auto is_inside_character = [&] { return (static_cast<uint8_t>(text[limit]) >> 6) == 2; };
  for (int back = 0; back < 3 && is_inside_character(); ++back) --limit;
  return {{"text", text.substr(0, limit)}, {"cut", true}};
}

Json bar_data(std::string_view text, uint64_t count, Json step) {
  constexpr size_t kLongestText = 200;
  Json bar = text_data(text, kLongestText);
  bar["count"] = count;
  bar["step"] = std::move(step);
  return bar;
}

Json step_data(const std::string& step) {
  return step.size() <= kMaxNameLength ? Json(step) : Json();
}

Json step_to_value(const Column& column, const ValueView& value) {
  const std::string text = value_text(column.type, value);
  if (text.size() > kMaxNameLength) return nullptr;
  // Two dots would be a range, and browsers take a backslash for a slash.
  const bool has_two_dots = text.find("..") != std::string::npos;
  const std::string term = percent_encode(text, has_two_dots ? "%/\\,*." : "%/\\,*");
  return step_data(column.name + '=' + (term.empty() ? "%" : term));
}

}  // namespace shardfs::gallery
