#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "dataset/typed/column_source.h"

namespace shardfs {

// Gives each row that is to be written, in any order, with at least these cells. A cell of
// spellings has the position after the last column.
using RowSurvey =
    std::function<void(std::span<const size_t> columns, const std::function<void(Cells)>& sink)>;

// Gives each source a type of Arrow's that holds its values. It reads the columns of JSON, and
// those of which an edit may have left the type behind. Returns lines for the user.
std::vector<std::string> settle_types(std::vector<ColumnSource>& sources, const RowSurvey& survey);

}  // namespace shardfs
