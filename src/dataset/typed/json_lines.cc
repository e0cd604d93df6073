#include "dataset/typed/json_lines.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"

namespace shardfs {
namespace {

// An edit may have put another number there.
void append_json_boolean(std::string& out, Type type, const ValueView& value) {
  const double number = as_double(value);
  if (number != 0 && number != 1) return append_json_value(out, type, value);
  out += number == 0 ? "false" : "true";
}

bool is_json_word(std::string_view text) {
  JsonTree tree;
  const JsonNode* value = tree.parse(text);
  return value != nullptr && value->text == text &&
         (value->kind == JsonKind::kNumber || value->kind == JsonKind::kBoolean);
}

}  // namespace

JsonRowWriter::JsonRowWriter(const std::vector<ColumnSource>& sources,
                             const std::vector<size_t>& left_out)
    : root_(nest_columns(sources, left_out)), row_(sources) {
  for (const ColumnSource& source : sources) {
    const std::string& format = source.type.innermost().format;
    const bool is_number = source.column.is_number();
    forms_.push_back(SourceRow::goes_by_json(source)                  ? ValueForm::kJson
                     : format == "b" && is_number                     ? ValueForm::kBoolean
                     : source.type.layout().is_number() && !is_number ? ValueForm::kWord
                                                                      : ValueForm::kPlain);
  }
}

void JsonRowWriter::append_line(std::string& out, Cells row) {
  row_.read(row);
  append_members(out, root_, 0);
  out += '\n';
}

void JsonRowWriter::append_field(std::string& out, const OutputField& field, size_t depth) {
  if (field.column) return append_column(out, *field.column);
  append_members(out, field, depth + 1);
}

void JsonRowWriter::append_members(std::string& out, const OutputField& field, size_t depth) {
  out += '{';
  bool is_first = true;
  for (const OutputField& member : field.members) {
    const bool is_there = row_.has(member, depth);
    if (!is_there && member.column && row_.omits(*member.column)) continue;
    if (!std::exchange(is_first, false)) out += ',';
    append_json_string(out, member.type.name);
    out += ':';
    if (is_there) {
      append_field(out, member, depth);
    } else {
      out += "null";
    }
  }
  out += '}';
}

void JsonRowWriter::append_column(std::string& out, size_t position) {
  const Column& column = row_.source(position).column;
  const ValueView& value = row_[position].value();
  const ValueForm form = forms_[position];
  const auto* text = std::get_if<std::string_view>(&value);
  if (form == ValueForm::kJson) {
    const auto start = std::ssize(out);
    out += row_.json(position).text;
    // Within a string, JSON has no line break as it is.
    std::replace_if(
        out.begin() + start, out.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return;
  }
  const auto append_one = form == ValueForm::kBoolean ? append_json_boolean : append_json_value;
  if (column.is_array()) return append_json_array(out, column, *text, append_one);
  if (form == ValueForm::kWord && is_json_word(*text)) {
    out += *text;
    return;
  }
  if (column.type == Type::kBytes && !is_utf8(*text)) refuse_bytes_as_text(column);
  append_one(out, column.type, value);
}

void refuse_bytes_as_text(const Column& column) {
  refuse(
      "{} holds bytes that are no UTF-8 text, which JSON Lines and CSV cannot hold; write parquet "
      "or webdataset, or leave the column out of a copy with --steps @columns=...",
      column.name);
}

}  // namespace shardfs
