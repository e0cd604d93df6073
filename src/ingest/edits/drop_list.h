#pragma once

#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "ingest/tables/table_options.h"

namespace shardfs {

// Reads `--drop`: names with commas, a file with a sample on each line, or a table that names
// samples. Gives their positions, sorted and distinct.
std::vector<uint32_t> read_drops(const std::string& list, const TableOptions& options,
                                 const Dataset& set, std::vector<std::string>& notes);

}  // namespace shardfs
