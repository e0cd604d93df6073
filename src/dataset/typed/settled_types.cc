#include "dataset/typed/settled_types.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/typed/array_builder.h"
#include "dataset/typed/output_field.h"

namespace shardfs {
namespace {

// Finds the type that holds the JSON values at one place, as pyarrow's and DuckDB's readers do.
class JsonTypeGuess {
 public:
  // `fields_left` ends a guess at objects whose keys are data.
  void observe(const JsonNode& value, size_t& fields_left) {
    if (value.kind == JsonKind::kNull || has_none_) return;
    has_none_ = kind_ != JsonKind::kNull && kind_ != value.kind;
    kind_ = value.kind;
    if (has_none_) return;
    if (kind_ == JsonKind::kNumber) observe_number(value.text);
    if (kind_ == JsonKind::kList) inner_.resize(1);
    std::string scratch;
    value.for_each([&](const JsonNode& item) {
      if (kind_ == JsonKind::kList) return inner_[0].observe(item, fields_left);
      const std::string_view key = json_string_value(item.key, scratch);
      auto known = positions_.find(key);
      if (known == positions_.end()) {
        has_none_ |= fields_left == 0 || key.find('\0') != std::string_view::npos;
        if (has_none_) return;
        --fields_left;
        known = positions_.emplace(key, inner_.size()).first;
        inner_.emplace_back();
      }
      inner_[known->second].observe(item, fields_left);
    });
  }

  // Parquet has no struct without members.
  std::optional<SourceType> type(std::string name) const {
    if (has_none_ || (has_fraction_ && has_wide_integer_)) return {};
    constexpr std::array kFormats = {"n", "b", "l", "u", "+l", "+s"};
    SourceType own{std::move(name), has_fraction_ ? "g" : kFormats.at(static_cast<size_t>(kind_))};
    own.children.resize(inner_.size(), {"element"});
    for (const auto& [key, position] : positions_) own.children[position].name = key;
    for (size_t i = 0; i < inner_.size(); ++i) {
      auto child = inner_[i].type(own.children[i].name);
      if (!child) return {};
      own.children[i] = std::move(*child);
    }
    return kind_ == JsonKind::kObject && inner_.empty() ? std::nullopt : std::optional(own);
  }

 private:
  void observe_number(std::string_view text) {
    if (text.find_first_not_of("-0123456789") != std::string_view::npos) {
      has_fraction_ = true;
      return;
    }
    const auto integer = parse_integer(text);
    has_none_ |= !integer;
    has_wide_integer_ |= !is_exact_as_double(integer.value_or(0));
  }

  JsonKind kind_ = JsonKind::kNull;
  bool has_none_ = false;
  bool has_fraction_ = false;
  bool has_wide_integer_ = false;
  std::vector<JsonTypeGuess> inner_;
  std::map<std::string, size_t, std::less<>> positions_;
};

struct GuessedColumn {
  size_t position = 0;
  JsonTypeGuess guess = {};
  size_t fields_left = 1000;
};

// An edited column whose type may be too narrow, or forbid an absent value.
struct TriedColumn {
  size_t position = 0;
  bool is_narrow = false;
  bool has_misfit = false;
  bool has_absent = false;
};

bool fits_type(const ColumnSource& source, const ValueView& value) {
  try {
    ArrayBuilder(source.type).add_value(source.column, value);
    return true;
  } catch (const DataError&) {
    return false;
  }
}

// Whether the column holds more than its source's type does, and has the same kind of value.
bool is_narrower(const ColumnSource& source) {
  if (source.type.format == "n") return true;
  return source.column.is_number() && !SourceRow::goes_by_json(source) &&
         source.type.innermost().format != plain_type({"", source.column.type}).format;
}

}  // namespace

std::vector<std::string> settle_types(std::vector<ColumnSource>& sources, const RowSurvey& survey) {
  std::vector<GuessedColumn> guessed;
  std::vector<TriedColumn> tried;
  std::vector<size_t> columns;
  bool needs_spellings = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    ColumnSource& source = sources[i];
    if (source.read_categories && !source.type.index_format.empty())
      source.type.categories = source.read_categories();
    if (source.type.format == kAnyJsonFormat && source.column.is_number()) {
      source.set_type(plain_type(source.column, SourceType::kNullable));
      source.is_json_text = source.column.is_array();  // Where its lists had nulls, it has NaN.
      continue;
    }
    if (source.type.format == kAnyJsonFormat) {
      guessed.push_back({i});
      needs_spellings |= source.is_inexact;
    } else if (source.is_edited && (is_narrower(source) || !source.type.is_nullable())) {
      tried.push_back({i, is_narrower(source)});
    } else {
      continue;
    }
    columns.push_back(i);
  }
  if (columns.empty()) return {};
  if (needs_spellings) columns.push_back(sources.size());

  SourceRow row(sources);
  survey(columns, [&](Cells cells) {
    row.read(cells);
    for (GuessedColumn& each : guessed) {
      if (row[each.position]) each.guess.observe(row.json(each.position), each.fields_left);
    }
    for (TriedColumn& each : tried) {
      const std::optional<ValueView>& cell = row[each.position];
      each.has_absent |= !cell;
      if (cell && each.is_narrow && !each.has_misfit)
        each.has_misfit = !fits_type(sources[each.position], *cell);
    }
  });

  std::vector<std::string> notes;
  for (const GuessedColumn& each : guessed) {
    ColumnSource& source = sources[each.position];
    const auto type = each.guess.type(source.type.name);
    source.type = type.value_or(json_text_type(source.type.name));
    source.is_json_text = true;
    if (!type) {
      notes.push_back(fmt::format("{} is JSON text, because no one type holds all its values",
                                  quote(source.type.name)));
    }
  }
  for (const TriedColumn& each : tried) {
    ColumnSource& source = sources[each.position];
    if (each.has_absent) source.type.flags |= SourceType::kNullable;
    if (each.has_absent && !source.parents.empty())
      source.parents[0].flags |= SourceType::kNullable;
    if (!each.has_misfit) continue;
    source.set_type(plain_type(source.column));
    source.feature.reset();
    notes.push_back(fmt::format("{} is {}, because its type in the source does not hold its values",
                                quote(source.type.name), describe(source.column)));
  }
  return notes;
}

}  // namespace shardfs
