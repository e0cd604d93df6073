#pragma once

#include <string>
#include <string_view>

#include "base/json_tree.h"
#include "dataset/typed/column_source.h"
#include "ingest/tables/plan/table_scan.h"

namespace shardfs {

// What a table's column remembers: its name in the files and, of JSON, what kind its values were.
// `scanned` has seen all `rows`.
ColumnSource table_column_source(const Column& column, const ScannedColumn& scanned, uint64_t rows);

// The value of a key as a row of JSON has it, or nothing.
std::string_view written_value(const JsonNode* row, std::string_view key);

}  // namespace shardfs
