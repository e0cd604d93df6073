#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "formats/mindrecord/index/checksum_table.h"

namespace shardfs {

class ShardSet;

// Finds the checksums of a set's rows, on one thread. A block that it reads singly is shared with
// all others. For rows in order it reads many blocks at once, and keeps them to itself.
class ChecksumFinder {
 public:
  // A scan names the row of its shard at which it ends, and gets long runs from the start.
  explicit ChecksumFinder(const ShardSet& set, uint64_t scan_end = 0)
      : set_(set), scan_end_(scan_end) {}

  // An element per column, or none if the row has no checksums. Valid until the next call.
  std::span<const uint32_t> of(size_t shard, uint64_t row) {
    return block_ && shard == shard_ && block_->holds(row) ? block_->of(row) : look_up(shard, row);
  }
  // Whether damage to the table has taken checksums of the row that was last asked for, or near it.
  bool has_lost_some() const;

  // The CRC-32C of a large value up to the end of each of its pieces. `compute` runs if they are
  // not remembered, and throws if the value is damaged.
  using PieceSums = std::vector<uint32_t>;
  std::shared_ptr<const PieceSums> of_pieces(uint64_t sample, size_t column,
                                             const std::function<PieceSums()>& compute) const;
  // The same for the places of a large packed array's stretches.
  std::shared_ptr<const PieceSums> of_stretches(uint64_t sample, size_t column,
                                                const std::function<PieceSums()>& compute) const;

 private:
  struct TableFacts;

  std::span<const uint32_t> look_up(size_t shard, uint64_t row);
  uint64_t blocks_ahead(const ChecksumLayout& layout, uint64_t row) const;
  bool read_run(const ChecksumLayout& layout, uint64_t row);

  const ShardSet& set_;
  uint64_t scan_end_;
  bool has_met_damage_ = false;
  size_t shard_ = 0;
  std::shared_ptr<const TableFacts> table_;
  std::shared_ptr<const ChecksumBlock> block_;
};

}  // namespace shardfs
