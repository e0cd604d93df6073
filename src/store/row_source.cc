#include "store/row_source.h"

#include "dataset/spread.h"

namespace shardfs {

void RowSource::read_cells(uint64_t first, uint64_t end, const CellSink& sink) const {
  std::vector<std::optional<ValueView>> cells;
  read(first, end, [&](const Row& row) {
    cells.resize(row.size());
    std::ranges::transform(row, cells.begin(), view_of);
    sink(first++, cells);
  });
}

std::vector<uint64_t> RowSource::spread_rows(uint64_t count) const {
  return spread_evenly(size(), count);
}

}  // namespace shardfs
