#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "formats/mindrecord/index/checksum_table.h"

namespace shardfs {

class ShardSet;

// Finds the checksums of a set's rows, on one thread. What it reads is shared with all others.
class ChecksumFinder {
 public:
  explicit ChecksumFinder(const ShardSet& set) : set_(set) {}

  // An element per column, or none if the row has no checksums. Valid until the next call.
  std::span<const uint32_t> of(size_t shard, uint64_t row);
  // Whether damage to the table has taken checksums of the row that was last asked for, or near it.
  bool has_lost_some() const;

  // The CRC-32C of a large value up to the end of each of its pieces. `compute` runs if they are
  // not remembered, and throws if the value is damaged.
  using PieceSums = std::vector<uint32_t>;
  std::shared_ptr<const PieceSums> of_pieces(uint64_t sample, size_t column,
                                             const std::function<PieceSums()>& compute) const;

 private:
  struct Table;

  const ShardSet& set_;
  size_t shard_ = 0;
  std::shared_ptr<const Table> table_;
  std::shared_ptr<const ChecksumBlock> block_;
};

}  // namespace shardfs
