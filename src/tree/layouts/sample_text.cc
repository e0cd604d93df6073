#include "tree/layouts/sample_text.h"

#include <algorithm>

#include "dataset/schema.h"

namespace shardfs {

std::optional<size_t> caption_column(const Scope& scope) {
  for (const char* name :
       {"text", "txt", "caption", "sentence", "transcription", "transcript", "prompt", "lab"}) {
    const auto column = find_ignoring_case(scope.set().schema(), name);
    if (column && scope.view->has_column(*column) && !scope.column(*column).is_number())
      return column;
  }
  return std::nullopt;
}

std::vector<size_t> other_scalars(const Scope& scope, const std::vector<std::string>& names) {
  std::vector<size_t> columns = scope.view->columns();
  std::erase_if(columns, [&](size_t column) {
    return scope.column(column).is_blob() ||
           std::ranges::count(names, scope.column(column).name) > 0;
  });
  return columns;
}

void append_json_members(std::string& out, Cursor& cursor, uint32_t sample,
                         const std::vector<size_t>& columns) {
  for (const size_t position : columns) {
    if (!cursor.has(sample, position)) continue;
    const Column& column = cursor.set().schema().columns[position];
    out.append(out.ends_with('{') ? "\"" : ",\"").append(column.name).append("\":");
    append_json_value(out, column.type, cursor.value(sample, position));
  }
}

}  // namespace shardfs
