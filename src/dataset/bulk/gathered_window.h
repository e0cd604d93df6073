#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/context/scratch_file.h"
#include "dataset/bulk/ordered_rows.h"

namespace shardfs {

// Reads its rows in stored order, a few megabytes at a time. Each such run is sorted into the order
// that is wanted, and kept in memory or, past the budget, in a file. A batch then takes one stretch
// of each run.
class GatheredWindow final : public RowWindow {
 public:
  // The memory that each row takes besides its values.
  static constexpr uint64_t kIndexBytesPerRow = 12;

  // It has read all its rows when this returns.
  GatheredWindow(const Dataset& set, const RowOrder& order, uint64_t first, uint64_t end_row,
                 uint64_t guessed_row_bytes, size_t threads);
  ~GatheredWindow() override;

  uint64_t row_bytes() const override { return total_bytes_ / sizes_.size() + 1; }
  uint64_t batch_rows() const override { return batch_bytes() / row_bytes(); }
  void read_some(uint64_t first, uint64_t stop, Batch& batch) const override;

 private:
  // Until its run is made, `place` is the row's sample. Then it is where its record starts there.
  struct RowPlace {
    uint32_t place = 0;
    uint32_t row = 0;  // In the window.
  };
  struct SortedRun {
    std::span<const RowPlace> rows;
    uint64_t bytes = 0;
    std::string records = {};  // Empty if they are in the file, at this offset.
    uint64_t offset = 0;
  };
  // What the windows of a context hold in memory together.
  struct HeldBytes {
    std::atomic<uint64_t> count = 0;
  };

  void gather(uint64_t guessed_row_bytes, size_t threads);
  void add_run(std::span<RowPlace> rows, const Batch& batch, std::string& records);
  uint64_t batch_bytes() const;

  const Dataset& set_;
  const RowOrder& order_;
  const uint64_t first_;
  HeldBytes& all_held_;
  std::vector<RowPlace> places_;
  std::vector<uint32_t> sizes_;  // Of the records, by row, up to the most that fits.
  std::mutex mutex_;             // It guards the members below while the rows are gathered.
  std::vector<SortedRun> runs_;
  uint64_t total_bytes_ = 0;
  uint64_t held_ = 0;
  std::unique_ptr<ScratchFile> file_;
};

}  // namespace shardfs
