#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/mindrecord/index/sqlite.h"

namespace shardfs {

// Of a decoded number or string, or of the bytes that are stored for a blob column.
uint32_t checksum_of(const ValueView& value);

// How the table lays out the checksums of a schema's rows.
class ChecksumLayout {
 public:
  explicit ChecksumLayout(const Schema& schema);

  // The columns by name, as MindSpore's append may reorder those in the header.
  const std::vector<uint32_t>& order() const { return order_; }
  // No entry of the table reaches across a multiple of this.
  uint64_t rows_per_block() const;

 private:
  std::vector<uint32_t> order_;
};

// The checksums of one block of rows, or of several that follow each other.
struct ChecksumBlock {
  uint64_t first_row = 0;
  size_t columns = 0;
  std::vector<uint8_t> is_known;  // By row.
  std::vector<uint32_t> sums;     // By row, and then by column.
  bool is_damaged = false;        // Some of its entries are, and their rows count as having none.

  bool holds(uint64_t row) const { return row - first_row < is_known.size(); }
  // An element per column; none if the row has no checksums.
  std::span<const uint32_t> of(uint64_t row) const {
    if (is_known[row - first_row] == 0) return {};
    return {&sums[(row - first_row) * columns], columns};
  }
};

bool has_checksum_table(const Database& index);
// From the block that has `row` on.
ChecksumBlock read_checksums(const Database& index, const ChecksumLayout& layout, uint64_t row,
                             uint64_t blocks = 1);

class ChecksumWriter {
 public:
  // Keeps a reference to `index`.
  ChecksumWriter(const Database& index, const Schema& schema) : index_(index), layout_(schema) {}

  // Rows come in rising order, each with an element per column.
  void add(uint64_t row, std::span<const uint32_t> sums);
  void flush();

 private:
  void end_entry();

  const Database& index_;
  const ChecksumLayout layout_;
  std::optional<Statement> insert_;
  uint64_t first_row_ = 0;
  uint64_t end_row_ = 0;
  std::string entry_;
  std::vector<std::pair<uint64_t, std::string>> held_;  // Whole entries, with their first rows.
  uint64_t held_bytes_ = 0;
};

}  // namespace shardfs
