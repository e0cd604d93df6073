#include "tree/gallery/gallery_data.h"

#include <utility>

#include "base/text.h"
#include "dataset/roles.h"
#include "tree/directories/names.h"

namespace shardfs::gallery {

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

std::optional<size_t> shown_column(const Scope& scope, std::string_view name) {
  const auto column = scope.set().schema().find(name);
  return column && scope.view->has_column(*column) ? column : std::nullopt;
}

std::optional<size_t> class_column(const Scope& scope) {
  auto label = scope.view->settings().roles.label;
  if (label && !scope.view->has_column(*label)) label.reset();
  // Another label than the default is the choice of a @label step.
  if (label && !equal_ignoring_case(scope.column(*label).name, kLabelColumn)) return label;
  const auto name = shown_column(scope, "class_name");
  return name && is_single_valued(scope.column(*name)) ? name : label;
}

std::optional<size_t> key_column(const Scope& scope) {
  std::optional<size_t> key;
  for (const std::string_view step : split(scope.view->path(), '/')) {
    for (const std::string_view verb : {"@sort=", "@sort=-", "@repeated="}) {
      if (step.starts_with(verb)) key = scope.catalog().find_column(step.substr(verb.size()));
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

Json step_to_value(const Column& column, const ValueView& value) {
  const std::string text = value_text(column.type, value);
  if (text.size() > kMaxNameLength) return nullptr;
  // Two dots would be a range, and browsers take a backslash for a slash.
  const bool has_two_dots = text.find("..") != std::string::npos;
  const std::string term = percent_encode(text, has_two_dots ? "%/\\,*." : "%/\\,*");
  const std::string step = column.name + '=' + (term.empty() ? "%" : term);
  return step.size() <= kMaxNameLength ? Json(step) : Json();
}

}  // namespace shardfs::gallery
