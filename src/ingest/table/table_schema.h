#pragma once

#include <string>
#include <vector>

#include "ingest/table/table_rows.h"

namespace shardfs {

// For each of the names, the scan's column that fills it. Throws unless they pair up exactly.
std::vector<size_t> match_columns(const TableScan& scan, const std::vector<std::string>& names);

// The schema that holds all the tables, which are matched to the first one's names.
Schema infer_schema(const std::vector<PlacedTable>& tables);

// Whether the column is sure to hold every value that was scanned.
bool surely_holds(const Column& column, const ScannedColumn& scanned);

}  // namespace shardfs
