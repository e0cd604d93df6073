#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/report.h"
#include "ingest/tables/read/line_reader.h"
#include "ingest/tables/table_options.h"
#include "store/row_source.h"

namespace shardfs {

// A table travels with the files that have its name and one of these after it.
constexpr std::array<std::string_view, 3> kSideFileSuffixes = {".weight", ".query", ".init"};

struct TableFiles {
  std::string path;
  std::vector<std::string> side_files;  // Each is `path` and one of kSideFileSuffixes.
};

struct TableField;

struct TableJob {
  // Whether the field gives no value. One that does may be spelled anew.
  bool makes_absent(TableField& field) const;

  std::vector<TableFiles> tables;                         // In the order of their rows.
  std::function<TextFile(const std::string& path)> open;  // Outlives the plan.
  const StoredSet& set;          // For the query ids in use. May not exist.
  std::optional<Schema> schema;  // The tables must fit it. Empty to infer one.
  uint64_t page_size = 0;        // No record may be larger.
  TableOptions options;
  Progress progress;
  std::map<std::string, std::string> defaults = {};  // By column, for a table or row that lacks it.
  bool keeps_nulls = false;  // JSON's nulls and missing keys are absent values, and not gaps.
};

struct TablePlan {
  std::optional<Schema> schema;     // The job's, or the inferred one if any table is accepted.
  std::unique_ptr<RowSource> rows;  // Of the accepted tables. Reading them is the second pass.
  std::vector<LeftOut> rejected;    // By a table's own path; a table goes in whole or not at all.
  std::vector<std::string> notes;
  bool has_decimal_commas = false;
  SourceFeatures features;  // Where they ask for it, the rows end with a cell of spellings.
};

// The first pass: settles types and validates every row, in memory that does not grow with a file.
TablePlan plan_tables(TableJob job);

}  // namespace shardfs
