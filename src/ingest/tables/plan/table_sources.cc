#include "ingest/tables/plan/table_sources.h"

namespace shardfs {

ColumnSource table_column_source(const Column& column, const ScannedColumn& scanned,
                                 uint64_t rows) {
  const bool keeps_name = scanned.name_in_file && !scanned.has_role;
  ColumnSource source{column, {keeps_name ? *scanned.name_in_file : column.name}};
  const auto had = [&](unsigned looks) { return (scanned.json_looks & looks) != 0; };
  if (scanned.json_looks == 0) return source;
  source.has_nulls = had(kJsonNull);
  source.has_omissions = scanned.json_values < rows;
  if (scanned.fixed) return source;
  const bool has_others = had(kJsonInteger | kJsonFraction | kJsonList | kJsonOther);
  source.is_inexact =
      had(kJsonAltered) || (column.is_number() ? had(kJsonInteger) && column.is_float()
                                               : had(kJsonString) && has_others);
  if (source.is_inexact || (column.type == Type::kString && has_others)) {
    source.type.format = kAnyJsonFormat;
  } else {
    source.set_type(plain_type(column, SourceType::kNullable));
  }
  // What a default fills in is text as it stands.
  source.is_inexact |= source.type.holds_json() && scanned.fallback.has_value();
  return source;
}

std::string_view written_value(const JsonNode* row, std::string_view key) {
  std::string_view text;
  std::string scratch;
  if (row == nullptr) return text;
  row->for_each([&](const JsonNode& member) {
    if (json_string_value(member.key, scratch) == key) text = member.text;
  });
  return text;
}

}  // namespace shardfs
