#pragma once

#include <atomic>
#include <optional>

#include "formats/arrow/block.h"
#include "formats/arrow/page_policy.h"
#include "formats/arrow/placed_rows.h"
#include "formats/common/decoded_pages.h"
#include "formats/common/format.h"
#include "shardfs/error.h"

namespace shardfs::columnar {

// A named index of evenly spaced numbers, which pandas keeps only in a file's metadata.
struct RangeIndex {
  std::string name;  // Empty if the file has none.
  int64_t start = 0;
  int64_t step = 0;

  int64_t at(uint64_t row) const { return static_cast<int64_t>(start + row * step); }
};

// A large value of which any part can be read without the rest.
struct LoneValue {
  uint64_t size = 0;
  // False if it has to be found anew.
  std::function<bool(uint64_t offset, std::span<char> buffer)> read;
};

// One Parquet or Arrow file. Thread-safe. What it decodes stays in a cache that all shards share,
// or in the disk cache if PagePolicy says so.
class ColumnarShard {
 public:
  using TableOpener = std::unique_ptr<Table> (*)(Input);

  ColumnarShard(ShardBytes bytes, TableOpener open, IfCutShort if_cut_short);

  const ByteSource& bytes() const { return *bytes_; }
  const ByteSource::Status& status() const { return status_; }
  // Of a salvaged shard: a line that names it.
  const std::string& damage() const { return damage_; }
  // Not even its schema is left, so it has no table.
  bool is_lost() const { return !table_; }
  const Table& table() const { return *table_; }
  // The value of a key of its schema, or nothing.
  std::string_view metadata(std::string_view key) const;
  const RangeIndex& range_index() const { return range_index_; }
  uint64_t rows() const { return first_rows_.back(); }
  // Of each group, and then rows().
  const std::vector<uint64_t>& first_rows() const { return first_rows_; }
  size_t group_of(uint64_t row) const;

  RowBlockPtr block(const Field& leaf, uint64_t row, const RowDemand& demand) const;
  // Of a leaf that is bytes, or one list of numbers, if it can be read without its page.
  // Otherwise this sets `found` as block() would.
  std::optional<LoneValue> lone_value(const Field& leaf, uint64_t row, const RowDemand& demand,
                                      RowBlockPtr& found) const;
  // The run that block() would decode, with its rows counted in the shard. Its extent is empty if
  // block() would read nothing now.
  RowRun run_of(const Field& leaf, uint64_t row) const;
  // Where these rows of one group lie, as their opened chunk tells. Empty if it does not.
  FileExtent extent_of(const Field& leaf, uint64_t first, uint64_t last) const;
  // These two are as LeafChunk's.
  std::vector<std::string> dictionary(const Field& leaf, size_t group) const;
  std::optional<uint64_t> length_of(const Field& leaf, uint64_t row) const;

 private:
  // Where a row is. It has a block, or a page of that name in the disk cache, or else places.
  struct FoundRow {
    RowBlockPtr block = {};
    KeptPagePtr page = {};
    std::string name = {};
    PlacedRowsPtr places = {};
  };

  template <typename Body>
  auto with_run(const Field& leaf, uint64_t row, const RowDemand& demand, const Body& body) const;
  FoundRow find(const Field& leaf, uint64_t row, const RowDemand& demand) const;
  FoundRow find_in_run(const Field& leaf, uint64_t row, const RowDemand& demand,
                       const LeafChunk& chunk, const RowRun& run, uint64_t base) const;
  FoundRow find_kept(std::string name) const;
  FoundRow kept_chunk(const Field& leaf, uint64_t row) const;
  RowBlockPtr block_of(const FoundRow& found, const Field& leaf, uint64_t row) const;
  RowBlockPtr decode(const Field& leaf, const LeafChunk& chunk, const RowRun& run, uint64_t base,
                     RowDemand::Kind kind = RowDemand::kJump) const;
  bool try_place(const Field& leaf, const RowBlock& page, const RowDemand& demand) const;
  PlacedRowsPtr places_of(const Field& leaf, uint64_t first) const;
  void consider_chunk(const Field& leaf, uint64_t row, const RowDemand& demand,
                      const LeafChunk& chunk) const;
  void keep_lone_rows(const Field& leaf, const RowDemand& demand, const RowBlock& page) const;
  RowBlockPtr lone_row(const Field& leaf, uint64_t row) const;
  RowBlockPtr stretch(const Field& leaf, uint64_t row, const RowBlock* page) const;

  ShardBytes bytes_;
  ByteSource::Status status_ = bytes_->status();
  MemoryBudget& memory_ = bytes_->context().memory();
  PagePolicy& policy_ = bytes_->context().state<PagePolicy>();
  mutable DecodedPages pages_{*bytes_};
  mutable std::atomic<bool> has_stretches_ = false;
  mutable std::atomic<bool> has_lone_rows_ = false;
  uint64_t serial_;
  std::shared_ptr<const Table> table_;
  std::vector<uint64_t> first_rows_ = {0};
  RangeIndex range_index_;
  std::string damage_;
};

using ShardPtr = std::shared_ptr<const ColumnarShard>;

}  // namespace shardfs::columnar
