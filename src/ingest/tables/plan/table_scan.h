#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/tables/field.h"
#include "ingest/tables/plan/table_plan.h"

namespace shardfs {

// One column of a table or a side file, and what its values have shown.
struct ScannedColumn {
  std::string name;
  std::string written_name = name;  // As an option names it, whatever its role.
  size_t position = 0;  // In a row: the table's own fields, and then a field per side file.
  TypeGuess guess = {};
  std::optional<Column> fixed = {};  // Outranks the guess.
  bool has_role = false;             // By an option or a side file, which settles its name.
  uint64_t text_bytes = 0;
  uint64_t list_elements = 0;
  bool is_label = false;
  uint64_t first_gap = 0;         // The line of the first cell without a value, or 0.
  uint64_t first_empty_list = 0;  // Likewise.

  std::optional<TableField> fallback = {};  // For rows that lack the column.
  uint64_t filled = 0;                      // The rows that took it.

  std::optional<std::string> name_in_file = {};
  uint8_t json_looks = 0;    // Of all its fields.
  uint64_t json_values = 0;  // The rows of JSON that have its key.

  void observe_json(const TableField& field) {
    json_looks |= field.json_looks;
    json_values += field.json_looks != 0 ? 1 : 0;
  }
  // Whether `fallback` takes the field's place.
  bool is_filled_in(const TableField& field) const;
  void observe(const TableField& field, uint64_t line);
  // One that no default has a say in.
  bool has_empty_list() const { return first_empty_list > 0 && !fallback; }
  // Whether it is a label of whole numbers or of none, and some row lacks it.
  bool lacks_a_class() const;
};

constexpr std::string_view kLacksLabel =
    "the label is missing; --default label=-1 stores such samples as unlabelled";

// The position of a column that the table lacks, and a default fills.
constexpr size_t kNoPosition = SIZE_MAX;

// The distinct whole-number query ids of a table.
struct QueryIds {
  size_t position = 0;
  bool is_renumbered = false;  // Whether they only tell queries apart, and mean nothing else.
  std::vector<int64_t> ids = {};
};

// What to add to a table's ids to keep them apart from those in use, which they then join.
int64_t claim_query_ids(const QueryIds& queries, std::vector<int64_t>& in_use);

// All that one pass over a table finds out.
struct TableScan {
  TableFiles files;
  // The status of the table and its side files, by which a change is noticed.
  std::map<std::string, ByteSource::Status> stamps;
  uint64_t rows = 0;
  size_t own_fields = 0;
  bool has_names = true;
  bool has_decimal_commas = false;
  std::vector<ScannedColumn> columns;  // Less the ignored ones, and named for their roles.
  uint64_t record_bound = 0;           // The most that a row takes, less a fixed overhead.
  std::optional<QueryIds> queries;     // Only if other queries may be in the set.
  int64_t query_shift = 0;             // What the plan adds to their ids.
  std::vector<std::string> notes;
};

// Reads `scan.files`, and throws what is wrong with them. `rows_before` goes into the progress.
void scan_table(const TableJob& job, uint64_t rows_before, TableScan& scan);

// What `default` gives a row. A list of numbers is written as in JSON.
TableField default_field(const std::string& text);
// Adds each column that the table lacks and that has a default, if it is among `wanted` or that is
// empty.
void add_defaults(const std::map<std::string, std::string>& defaults,
                  const std::vector<std::string>& wanted, TableScan& scan);

// The position of the column that an option names, or counts from 0.
size_t chosen_column(const std::vector<std::string>& names, std::string_view option,
                     const std::string& choice);

// Renames the columns that have roles, makes the categorical ones text and drops the ignored.
void apply_column_options(const TableOptions& options, TableScan& scan);

// Puts the scan's columns in the order of the names. Throws unless they pair up exactly. With
// `may_lack`, a name that a table with a header lacks gets a column with no position or fallback.
void match_columns(TableScan& scan, const std::vector<std::string>& names, bool may_lack);

// Throws if a column of the table has no type that is plainly right. `all` includes the table.
void require_clear_types(const TableScan& table, const std::vector<TypeGuess>& all);
// For each column, over all the tables.
std::vector<TypeGuess> merged_guesses(const std::vector<TableScan>& tables);

// A document is no value to select by, and an index would hold all of it again.
bool are_documents(uint64_t text_bytes, uint64_t values);
// The schema that holds all the tables, which are matched to the first one's names.
Schema infer_schema(const std::vector<TableScan>& tables);

// Whether the column is sure to hold every value that was scanned.
bool surely_holds(const Column& column, const ScannedColumn& scanned);

}  // namespace shardfs
