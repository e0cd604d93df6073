#pragma once

#include <bit>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/dataset.h"

namespace shardfs {

// Some columns of some samples, in flat buffers. Its rows and columns count from 0, in the order in
// which they were asked for. For more rows than fit in memory, use a BatchReader.
class Batch {
 public:
  // Replaces the contents, and reuses their memory. The samples may come in any order, and repeat.
  // Throws at a damaged value.
  void read(const Dataset& set, std::span<const uint32_t> samples, std::span<const size_t> columns);
  // The same for as many of the first samples as take at most `most_bytes`. It reads all, or a
  // multiple of `step`, and at least `step` of them whatever they take.
  void read_some(const Dataset& set, std::span<const uint32_t> samples,
                 std::span<const size_t> columns, uint64_t most_bytes, size_t step = 1);

  size_t rows() const { return rows_; }
  size_t width() const { return width_; }
  // The memory that its values take.
  uint64_t bytes() const { return slots_.size() * sizeof(StoredCell) + bytes_.size(); }

  // Empty if the value is absent. The view lasts until the batch is changed or moved.
  std::optional<ValueView> value(size_t row, size_t column) const {
    const StoredCell slot = slots_[row * width_ + column];
    if (slot.holds == StoredCell::Holds::kNothing) return std::nullopt;
    if (slot.holds == StoredCell::Holds::kInteger) return std::bit_cast<int64_t>(slot.word);
    if (slot.holds == StoredCell::Holds::kFloat) return std::bit_cast<double>(slot.word);
    return std::string_view(bytes_.data() + slot.word, slot.length);
  }

  // The rest is for rows that wait elsewhere. This appends one as a record.
  void save_row(size_t row, std::string& records) const;
  // Empties the batch, and returns room for records of this many bytes in all.
  std::span<char> start_loading(size_t row_count, size_t column_count, uint64_t record_bytes);
  // Takes the record at this offset of that room for a row, and returns where it ends.
  uint64_t load_row(size_t row, uint64_t offset);

 private:
  // A value is a number's bits, or an offset and a length in `bytes_`.
  struct StoredCell {
    enum class Holds : uint8_t { kNothing, kInteger, kFloat, kBytes };

    uint64_t word = 0;
    uint64_t length : 56 = 0;
    Holds holds : 8 = Holds::kNothing;
  };

  StoredCell store(const ValueView& value, uint64_t most_bytes);
  void fill(const Dataset& set, std::span<const uint32_t> samples, std::span<const size_t> columns,
            uint64_t most_bytes);

  size_t rows_ = 0;
  size_t width_ = 0;
  std::vector<StoredCell> slots_;  // Row after row.
  std::string bytes_;
};

}  // namespace shardfs
