#include "dataset/batch.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/fail.h"

namespace shardfs {
namespace {

// Ends a read whose values take more than they may.
struct BatchIsFull : std::exception {};

}  // namespace

void Batch::read(const Dataset& set, std::span<const uint32_t> samples,
                 std::span<const size_t> columns) {
  fill(set, samples, columns, UINT64_MAX);
}

// Sizes are known only once values are read, and a format may read a column at a time. So a read
// that does not fit starts again with fewer samples.
void Batch::read_some(const Dataset& set, std::span<const uint32_t> samples,
                      std::span<const size_t> columns, uint64_t most_bytes, size_t step) {
  while (true) {
    try {
      return fill(set, samples, columns, samples.size() <= step ? UINT64_MAX : most_bytes);
    } catch (const BatchIsFull&) {
      samples = samples.first(std::max<size_t>(samples.size() / 4 / step, 1) * step);
    }
  }
}

void Batch::fill(const Dataset& set, std::span<const uint32_t> samples,
                 std::span<const size_t> columns, uint64_t most_bytes) {
  std::vector<WantedSample> wanted_rows(samples.size());
  for (uint32_t row = 0; row < wanted_rows.size(); ++row) wanted_rows[row] = {samples[row], row};
  if (!std::ranges::is_sorted(samples)) std::ranges::sort(wanted_rows, {}, &WantedSample::sample);
  if (!wanted_rows.empty()) require_position(set, wanted_rows.back().sample);
  start_loading(samples.size(), columns.size(), 0);
  std::vector<WantedColumn> wanted;
  for (size_t nth = 0; nth < width_; ++nth) {
    wanted.push_back({columns[nth], [this, nth, most_bytes](uint64_t row, const ValueView& value) {
                        slots_[row * width_ + nth] = store(value, most_bytes);
                      }});
  }
  set.read_values(wanted_rows, wanted, rethrow);
}

Batch::StoredCell Batch::store(const ValueView& value, uint64_t most_bytes) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return {std::bit_cast<uint64_t>(*integer), 0, StoredCell::Holds::kInteger};
  if (const auto* real = std::get_if<double>(&value))
    return {std::bit_cast<uint64_t>(*real), 0, StoredCell::Holds::kFloat};
  const auto text = std::get<std::string_view>(value);
  if (bytes_.size() + text.size() > most_bytes) throw BatchIsFull();
  bytes_ += text;
  return {bytes_.size() - text.size(), text.size(), StoredCell::Holds::kBytes};
}

// A cell is what it holds, and then a number's bits, or a length and the bytes.
void Batch::save_row(size_t row, std::string& records) const {
  for (const StoredCell slot : std::span(slots_).subspan(row * width_, width_)) {
    records += static_cast<char>(slot.holds);
    if (slot.holds == StoredCell::Holds::kNothing) continue;
    const bool is_bytes = slot.holds == StoredCell::Holds::kBytes;
    append_little<uint64_t>(records, is_bytes ? uint64_t{slot.length} : slot.word);
    if (is_bytes) records.append(bytes_, slot.word, slot.length);
  }
}

std::span<char> Batch::start_loading(size_t row_count, size_t column_count, uint64_t record_bytes) {
  rows_ = row_count;
  width_ = column_count;
  slots_.assign(rows_ * width_, {});
  bytes_.resize(record_bytes);
  return bytes_;
}

uint64_t Batch::load_row(size_t row, uint64_t offset) {
  for (StoredCell& slot : std::span(slots_).subspan(row * width_, width_)) {
    const auto holds = static_cast<StoredCell::Holds>(bytes_[offset++]);
    if (holds == StoredCell::Holds::kNothing) continue;
    const auto word = load_little<uint64_t>(&bytes_[offset]);
    offset += sizeof word;
    const bool is_bytes = holds == StoredCell::Holds::kBytes;
    slot = {is_bytes ? offset : word, is_bytes ? word : 0, holds};
    offset += slot.length;
  }
  return offset;
}

}  // namespace shardfs
