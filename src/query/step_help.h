#pragma once

#include <vector>

#include "base/help_rows.h"

namespace shardfs {

// The filters, and then every step that parse_step() knows. F is a field, and COL a column.
std::vector<HelpRow> step_help();
// The computed fields of a column C, and those of the sample.
std::vector<HelpRow> field_help();

}  // namespace shardfs
