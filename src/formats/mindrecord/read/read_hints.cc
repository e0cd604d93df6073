#include "formats/mindrecord/read/row_reader.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

std::function<void()> ShardSet::will_read(std::span<const Cell> cells) const {
  // Reading across a gap this wide costs less than another request to the disk.
  constexpr uint64_t kGapWorthReading = 64 << 10;
  std::vector<std::pair<Extent, uint64_t>> runs;  // Each with how much of it is wanted.
  RowReader reader(*this);
  for (const Cell cell : cells) {
    if (!schema_.columns[cell.column].is_blob()) continue;
    const Extent file = reader.locate(cell.sample, cell.column);
    const Extent last = runs.empty() ? Extent{} : runs.back().first;
    if (last.shard != file.shard || file.offset - (last.offset + last.length) > kGapWorthReading)
      runs.emplace_back(file, 0);
    auto& [run, wanted] = runs.back();
    run.length = file.offset + file.length - run.offset;
    wanted += file.length;
  }
  for (const auto& [run, wanted] : runs)
    run.shard->bytes()->advise(run.offset, run.length, ByteSource::Advice::kWillRead);
  return [runs = std::move(runs)] {
    for (const auto& [run, wanted] : runs) {
      if (wanted * 4 <= run.length * 3) continue;  // It still has other values to give.
      run.shard->bytes()->advise(run.offset, run.length, ByteSource::Advice::kHasRead);
    }
  };
}

}  // namespace shardfs
