#include "ingest/edits/row_values.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/edits/changed_rows.h"
#include "store/indexed_floats.h"

namespace shardfs {

std::optional<FieldTarget> target_of(const Schema& schema, std::string_view heading) {
  if (const auto column = find_ignoring_case(schema, heading)) return FieldTarget{*column};
  if (const auto column = column_of_text_field(schema, heading))
    return FieldTarget{.column = *column, .is_text_field = true};
  const size_t mark = heading.rfind('_');
  if (mark == std::string_view::npos) return std::nullopt;
  const auto column = find_ignoring_case(schema, heading.substr(0, mark));
  const auto element = parse_integer<uint64_t>(heading.substr(mark + 1));
  if (!column || !element) return std::nullopt;
  const Column& array = schema.columns[*column];
  if (!array.is_array() || !has_fixed_shape(array) || *element >= fixed_elements(array))
    return std::nullopt;
  return FieldTarget{*column, element};
}

RowValues::RowValues(const KeyedTable& table, NameGuard& names, const Schema& schema, Blanks blanks,
                     bool has_absent_values)
    : table_(table),
      names_(names),
      cursor_(names.set().cursor()),
      schema_(schema),
      blanks_(blanks),
      has_absent_values_(has_absent_values) {
  const Schema& stored = names.set().schema();
  std::map<std::pair<size_t, std::optional<uint64_t>>, std::string_view> taken;
  for (const KeyedTable::Heading& heading : table.headings()) {
    std::optional<FieldTarget>& target = targets_.emplace_back();
    if (!heading.is_used) continue;
    target = target_of(schema, heading.name);
    if (!target) {
      const std::vector<std::string> known = column_names(schema);
      refuse("no column {} ({}); --add-columns adds it, and --ignore passes over it",
             quote(heading.name),
             suggestion(heading.name, known, fmt::format("there are {:.200}", join(known, ", "))));
    }
    const Column& column = schema.columns[target->column];
    const auto namesake = stored.find(column.name);
    if (namesake && stored.columns[*namesake] == column) target->stored = namesake;
    const auto is_its_text = [&](const KeyedTable::Heading& each) {
      return each.is_used && column_of_text_field(schema, each.name) == target->column;
    };
    target->has_only_paths = column.type == Type::kBytes && !target->is_text_field &&
                             std::ranges::any_of(table.headings(), is_its_text);
    if (target->has_only_paths) continue;
    const auto [other, is_new] = taken.try_emplace({target->column, target->element}, heading.name);
    if (!is_new) refuse("{} and {} are the same column", other->second, heading.name);
  }
  for (const auto& [place, heading] : taken) {
    const auto whole = taken.find({place.first, std::nullopt});
    if (place.second && whole != taken.end())
      refuse("{} is a part of {}; --ignore one of them", heading, whole->second);
  }
}

std::set<size_t> RowValues::columns() const {
  std::set<size_t> all;
  for (const auto& target : targets_) {
    if (target) all.insert(target->column);
  }
  return all;
}

void RowValues::read(uint32_t sample, std::span<const InputCell> cells, const Sink& sink) {
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::optional<FieldTarget>& target = targets_[i];
    if (!target) continue;
    try {
      if (cells[i].field != nullptr) take_field(sample, *target, *cells[i].field, sink);
      if (const auto& value = cells[i].value)
        take_value(sample, *target, table_.headings()[i].typed.value(), *value, sink);
    } catch (const Error& error) {
      reword(error, "{}: {}", schema_.columns[target->column].name, error.what());
    }
  }
  for (const auto& [column, elements] : arrays_) sink(column, elements);
  arrays_.clear();
}

void RowValues::take_value(uint32_t sample, const FieldTarget& target, const Column& from,
                           const ValueView& value, const Sink& sink) {
  const Column& column = schema_.columns[target.column];
  if (target.element) {
    take_element(sample, target, converted_value(from, value, {"", column.type, {1}}));
  } else if (column.type == Type::kBytes && from.type == Type::kString) {
    take_text(sample, target, std::get<std::string_view>(value), sink);
  } else if (from.type == column.type && from.shape == column.shape) {
    give(sample, target, value, sink);
  } else {
    give(sample, target, view_of(converted_value(from, value, column)), sink);
  }
}

void RowValues::take_field(uint32_t sample, const FieldTarget& target, const TableField& field,
                           const Sink& sink) {
  const Column& column = schema_.columns[target.column];
  const bool may_be_absent = has_absent_values_ && !target.element;
  const bool is_blank = (field.text.empty() && field.kind == FieldKind::kUntyped) ||
                        (may_be_absent && column.is_number() && lacks_number(field));
  // That is how a table shows the text of a file that holds none.
  if (is_blank && target.is_text_field && !holds_text(sample, target)) return;
  if (is_blank && target.has_only_paths) return;
  if (is_blank && !takes_blank(sample, target)) return;
  // A label without its class, or a box without its count, would be half a change.
  if (is_blank && may_be_absent && !is_linked(schema_, column))
    return target.stored ? sink(target.column, std::nullopt) : void();
  if (target.element) return take_element(sample, target, to_value({"", column.type, {1}}, field));
  // A table for review that has lost its column `sample` still has its guards.
  const std::string_view text = without_guard(field.text);
  if (field.kind == FieldKind::kUntyped && text != field.text && is_stored(sample, target, text))
    return;
  if (column.type == Type::kBytes) return take_text(sample, target, field.text, sink);
  give(sample, target, view_of(to_value(column, field)), sink);
}

void RowValues::take_element(uint32_t sample, const FieldTarget& target, const Value& number) {
  if (!arrays_.contains(target.column)) {
    if (!target.stored || !cursor_->has(sample, *target.stored))
      refuse("the sample has no array yet, so give it whole, as a JSON list");
    arrays_[target.column] = std::get<std::string_view>(cursor_->value(sample, *target.stored));
  }
  const auto& bytes = std::get<std::string>(number);
  arrays_[target.column].replace(target.element.value() * bytes.size(), bytes.size(), bytes);
}

void RowValues::give(uint32_t sample, const FieldTarget& target, const ValueView& value,
                     const Sink& sink) {
  const Column& column = schema_.columns[target.column];
  if (column.type == Type::kString && !is_utf8(std::get<std::string_view>(value)))
    validate_value(column, copy_of(value));
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && !std::isfinite(*real) && !is_stored(sample, target, value))
    require_fit_for_index(schema_, column, *real);
  sink(target.column, value);
}

// A sheet in which only the corrections are filled in must not erase the other samples' values.
bool RowValues::takes_blank(uint32_t sample, const FieldTarget& target) {
  if (blanks_ == Blanks::kKeep) return false;
  if (!target.stored) return true;
  // That is how a table shows a value that the sample lacks.
  if (!cursor_->has(sample, *target.stored)) return false;
  if (blanks_ == Blanks::kClear) return true;
  ValueView stored = cursor_->value(sample, *target.stored);
  const Column& column = schema_.columns[target.column];
  if (target.element || (column.is_array() && is_single_valued(column))) {
    stored =
        element_at(column.type, std::get<std::string_view>(stored), target.element.value_or(0));
  }
  const auto* number = std::get_if<double>(&stored);
  if (number != nullptr ? std::isnan(*number) : stored == ValueView(std::string_view()))
    return false;
  refuse(
      "the cell is blank, and sample {} has a value; --blanks keep leaves such values alone, and "
      "--blanks clear erases them",
      sample_name(cursor_->set(), sample));
}

bool RowValues::is_stored(uint32_t sample, const FieldTarget& target, const ValueView& value) {
  return target.stored && cursor_->has(sample, *target.stored) &&
         same_value(copy_of(cursor_->value(sample, *target.stored)), copy_of(value));
}

void RowValues::take_text(uint32_t sample, const FieldTarget& target, std::string_view text,
                          const Sink& sink) {
  const Column& column = schema_.columns[target.column];
  const bool is_path = !target.is_text_field && text.find('\n') == std::string_view::npos &&
                       parent_of(text).ends_with("columns/" + column.name);
  if (is_path || target.has_only_paths) return require_own_path(sample, column, text);
  if (!holds_text(sample, target)) {
    refuse(
        "a table can update a bytes column only where it holds text; write other files in a mount "
        "with -o edit");
  }
  validate_value({column.name, Type::kString}, std::string(text));
  sink(target.column, text);
}

// For a sample that has no such file, the column's first tells.
bool RowValues::holds_text(uint32_t sample, const FieldTarget& target) {
  if (!target.stored) return target.is_text_field;
  const size_t column = *target.stored;
  const auto is_text = [&](uint32_t at) {
    return is_utf8(std::get<std::string_view>(cursor_->value(at, column)));
  };
  if (cursor_->has(sample, column)) return is_text(sample);
  const auto [known, is_new] = starts_with_text_.try_emplace(column, true);
  for (uint32_t at = 0; is_new && at < cursor_->set().size(); ++at) {
    if (cursor_->has(at, column)) return known->second = is_text(at);
  }
  return known->second;
}

// A table that came out of a mount has the paths of the bytes.
void RowValues::require_own_path(uint32_t sample, const Column& column, std::string_view path) {
  const std::string_view file = base_name(path);
  if (!parent_of(path).ends_with("columns/" + column.name) ||
      file.substr(0, file.find('.')) != sample_name(cursor_->set(), sample)) {
    refuse(
        "{} is not the path of the sample's own file, and a table copies no file into a bytes "
        "column; do that in a mount with -o edit",
        quote(path));
  }
  names_.require_own_mount(parent_of(parent_of(parent_of(path))));
  passed_over_.insert(column.name);
}

}  // namespace shardfs
