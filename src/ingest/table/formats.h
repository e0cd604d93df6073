#pragma once

#include "ingest/table/table_reader.h"

namespace shardfs {

// The readers that TableReader::open chooses from.
std::unique_ptr<TableReader> open_csv(File file, const TableOptions& options);
std::unique_ptr<TableReader> open_jsonl(File file);
std::unique_ptr<TableReader> open_libsvm(File file);

// Whether the line is a number and then at least one index:value.
bool is_libsvm_line(std::string_view line);

}  // namespace shardfs
