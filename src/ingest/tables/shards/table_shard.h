#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/streams/scanned_set.h"
#include "ingest/tables/plan/table_scan.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {

// One column of one shard. Its name is as the file has it.
struct ShardColumn : ScannedColumn {
  uint64_t sure_values = 0;  // The rows that have a value, whatever type the column gets.

  void merge(const ShardColumn& other);
};

// What the scan of a table found, beside the places of its rows.
struct TableShard {
  RowSyntax syntax;
  bool has_names = true;
  size_t own_fields = 0;
  std::vector<ShardColumn> columns;  // The table's own, and then one for each side file.
  // The least and the greatest of the ids that only tell this table's queries apart.
  std::optional<QueryIds> queries;

  static TableShard of(const ScannedShard& shard);
};

// It finds the table's side files, and reads on up to `threads` threads.
ShardScanner table_scanner(const ByteSource& file, const TableOptions& options, size_t threads);

// Reads the rows of one scanned table again, in any order, on one thread.
class ShardRowReader {
 public:
  // Keeps references to all three.
  ShardRowReader(const TableShard& shard, const ShardStream& stream, const TableOptions& options);

  // The row as it is written, in UTF-8.
  std::string_view text(const SampleOffsets& sample, StreamWindow& window) const;
  // Gives a field for each of the shard's columns.
  void read(const SampleOffsets& sample, StreamWindow& window, std::vector<TableField>& row) const;

 private:
  const TableShard& shard_;
  const ShardStream& stream_;
  const TableOptions& options_;
  RowSplitter split_;
};

}  // namespace shardfs
