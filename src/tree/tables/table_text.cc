#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/csv_text.h"
#include "base/json.h"
#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/tables/table_files.h"
#include "tree/tables/table_number.h"

namespace shardfs {
namespace {

void append_json_number(std::string& out, Type type, const ValueView& number) {
  const double real = as_double(number);
  if (std::isnan(real)) {
    out += "null";
  } else if (std::isinf(real)) {
    out += real < 0 ? "-1e999" : "1e999";  // JSON has no other way to write it.
  } else {
    append_typed_number(out, type, number);
  }
}

void append_array(std::string& out, const Column& column, std::string_view elements) {
  append_json_array(out, column, elements, append_json_number);
}

std::string path_of(const Scope& scope, Cursor& cursor, uint32_t sample, size_t column) {
  std::string path;
  scope.append_path(path, cursor, {sample, static_cast<uint32_t>(column)});
  return path;
}

void append_csv_value(std::string& out, const Scope& scope, Cursor& cursor, uint32_t sample,
                      size_t position) {
  const Column& column = scope.column(position);
  if (!cursor.has(sample, position)) return void(out.append(fields_of(column) - 1, ','));
  if (column.type == Type::kBytes)
    return append_csv_string(out, path_of(scope, cursor, sample, position));
  const ValueView value = cursor.value(sample, position);
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return append_typed_number(out, column.type, value);
  if (!column.is_array()) {
    // With names, the table is one for review, which goes into a spreadsheet.
    if (scope.view->settings().has_names && needs_guard(*text))
      return append_csv_string(out, kTextGuard + std::string(*text));
    return append_csv_string(out, *text);
  }
  if (!is_flattened(column)) {
    std::string list;
    append_array(list, column, *text);
    return append_csv_string(out, list);
  }
  for (uint64_t i = 0, count = fixed_elements(column); i < count; ++i) {
    if (i > 0) out += ',';
    append_typed_number(out, column.type, element_at(column.type, *text, i));
  }
}

void append_json_value(std::string& out, const Scope& scope, Cursor& cursor, uint32_t sample,
                       size_t position) {
  const Column& column = scope.column(position);
  if (!cursor.has(sample, position)) return void(out += "null");
  if (column.type == Type::kBytes)
    return append_json_string(out, path_of(scope, cursor, sample, position));
  const ValueView value = cursor.value(sample, position);
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return append_json_number(out, column.type, value);
  if (column.is_array()) return append_array(out, column, *text);
  append_json_string(out, *text);
}

std::string csv_header(const Scope& scope) {
  std::string header = scope.view->settings().has_names ? fmt::format("{},", kSampleKey) : "";
  for (const size_t position : scope.view->table_columns()) {
    const Column& column = scope.column(position);
    const uint64_t fields = fields_of(column);
    for (uint64_t i = 0; i < fields; ++i) {
      append_csv_string(header, element_name(scope, column, i));  // A key of JSON may be any text.
      header += ',';
    }
  }
  if (!header.empty()) header.back() = '\n';
  return header;
}

}  // namespace

bool is_flattened(const Column& column) {
  constexpr uint64_t kMostFields = 1 << 20;
  return column.is_array() && has_fixed_shape(column) && fixed_elements(column) <= kMostFields;
}

uint64_t fields_of(const Column& column) {
  return is_flattened(column) ? fixed_elements(column) : 1;
}

std::string element_name(const Scope& scope, const Column& column, uint64_t element) {
  if (!is_flattened(column) || is_single_valued(column)) return column.name;
  std::string name = fmt::format("{}_{}", column.name, element);
  if (scope.catalog().find_column(name)) name[column.name.size()] = '.';
  return name;
}

FilePtr csv_file(const Scope& scope) {
  return rendered_file(scope, "data.csv", csv_header(scope),
                       [](const Scope& in, Cursor& cursor) {
                         return [&in, &cursor, columns = in.view->table_columns()](
                                    std::string& out, uint64_t /*position*/, Member member) {
                           if (in.view->settings().has_names) {
                             append_member_name(out, in.set(), member);
                             out += ',';
                           }
                           for (const size_t column : columns) {
                             append_csv_value(out, in, cursor, member.sample, column);
                             out += column == columns.back() ? '\n' : ',';
                           }
                         };
                       },
                       {scope.view->table_columns()});
}

FilePtr jsonl_file(const Scope& scope) {
  return rendered_file(
      scope, "data.jsonl", "",
      [](const Scope& in, Cursor& cursor) {
        const std::vector<size_t> columns = in.view->table_columns();
        std::vector<std::string> keys;
        for (const size_t column : columns) {
          std::string& key = keys.emplace_back(column != columns.front() ? "," : "");
          append_json_string(key, in.column(column).name);
          key += ':';
        }
        return
            [&in, &cursor, columns, keys](std::string& out, uint64_t /*position*/, Member member) {
              out += '{';
              if (in.view->settings().has_names)
                out += fmt::format(R"("{}":"{}",)", kSampleKey, member_name(in.set(), member));
              for (size_t nth = 0; nth < columns.size(); ++nth)
                append_json_value(out += keys[nth], in, cursor, member.sample, columns[nth]);
              out += "}\n";
            };
      },
      {scope.view->table_columns()});
}

}  // namespace shardfs
