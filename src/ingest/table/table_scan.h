#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/table/field.h"
#include "ingest/table/table_plan.h"

namespace shardfs {

// One column of a table or a side file, and what its values have shown.
struct ScannedColumn {
  std::string name;
  size_t position = 0;  // In a row: the table's own fields, and then a field per side file.
  TypeGuess guess = {};
  std::optional<Column> fixed = {};  // Outranks the guess.
  bool has_role = false;             // By an option or a side file, which settles its name.
  uint64_t text_bytes = 0;
  uint64_t list_elements = 0;
  std::string first_text = {};  // Where the column turned out to be text.
  bool is_mixed = false;        // Text, though some values look like numbers.

  void observe(const Field& field, uint64_t line);
  Column column() const;
};

// The distinct whole-number query ids of a table.
struct QueryIds {
  size_t position = 0;
  bool is_renumbered = false;  // Whether they only tell queries apart, and mean nothing else.
  std::vector<int64_t> ids = {};
};

// All that one pass over a table finds out.
struct TableScan {
  TableFiles files;
  std::vector<Stat> stamps;  // Of the table and the side files, to notice a change.
  uint64_t rows = 0;
  size_t own_fields = 0;
  bool has_names = true;
  std::vector<ScannedColumn> columns;  // Less the ignored ones, and named for their roles.
  uint64_t record_bound = 0;           // The largest record_bound() of a row.
  std::optional<QueryIds> queries;     // Only if other queries may be in the set.
  std::vector<std::string> notes;
};

// Throws what is wrong with the table. `rows_before` goes into the progress reports.
TableScan scan_table(const TableJob& job, const TableFiles& files, uint64_t rows_before);

// The most bytes that these values can take in a page, beyond a fixed amount for each.
uint64_t record_bound(const std::vector<Field>& fields);

}  // namespace shardfs
