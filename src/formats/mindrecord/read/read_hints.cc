#include "formats/mindrecord/read/row_reader.h"
#include "formats/mindrecord/read/shard_set.h"

#include <algorithm>
#include <utility>

namespace shardfs {
namespace {

// Joins ranges that follow each other in a shard.
class HintedRuns {
 public:
  void add(const Extent& range) {
    // Reading across a gap this wide costs less than another request.
    constexpr uint64_t kGapWorthReading = 64 << 10;
    const Extent last = runs_.empty() ? Extent{} : runs_.back().whole;
    if (last.shard != range.shard || range.offset - (last.offset + last.length) > kGapWorthReading)
      runs_.push_back({range, 0});
    Run& run = runs_.back();
    run.whole.length = range.offset + range.length - run.whole.offset;
    run.wanted += range.length;
  }

  void will_read() const {
    for (const Run& run : runs_) advise(run, ByteSource::Advice::kWillRead);
  }

  // One that is wanted only in part still has other values to give.
  void has_read() const {
    for (const Run& run : runs_) {
      if (run.wanted * 4 > run.whole.length * 3) advise(run, ByteSource::Advice::kHasRead);
    }
  }

 private:
  struct Run {
    Extent whole;
    uint64_t wanted;
  };

  static void advise(const Run& run, ByteSource::Advice advice) {
    run.whole.shard->bytes()->advise(run.whole.offset, run.whole.length, advice);
  }

  std::vector<Run> runs_;
};

// Scalars lie in the raw records. A blob record starts with its length, and where it has several
// values, they are found from there: a round trip for each sample, unless all come at once.
void advise_remote_records(const ShardSet& set, std::span<const Cell> cells) {
  HintedRuns raw;
  HintedRuns blob_starts;
  uint64_t last_raw = UINT64_MAX;
  uint64_t last_blob = UINT64_MAX;
  for (const Cell cell : cells) {
    const size_t id = set.shard_of(cell.sample);
    const Shard& shard = *set.shards()[id];
    const bool is_blob = set.schema().columns[cell.column].is_blob();
    if (!shard.file.is_remote() ||
        std::exchange(is_blob ? last_blob : last_raw, cell.sample) == cell.sample) {
      continue;
    }
    const uint64_t row = cell.sample - set.first_sample(id);
    const RowPosition at = shard.locator.run_of(row).position(row);
    const PageRange& record = is_blob ? at.blob : at.raw;
    if (record.end == RowRun::kUnknown) continue;
    const uint64_t start = shard.file.header().page_start(record.page) + record.begin;
    if (is_blob) {
      blob_starts.add({&shard.file, start, kLengthSize});
    } else {
      raw.add({&shard.file, start, record.end - record.begin});
    }
  }
  raw.will_read();
  // With one, its hint covers the start, and comes as one long request.
  if (std::ranges::count_if(set.schema().columns, &Column::is_blob) > 1) blob_starts.will_read();
}

}  // namespace

std::function<void()> ShardSet::will_read(std::span<const Cell> cells) const {
  if (!cells.empty() && shards_[shard_of(cells[0].sample)]->file.is_remote())
    advise_remote_records(*this, cells);
  HintedRuns values;
  RowReader reader(*this);
  for (const Cell cell : cells) {
    if (schema_.columns[cell.column].is_blob()) values.add(reader.locate(cell.sample, cell.column));
  }
  values.will_read();
  return [hinted = std::move(values)] { hinted.has_read(); };
}

}  // namespace shardfs
