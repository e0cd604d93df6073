#include "dataset/bulk/ordered_rows.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/bulk/gathered_window.h"
#include "dataset/bulk/hints.h"

namespace shardfs {
namespace {

// Reads its rows from the set when they are wanted.
class DirectWindow final : public RowWindow {
 public:
  DirectWindow(const Dataset& set, const RowOrder& order, uint64_t end_row, uint64_t guessed_bytes)
      : RowWindow(end_row), set_(set), order_(order), row_bytes_(guessed_bytes) {}

  uint64_t row_bytes() const override { return row_bytes_; }
  uint64_t batch_rows() const override { return kBatchBytes / row_bytes_; }

  void read_some(uint64_t first, uint64_t stop, Batch& batch) const override {
    std::vector<uint32_t> samples(stop - first);
    for (uint32_t& sample : samples) sample = order_.sample_at(first++);
    hint_at(set_, samples, order_.columns);
    batch.read_some(set_, samples, order_.columns, 4 * kBatchBytes, order_.batch_step);
    row_bytes_ = batch.bytes() / batch.rows() + 1;
  }

 private:
  static constexpr uint64_t kBatchBytes = 2 << 20;

  const Dataset& set_;
  const RowOrder& order_;
  mutable std::atomic<uint64_t> row_bytes_;
};

bool is_in_stored_order(const RowOrder& order, uint64_t first, uint64_t end) {
  InterruptPoll poll;
  for (uint32_t last = 0; first < end; ++first) {
    poll();
    const uint32_t sample = order.sample_at(first);
    if (sample < std::exchange(last, sample)) return false;
  }
  return true;
}

bool fits_disk(const Dataset& set, uint64_t row_bytes) try {
  Context& context = set.context();
  return context.access().disk_cache > 0 &&
         set.size() <= context.disk().largest_file(DiskUse::kBlocks) / 2 / row_bytes;
} catch (const Error&) {
  return false;
}

}  // namespace

size_t OrderedRows::thread_count() const {
  // Those that read from a server mostly wait. Each has a batch, so memory sets a bound too.
  const uint64_t memory = set_.context().memory().share(MemoryUse::kGatheredRows);
  return std::min<uint64_t>(std::max<size_t>(core_count(), set_.is_remote() ? 8 : 1),
                            std::max<uint64_t>(memory >> 24, 2));
}

RowWindowPtr OrderedRows::window_at(uint64_t row) {
  const auto lock = lock_interruptibly(making_);
  const auto add_window = [&](uint64_t first, uint64_t end) {
    newest_ = make_window(first, end - first);
    newest_rows_ = newest_->end() - first;
    windows_[first] = newest_;
  };
  // All ranges are to share the first window, whichever of their readers comes first.
  if (order_.pace == Pace::kWholeSoonest && newest_rows_ == 0) add_window(0, order_.size);
  std::erase_if(windows_, [](const auto& entry) { return entry.second.expired(); });
  const auto after = windows_.upper_bound(row);
  if (after != windows_.begin()) {
    if (RowWindowPtr known = std::prev(after)->second.lock(); known && row < known->end())
      return known;
  }
  add_window(row, after == windows_.end() ? order_.size : after->first);
  return newest_;
}

RowWindowPtr OrderedRows::make_window(uint64_t first, uint64_t most_rows) {
  constexpr uint64_t kFirstRows = 64;
  constexpr uint64_t kLargeRow = 8 << 20;  // A page has few of these, if more than one.
  // A read of less than this costs more for finding its bytes than for moving them.
  const uint64_t small_row = set_.is_remote() ? 256 << 10 : 16 << 10;
  const uint64_t memory = set_.context().memory().share(MemoryUse::kGatheredRows);
  const uint64_t left = most_rows;
  const auto end_after = [&](uint64_t rows) {
    const uint64_t step = order_.batch_step;
    return first +
           (rows >= left ? left : std::min(std::max<uint64_t>(rows / step, 1) * step, left));
  };
  uint64_t row_bytes = newest_ ? newest_->row_bytes() : order_.row_bytes;
  newest_ = nullptr;
  most_rows = std::min(most_rows, memory / 2 / GatheredWindow::kIndexBytesPerRow);
  if (row_bytes == 0) row_bytes = probed_row_bytes(first, end_after(most_rows));
  if (order_.pace == Pace::kFirstSoon) {
    const uint64_t first_rows = std::clamp<uint64_t>(kLargeRow / row_bytes, 1, kFirstRows);
    most_rows = std::min(most_rows, std::max(8 * newest_rows_, first_rows));
  }

  // Each growing window would decode the pages anew, so the format had better keep them itself.
  const bool keeps_pages = order_.pace == Pace::kFirstSoon && row_bytes >= small_row &&
                           set_.prefers_batches() && fits_disk(set_, row_bytes);
  const bool is_costly = (set_.prefers_batches() && row_bytes < kLargeRow && !keeps_pages) ||
                         (set_.is_remote() && row_bytes < small_row);
  const uint64_t end = end_after(most_rows);
  if ((!is_costly && row_bytes >= small_row) || is_in_stored_order(order_, first, end))
    return std::make_shared<DirectWindow>(set_, order_, end, row_bytes);
  const uint64_t room = is_costly ? room_for((end - first) * row_bytes) : memory / 4;
  return std::make_shared<GatheredWindow>(set_, order_, first,
                                          end_after(std::min(most_rows, room / row_bytes)),
                                          row_bytes, thread_count());
}

// The rows are spread, since an order by size starts with its smallest. A window in stored order
// learns their size as it goes, and reaching a late row of it can take a round trip for each page.
uint64_t OrderedRows::probed_row_bytes(uint64_t first, uint64_t end) const {
  constexpr uint64_t kEnough = 1 << 20;
  const uint64_t count =
      order_.pace == Pace::kFirstSoon || is_in_stored_order(order_, first, end) ? 1 : 8;
  uint64_t bytes = 0;
  uint64_t rows = 0;
  for (Batch batch; rows < count && bytes < kEnough; ++rows) {
    const uint32_t sample =
        order_.sample_at(first + (order_.size - first - 1) * (rows * 3 % count) / count);
    batch.read(set_, {&sample, 1}, order_.columns);
    bytes += batch.bytes();
  }
  return bytes / rows + 1;
}

// What one window may take, if the rows that it could have take `bytes`. Where they need several
// windows, one is gathered while another is read.
uint64_t OrderedRows::room_for(uint64_t bytes) {
  constexpr uint64_t kMostPasses = 16;
  Context& context = set_.context();
  const uint64_t memory = context.memory().share(MemoryUse::kGatheredRows) / 2;
  if (bytes <= memory) return UINT64_MAX;
  const uint64_t bound = context.access().disk_cache;
  std::string fault;
  uint64_t disk = 0;
  try {
    if (bound > 0) disk = context.disk().largest_file(DiskUse::kBlocks);
  } catch (const Error& error) {
    fault = error.what();
  }
  if (bytes <= memory + disk) return UINT64_MAX;
  const uint64_t room = (memory + disk) / 2;
  if (order_.pace == Pace::kFirstSoon) return room;
  const uint64_t passes = bytes / room + 1;
  const std::string cost =
      fmt::format("{}: in this order it takes {} passes, as {} of it cannot wait on the disk",
                  set_.path(), passes, size_text(bytes));
  if (disk == bound) {
    if (!std::exchange(has_warned_, true)) log_line(cost + "; a larger disk_cache makes it one");
    return room;
  }
  if (fault.empty()) fault = context.disk().folder(DiskUse::kBlocks) + ": the disk is too full";
  const std::string line = fmt::format("{}: {}; disk_cache_dir names another place", cost, fault);
  if (passes > kMostPasses) fail(ENOSPC, "{}", line);
  if (!std::exchange(has_warned_, true)) log_line(line);
  return room;
}

}  // namespace shardfs
