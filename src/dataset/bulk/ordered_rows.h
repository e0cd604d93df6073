#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "dataset/batch.h"

namespace shardfs {

enum class Pace : uint8_t {
  kFirstSoon,     // For a caller that may stop early, or has work to get on with: windows grow.
  kWholeSoonest,  // For one that reads all: the first window is as large as there is room for.
};

// These columns of these samples, in this order. Samples may repeat.
struct RowOrder {
  uint64_t size = 0;
  std::function<uint32_t(uint64_t row)> sample_at;  // Any thread may call it.
  std::vector<size_t> columns;
  Pace pace = Pace::kFirstSoon;
  // Each batch but the last has a multiple of this many rows, if reading starts at such a multiple.
  size_t batch_step = 1;
  // About what a row takes, if the caller knows. Otherwise some rows are read to find out.
  uint64_t row_bytes = 0;
};

// Consecutive rows of an order, which are cheap to read. Thread-safe.
class RowWindow {
 public:
  explicit RowWindow(uint64_t end_row) : end_(end_row) {}
  virtual ~RowWindow() = default;

  uint64_t end() const { return end_; }
  // About what a row takes in a batch.
  virtual uint64_t row_bytes() const = 0;
  // How many rows are best read at once.
  virtual uint64_t batch_rows() const = 0;
  // Reads the rows from `first` to before `stop`, or only the first of them if they are large.
  virtual void read_some(uint64_t first, uint64_t stop, Batch& batch) const = 0;

 private:
  uint64_t end_;
};

using RowWindowPtr = std::shared_ptr<const RowWindow>;

// Cuts an order into windows. One that jumps about is gathered: read in stored order, and kept in
// memory or on the disk. It holds nothing for the rows outside its windows, so the order may be a
// formula over a billion rows. Thread-safe, and it has no thread. The set must outlive it.
class OrderedRows {
 public:
  OrderedRows(const Dataset& set, RowOrder order) : set_(set), order_(std::move(order)) {}

  const RowOrder& order() const { return order_; }
  // How many threads it pays to read on.
  size_t thread_count() const;
  // A window that has the row. It must not outlive this object.
  RowWindowPtr window_at(uint64_t row);

 private:
  RowWindowPtr make_window(uint64_t first, uint64_t most_rows);
  uint64_t probed_row_bytes(uint64_t first, uint64_t end) const;
  uint64_t room_for(uint64_t bytes);

  const Dataset& set_;
  const RowOrder order_;
  std::timed_mutex making_;                                     // It guards the members below.
  std::map<uint64_t, std::weak_ptr<const RowWindow>> windows_;  // By their first rows.
  RowWindowPtr newest_;
  uint64_t newest_rows_ = 0;
  bool has_warned_ = false;
};

}  // namespace shardfs
