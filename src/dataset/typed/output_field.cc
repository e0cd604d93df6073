#include "dataset/typed/output_field.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"

namespace shardfs {

SourceType OutputField::whole_type() const {
  SourceType whole = type;
  for (const OutputField& member : members) whole.children.push_back(member.whole_type());
  return whole;
}

OutputField nest_columns(const std::vector<ColumnSource>& sources,
                         const std::vector<size_t>& left_out) {
  const std::set<size_t> skipped(left_out.begin(), left_out.end());
  OutputField root{{"", "+s", 0}};
  std::map<std::vector<std::string_view>, size_t> struct_positions;
  for (size_t column = 0; column < sources.size(); ++column) {
    if (skipped.contains(column)) continue;
    OutputField* around = &root;
    std::vector<std::string_view> place;
    for (const SourceType& parent : sources[column].parents) {
      place.push_back(parent.name);
      const auto [known, is_new] = struct_positions.try_emplace(place, around->members.size());
      if (is_new) around->members.push_back({parent});
      around = &around->members[known->second];
      around->type.flags |= parent.flags;
    }
    around->members.push_back({sources[column].type, column});
  }
  return root;
}

void SourceRow::read(Cells row) {
  row_ = row;
  spellings_.read(row);
}

bool SourceRow::has(const OutputField& field, size_t depth) const {
  return field.column ? row_[*field.column].has_value() : reaches(field, depth);
}

// Whether any column within the field shows that the struct at that depth is not null.
bool SourceRow::reaches(const OutputField& field, size_t depth) const {
  if (!field.column) {
    return std::ranges::any_of(field.members, [&](const OutputField& member) {
      return !member.is_borrowed && reaches(member, depth);
    });
  }
  const size_t column = *field.column;
  return row_[column] || !sources_[column].may_lack_parent || spellings_[column].depth > depth;
}

bool SourceRow::omits(size_t column) const {
  const ColumnSource& own = sources_[column];
  return own.has_omissions && (!own.has_nulls || spellings_[column].is_omitted);
}

bool SourceRow::goes_by_json(const ColumnSource& source) {
  return source.is_json_text || source.type.holds_json() ||
         (source.column.type == Type::kString && source.type.layout().is_nested());
}

const JsonNode& SourceRow::json(size_t column) {
  const ColumnSource& own = sources_[column];
  const ValueView& value = row_[column].value();
  std::string_view text = spellings_[column].json;
  if (text.empty() && own.column.is_number()) {
    text_.clear();
    if (own.column.is_array()) {
      append_json_array(text_, own.column, std::get<std::string_view>(value), append_json_value);
    } else {
      append_json_value(text_, own.column.type, value);
    }
    text = text_;
  } else if (text.empty()) {
    text = std::get<std::string_view>(value);
  }
  if (const JsonNode* node = tree_.parse(text)) return *node;
  // A column of mixed values shows its strings without quotes.
  if (!own.is_inexact) refuse_misfit(own, quote(text) + " is not JSON");
  text_.clear();
  append_json_string(text_, text);
  return *tree_.parse(text_);
}

void refuse_misfit(const ColumnSource& source, std::string_view cause) {
  refuse(
      "{}: {}, so it does not fit the column's type in the source; correct it, or `shardfs copy "
      "--flat` writes the columns as a mount shows them",
      source.column.name, cause);
}

}  // namespace shardfs
