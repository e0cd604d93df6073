#include "ingest/tar_members.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_tree.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/schema.h"
#include "dataset/typed/column_source.h"
#include "ingest/tables/field.h"

namespace shardfs {
namespace {

// The top-level scalars of a member, by their columns' names.
std::map<std::string, TableField> json_scalars(std::string_view contents) {
  std::map<std::string, TableField> scalars;
  const Json object = parse_json(without_bom(contents));
  if (!object.is_object()) return scalars;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null() || value.is_structured()) continue;
    TableField& field = scalars[mend_name("json_" + key)];
    field.text = value.is_string() ? value.get<std::string>() : json_text(value);
    if (value.is_string()) field.kind = FieldKind::kText;
  }
  return scalars;
}

}  // namespace

std::optional<size_t> member_column(const Schema& schema, std::string_view extension) {
  const auto column = schema.find(extension);
  const bool is_member = column && schema.columns[*column].type == Type::kBytes &&
                         find_string_column(schema, std::string(extension) + "_file_name");
  return is_member ? column : std::nullopt;
}

std::optional<size_t> class_member(const Schema& schema) {
  const auto label = schema.find("label");
  if (!label || !schema.columns[*label].is_integer() || schema.columns[*label].is_array())
    return std::nullopt;
  return member_column(schema, "cls");
}

bool has_several_members(const Schema& schema) {
  return std::ranges::count_if(schema.columns, [&](const Column& column) {
           return member_column(schema, column.name).has_value();
         }) > 1;
}

bool is_json_field(const Column& column) {
  return column.name.starts_with("json_") && !column.name.ends_with("_file_name") &&
         !column.is_blob();
}

std::string with_json_field(std::string_view contents, const Dataset& set, size_t column,
                            const Value& value) {
  const Column& described = set.schema().columns[column];
  JsonTree tree;
  const JsonNode* object = tree.parse(without_bom(contents));
  if (object == nullptr || object->kind != JsonKind::kObject)
    refuse("its member json is no object, so it cannot take {}", described.name);
  const auto& sources = set.provenance().features.columns;
  const auto source = sources.find(described.name);
  const auto known_key = source != sources.end() ? source->second->json_key : std::nullopt;
  const JsonNode* old = nullptr;
  std::string scratch;
  object->for_each([&](const JsonNode& field) {
    const std::string key(json_string_value(field.key, scratch));
    if (known_key ? key == *known_key : mend_name("json_" + key) == described.name) old = &field;
  });

  std::string text;
  append_json_value(text, described.type, view_of(value));
  if (old != nullptr && old->kind == JsonKind::kBoolean && (text == "0" || text == "1"))
    text = text == "1" ? "true" : "false";

  std::string changed(contents);
  if (old != nullptr)
    return changed.replace(old->text.data() - contents.data(), old->text.size(), text);
  std::string key = object->size > 1 ? "," : "";
  append_json_string(key, known_key.value_or(described.name.substr(described.name.find('_') + 1)));
  return changed.insert(changed.rfind('}'), key + ':' + text);
}

std::vector<std::pair<size_t, std::optional<Value>>> stated_values(const Schema& schema,
                                                                   size_t member,
                                                                   std::string_view contents) {
  std::vector<std::pair<size_t, std::optional<Value>>> values;
  if (member == class_member(schema)) {
    const auto number = parse_integer(trim(without_bom(contents)));
    if (!number)
      refuse("cls must hold a whole number, which is the label, not {}", quote(contents));
    return {{schema.find("label").value_or(0), *number}};
  }
  std::optional<std::map<std::string, TableField>> scalars;
  for (size_t at = 0; at < schema.columns.size(); ++at) {
    const Column& column = schema.columns[at];
    if (!is_json_field(column)) continue;
    if (!scalars) scalars = in_context("json", [&] { return json_scalars(contents); });
    std::optional<Value>& value = values.emplace_back(at, std::nullopt).second;
    if (!scalars->contains(column.name)) continue;
    TableField field = scalars->at(column.name);
    if (column.is_number() && (field.text == "true" || field.text == "false"))
      field = {field.text == "true" ? "1" : "0"};
    value = in_context(column.name, [&] { return to_value(column, field); });
  }
  return values;
}

}  // namespace shardfs
