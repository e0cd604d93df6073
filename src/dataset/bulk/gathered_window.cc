#include "dataset/bulk/gathered_window.h"

#include <algorithm>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "dataset/bulk/hints.h"
#include "dataset/bulk/large_value.h"

namespace shardfs {

GatheredWindow::GatheredWindow(const Dataset& set, const RowOrder& order, uint64_t first,
                               uint64_t end_row, uint64_t guessed_row_bytes, size_t threads)
    : RowWindow(end_row),
      set_(set),
      order_(order),
      first_(first),
      all_held_(set.context().state<HeldBytes>()),
      places_(end_row - first),
      sizes_(places_.size()),
      held_(places_.size() * kIndexBytesPerRow) {
  all_held_.count += held_;
  try {
    gather(guessed_row_bytes, threads);
  } catch (...) {
    all_held_.count -= held_;
    throw;
  }
}

GatheredWindow::~GatheredWindow() { all_held_.count -= held_; }

void GatheredWindow::gather(uint64_t guessed_row_bytes, size_t threads) {
  constexpr uint64_t kFewRuns = 1024;
  InterruptPoll poll;
  for (uint32_t row = 0; row < places_.size(); ++row) {
    poll();
    places_[row] = {order_.sample_at(first_ + row), row};
  }
  std::ranges::sort(places_, {}, &RowPlace::place);
  // A small run stays in the processor's cache, and a large one makes the stretches longer.
  const uint64_t run_bytes =
      std::clamp<uint64_t>(places_.size() * guessed_row_bytes / kFewRuns, 2 << 20, 8 << 20);
  const uint64_t most_rows = places_.size() / threads + 1;
  std::span<RowPlace> left = places_;
  uint64_t row_size = guessed_row_bytes;
  const auto take_rows = [&](const Batch& last) {
    const std::lock_guard lock(mutex_);
    if (last.rows() > 0) row_size = last.bytes() / last.rows() + 1;
    const std::span taken =
        left.first(std::min({run_bytes / row_size + 1, most_rows, uint64_t{left.size()}}));
    left = left.subspan(taken.size());
    return taken;
  };
  const auto work = [&] {
    Batch batch;
    std::string records;
    std::vector<uint32_t> samples;
    for (std::span<RowPlace> rows; !rows.empty() || !(rows = take_rows(batch)).empty();) {
      check_interrupt();
      // After a read that did not fit, the rest goes on in steps of its size.
      const bool was_cut = batch.rows() < samples.size();
      samples.resize(was_cut ? std::min(rows.size(), 2 * batch.rows()) : rows.size());
      std::ranges::transform(rows.first(samples.size()), samples.begin(), &RowPlace::place);
      hint_at(set_, samples, order_.columns);
      batch.read_some(set_, samples, order_.columns, 4 * run_bytes);
      add_run(rows.first(batch.rows()), batch, records);
      rows = rows.subspan(batch.rows());
    }
  };
  parallel_for(threads, threads, [&](size_t /*thread*/) {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      left = {};
      throw;
    }
  });
}

// Only a run of one row can be too large for `place`, and that starts at 0.
void GatheredWindow::add_run(std::span<RowPlace> rows, const Batch& batch, std::string& records) {
  for (uint32_t nth = 0; nth < rows.size(); ++nth) rows[nth].place = nth;
  std::ranges::sort(rows, {}, &RowPlace::row);
  records.clear();
  for (RowPlace& row : rows) {
    const uint64_t start = records.size();
    batch.save_row(row.place, records);
    row.place = static_cast<uint32_t>(start);
    sizes_[row.row] = std::min<uint64_t>(records.size() - start, UINT32_MAX);
  }
  SortedRun run{rows, records.size()};
  Context& context = set_.context();
  // Half is for the batches that are being read, and for a window that was misjudged.
  const uint64_t memory = context.memory().share(MemoryUse::kGatheredRows);
  std::unique_lock lock(mutex_);
  bool is_spilled = all_held_.count + run.bytes > memory / 2 && context.access().disk_cache > 0;
  try {
    if (is_spilled && !file_)
      file_ = std::make_unique<ScratchFile>(context.disk(), may_be_secret(set_));
    lock.unlock();
    if (is_spilled) run.offset = file_->add(records);
  } catch (const Error& error) {
    if (!lock) lock.lock();
    if (held_ + run.bytes > memory) {
      fail(error.code() == EFBIG ? ENOSPC : error.code(),
           "{}; rows wait there for their turn in this order, and disk_cache_dir names another "
           "place",
           error.what());
    }
    is_spilled = false;
  }
  if (!is_spilled) run.records = records;
  if (!lock) lock.lock();
  held_ += run.records.size();
  all_held_.count += run.records.size();
  total_bytes_ += run.bytes;
  runs_.push_back(std::move(run));
}

uint64_t GatheredWindow::batch_bytes() const {
  constexpr uint64_t kGoodRead = 16 << 10;
  return std::clamp<uint64_t>(runs_.size() * kGoodRead, 1 << 20, 16 << 20);
}

void GatheredWindow::read_some(uint64_t first, uint64_t stop, Batch& batch) const {
  const uint64_t begin = first - first_;
  uint64_t past = begin;
  for (uint64_t bytes = 0; past < stop - first_ && bytes < 2 * batch_bytes();) {
    const uint64_t next = std::min(past + order_.batch_step, stop - first_);
    for (; past < next; ++past) bytes += sizes_[past];
  }
  struct RunStretch {
    const SortedRun* run;
    std::span<const RowPlace> rows;
    uint64_t bytes;
  };
  std::vector<RunStretch> stretches;
  uint64_t bytes = 0;
  for (const SortedRun& run : runs_) {
    const auto from = std::ranges::lower_bound(run.rows, begin, {}, &RowPlace::row);
    const auto to = std::ranges::lower_bound(from, run.rows.end(), past, {}, &RowPlace::row);
    if (from == to) continue;
    stretches.push_back(
        {&run, {from, to}, (to == run.rows.end() ? run.bytes : to->place) - from->place});
    bytes += stretches.back().bytes;
  }
  const std::span<char> room = batch.start_loading(past - begin, order_.columns.size(), bytes);
  uint64_t at = 0;
  for (const auto& [run, rows, size] : stretches) {
    if (run->records.size() == run->bytes) {
      run->records.copy(room.data() + at, size, rows[0].place);
    } else {
      file_->read(run->offset + rows[0].place, room.subspan(at, size));
    }
    for (const RowPlace row : rows) at = batch.load_row(row.row - begin, at);
  }
}

}  // namespace shardfs
