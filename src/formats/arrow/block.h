#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "formats/arrow/module.h"

namespace shardfs::columnar {

// Where a row lies among a block's entries and values.
struct EntryPosition {
  uint32_t entry = 0;
  uint32_t value = 0;
};

// A decoded run of one leaf, whose levels and values agree.
class RowBlock {
 public:
  // Throws unless the entries are `rows` rows of the leaf.
  RowBlock(const Field& leaf, Entries decoded, uint64_t first, uint64_t rows);

  uint64_t first_row() const { return first_row_; }  // In the shard.
  uint64_t end_row() const { return first_row_ + rows_; }
  // A copy of the rows from `first` to before `end`, which holds nothing of this block.
  RowBlock part(const Field& leaf, uint64_t first, uint64_t end) const;
  // About what one row takes.
  uint64_t bytes_of(uint64_t row) const;
  const Entries& entries() const { return entries_; }
  uint64_t bytes() const { return sizeof *this + entries_.bytes() + 8 * starts_.size(); }
  // Also takes end_row().
  EntryPosition start_of(uint64_t row) const {
    const auto nth = static_cast<uint32_t>(row - first_row_);
    return starts_.empty() ? EntryPosition{nth, nth} : starts_[nth];
  }

 private:
  Entries entries_;
  uint64_t first_row_;
  uint64_t rows_;
  std::vector<EntryPosition> starts_;  // Empty if each row is one value.
};

using RowBlockPtr = std::shared_ptr<const RowBlock>;

}  // namespace shardfs::columnar
