#include "formats/mindrecord/read/checksums.h"

#include <algorithm>
#include <array>

#include "base/cache.h"
#include "base/fail.h"
#include "base/log.h"
#include "formats/mindrecord/read/row_reader.h"

namespace shardfs {
namespace {

// `build` gives the object and about what it takes.
template <typename T, typename Build>
std::shared_ptr<const T> remembered(const ShardSet& set, std::array<uint64_t, 3> key,
                                    const Build& build) {
  constexpr uint64_t kEntryBytes = 400;

  return set.recent_checksums().get<T>(
      {reinterpret_cast<const char*>(key.data()), sizeof key}, [&] {
        auto [object, bytes] = build();
        return Cache::Item{std::make_shared<T>(std::move(object)), bytes + kEntryBytes};
      });
}

enum RememberedKind : uint8_t {
  kRememberedTable,
  kRememberedBlock,
  kRememberedPieces,
  kRememberedStretches
};

std::shared_ptr<const ChecksumFinder::PieceSums> remembered_numbers(
    const ShardSet& set, std::array<uint64_t, 3> key,
    const std::function<ChecksumFinder::PieceSums()>& compute) {
  return remembered<ChecksumFinder::PieceSums>(set, key, [&] {
    ChecksumFinder::PieceSums numbers = compute();
    const uint64_t bytes = numbers.size() * sizeof(uint32_t);
    return std::pair(std::move(numbers), bytes);
  });
}

// Also asks an index that is set aside: a flipped bit in a row may be the very reason for that.
bool try_checksum_query(const Shard& shard, const std::function<void(const Database&)>& query) {
  try {
    shard.index.query(query);
    return true;
  } catch (const DataError&) {
    return false;
  }
}

bool blobs_agree(RowReader& reader, uint64_t sample, std::span<const uint32_t> sums) {
  const std::vector<Column>& columns = reader.set().schema().columns;
  for (size_t column = 0; column < sums.size(); ++column) {
    if (!columns[column].is_blob()) continue;
    if (checksum_of(reader.peek(sample, column, UINT64_MAX)) != sums[column]) return false;
  }
  return std::ranges::any_of(columns, &Column::is_blob);
}

// Whether the index was made for other rows. Their values alone cannot tell, as enough flipped bits
// look like other rows. But those change neither a row's size nor the number of rows.
bool is_of_other_rows(const ShardSet& set, size_t shard_id, const ChecksumLayout& layout) {
  constexpr uint64_t kMostProbed = 16;
  const Shard& shard = *set.shards()[shard_id];
  uint64_t indexed_rows = 0;
  try_checksum_query(shard, [&](const Database& index) {
    Statement last(index, "SELECT ROW_ID FROM INDEXES ORDER BY ROW_ID DESC LIMIT 1");
    if (last.step()) indexed_rows = static_cast<uint64_t>(last.integer(0)) + 1;
  });
  const uint64_t rows = std::min(indexed_rows, shard.file.rows());
  const uint64_t probes = std::min(kMostProbed, rows);
  RowReader reader(set);
  int64_t lead_of_differing = 0;
  for (uint64_t probe = 0; probe < probes; ++probe) {
    const uint64_t row = probe * rows / probes;
    const uint64_t sample = set.first_sample(shard_id) + row;
    try_checksum_query(shard, [&](const Database& index) {
      Statement select(index, fmt::format("{} WHERE ROW_ID={}", ShardIndex::select_sql(), row));
      if (!select.step()) return;
      const RowPosition at = ShardIndex::read_position(select);
      const uint64_t size = at.raw.end - at.raw.begin + at.blob.end - at.blob.begin;
      const bool fits = size == reader.sample_size(sample) &&
                        (indexed_rows == shard.file.rows() ||
                         blobs_agree(reader, sample, read_checksums(index, layout, row).of(row)));
      lead_of_differing += fits ? -1 : 1;
    });
  }
  return lead_of_differing > 0;
}

}  // namespace

struct ChecksumFinder::TableFacts {
  std::optional<ChecksumLayout> layout;  // Empty if the shard has no checksums.
  bool is_damaged = false;
};

std::span<const uint32_t> ChecksumFinder::look_up(size_t shard_id, uint64_t row) {
  const Shard& shard = *set_.shards()[shard_id];
  if (!table_ || shard_id != shard_) {
    block_.reset();
    table_ = remembered<TableFacts>(set_, {kRememberedTable, shard_id}, [&] {
      TableFacts table;
      const bool is_read = try_checksum_query(shard, [&](const Database& index) {
        if (has_checksum_table(index)) table.layout.emplace(set_.schema());
      });
      const bool is_sound = shard.index.problem().empty();
      table.is_damaged = !is_read && is_sound;
      if (table.layout && !is_sound && is_of_other_rows(set_, shard_id, *table.layout))
        table.layout.reset();
      return std::pair(std::move(table), set_.schema().columns.size() * sizeof(uint32_t));
    });
    shard_ = shard_id;
  }
  if (!table_->layout) return {};
  const ChecksumLayout& layout = *table_->layout;
  if (read_run(layout, row)) return block_->of(row);

  const uint64_t first = row - row % layout.rows_per_block();
  block_ = remembered<ChecksumBlock>(set_, {kRememberedBlock, shard_id, first}, [&] {
    ChecksumBlock block{first, 0, std::vector<uint8_t>(layout.rows_per_block()), {}, true};
    try_checksum_query(shard,
                       [&](const Database& index) { block = read_checksums(index, layout, row); });
    if (block.is_damaged) {
      log_line(fmt::format(
          "{}: the checksums near row {} cannot be read, so those rows are not verified",
          shard.file.path(), row));
    }
    const uint64_t bytes = block.sums.size() * sizeof(uint32_t) + block.is_known.size();
    return std::pair(std::move(block), bytes);
  });
  return block_->of(row);
}

uint64_t ChecksumFinder::blocks_ahead(const ChecksumLayout& layout, uint64_t row) const {
  constexpr uint64_t kMostBlocks = 32;
  constexpr uint64_t kGrowth = 4;
  const uint64_t block_rows = layout.rows_per_block();
  if (scan_end_ > row) return std::min((scan_end_ - row) / block_rows + 1, kMostBlocks);
  const bool is_in_order = block_ && row > 0 && block_->holds(row - 1);
  return is_in_order ? std::min(block_->is_known.size() / block_rows * kGrowth, kMostBlocks) : 1;
}

bool ChecksumFinder::read_run(const ChecksumLayout& layout, uint64_t row) {
  const uint64_t blocks = blocks_ahead(layout, row);
  if (blocks == 1 || has_met_damage_) return false;
  auto run = std::make_shared<ChecksumBlock>();
  const bool is_read = try_checksum_query(*set_.shards()[shard_], [&](const Database& index) {
    *run = read_checksums(index, layout, row, blocks);
  });
  // Block by block, damage takes only the checksums that it has hit.
  if (!is_read || run->is_damaged) {
    has_met_damage_ = true;
    return false;
  }
  block_ = std::move(run);
  return true;
}

bool ChecksumFinder::has_lost_some() const {
  return (table_ && table_->is_damaged) || (block_ && block_->is_damaged);
}

std::shared_ptr<const ChecksumFinder::PieceSums> ChecksumFinder::of_pieces(
    uint64_t sample, size_t column, const std::function<PieceSums()>& compute) const {
  return remembered_numbers(set_, {kRememberedPieces, sample, column}, compute);
}

std::shared_ptr<const ChecksumFinder::PieceSums> ChecksumFinder::of_stretches(
    uint64_t sample, size_t column, const std::function<PieceSums()>& compute) const {
  return remembered_numbers(set_, {kRememberedStretches, sample, column}, compute);
}

}  // namespace shardfs
