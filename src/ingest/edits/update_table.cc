#include "ingest/edits/update_table.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/path.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/edits/sample_keys.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {
namespace {

// What a column of the table fills.
struct FieldTarget {
  size_t column = 0;
  std::optional<uint64_t> element = {};  // Of an array that data.csv has flattened.
  std::optional<size_t> stored = {};     // The same column in the set.
};

std::optional<FieldTarget> target_of(const Schema& schema, std::string_view heading) {
  if (const auto column = find_ignoring_case(schema, heading)) return FieldTarget{*column};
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

using FieldTargets = std::vector<std::optional<FieldTarget>>;

FieldTargets targets_of(const KeyedTable& table, const Schema& schema, const Schema& stored,
                        std::string_view advice) {
  FieldTargets targets;
  std::map<std::pair<size_t, std::optional<uint64_t>>, std::string_view> taken;
  for (const KeyedTable::Heading& heading : table.headings()) {
    std::optional<FieldTarget>& target = targets.emplace_back();
    if (!heading.is_used) continue;
    target = target_of(schema, heading.name);
    if (!target) {
      const std::vector<std::string> names = column_names(schema);
      refuse("no column {} ({}); {}", quote(heading.name),
             suggestion(heading.name, names, fmt::format("there are {:.200}", join(names, ", "))),
             advice);
    }
    const Column& column = schema.columns[target->column];
    const auto namesake = stored.find(column.name);
    if (namesake && stored.columns[*namesake] == column) target->stored = namesake;
    const auto [other, is_new] = taken.try_emplace({target->column, target->element}, heading.name);
    if (!is_new) refuse("{} and {} are the same column", other->second, heading.name);
  }
  return targets;
}

// Turns one row's fields into values.
class UpdateRowReader {
 public:
  UpdateRowReader(const Dataset& set, const Schema& schema, FieldTargets targets)
      : cursor_(set.cursor()), schema_(schema), targets_(std::move(targets)) {}

  Updates::mapped_type read(uint32_t sample, const std::vector<Field>& fields) {
    std::map<size_t, Value> values;
    for (size_t i = 0; i < fields.size(); ++i) {
      const std::optional<FieldTarget>& target = targets_[i];
      if (!target || fields[i].is_absent) continue;
      // That is how a table shows a value that the sample lacks.
      if (fields[i].text.empty() && fields[i].kind == Field::Kind::kUntyped && target->stored &&
          !cursor_->has(sample, *target->stored)) {
        continue;
      }
      in_context(schema_.columns[target->column].name,
                 [&] { take(sample, *target, fields[i], values); });
    }
    return {std::make_move_iterator(values.begin()), std::make_move_iterator(values.end())};
  }

  const std::set<std::string>& passed_over() const { return passed_over_; }

 private:
  void take(uint32_t sample, const FieldTarget& target, const Field& field,
            std::map<size_t, Value>& values) {
    const Column& column = schema_.columns[target.column];
    if (column.type == Type::kBytes) {
      require_own_path(sample, column, field.text);
    } else if (target.element) {
      if (!values.contains(target.column)) values[target.column] = stored_array(sample, target);
      const auto number = std::get<std::string>(to_value({"", column.type, {1}}, field));
      std::get<std::string>(values[target.column])
          .replace(*target.element * number.size(), number.size(), number);
    } else {
      const bool is_json_list =
          column.is_array() && field.kind != Field::Kind::kList && field.text.starts_with('[');
      Value value = to_value(column, is_json_list ? parse_json_field(field.text) : field);
      validate_value(column, value);
      values[target.column] = std::move(value);
    }
  }

  Value stored_array(uint32_t sample, const FieldTarget& target) {
    if (!target.stored || !cursor_->has(sample, *target.stored))
      refuse("the sample has no array yet, so give it whole, as a JSON list");
    return copy_of(cursor_->value(sample, *target.stored));
  }

  // A table that came out of a mount has the paths of the bytes.
  void require_own_path(uint32_t sample, const Column& column, std::string_view path) {
    const std::string_view file = base_name(path);
    if (!parent_of(path).ends_with("columns/" + column.name) ||
        file.substr(0, file.find('.')) != sample_name(cursor_->set(), sample)) {
      refuse("a table cannot update a bytes column; write its file in a mount with -o edit");
    }
    passed_over_.insert(column.name);
  }

  std::unique_ptr<Cursor> cursor_;
  const Schema& schema_;
  FieldTargets targets_;
  std::set<std::string> passed_over_;
};

}  // namespace

UpdateTable::UpdateTable(const std::string& path, const TableOptions& options, const Dataset& set)
    : UpdateTable(open_rereadable(path), options, set) {}

UpdateTable::UpdateTable(File file, const TableOptions& options, const Dataset& set)
    : set_(set), path_(file.path()), table_(in_context(path_, [&] {
        KeyedTable table(std::move(file), options, set);
        table.require_distinct(set);
        return table;
      })) {}

std::vector<KeyedTable::Heading> UpdateTable::unknown_columns(const Schema& schema) const {
  std::vector<KeyedTable::Heading> unknown;
  for (const KeyedTable::Heading& heading : table_.headings()) {
    if (heading.is_used && !target_of(schema, heading.name)) unknown.push_back(heading);
  }
  return unknown;
}

void UpdateTable::read(const Schema& schema, std::string_view advice,
                       std::vector<std::string>& notes, const Sink& sink) const {
  in_context(path_, [&] {
    UpdateRowReader reader(set_, schema, targets_of(table_, schema, set_.schema(), advice));

    table_.read([&](uint32_t sample, const std::vector<Field>& fields) {
      sink(sample, reader.read(sample, fields));
    });
    for (const std::string& note : table_.notes())
      notes.push_back(fmt::format("{}: {}", path_, note));
    for (const std::string& column : reader.passed_over())
      notes.push_back(fmt::format("{}: passed over the paths in {}", path_, column));
  });
}

}  // namespace shardfs
