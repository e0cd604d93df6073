#include "formats/arrow/kept_rows.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace shardfs::columnar {
namespace {

// An element of a page's index. The last one only says where the others end. A stretch is its
// definitions, its repetitions, its texts' lengths, and then its values.
struct StretchStart {
  uint64_t offset = 0;
  uint32_t first_row = 0;
  uint32_t entries = 0;
  uint32_t texts = 0;
  uint32_t lone_value_bytes = 0;  // If it is one row, and that is nothing but its values.
};

std::pair<StretchStart, StretchStart> stretch_with(const KeptPage& page, uint64_t row) {
  const auto at = [&](size_t nth) {
    return load_little<StretchStart>(page.index().data() + nth * sizeof(StretchStart));
  };
  size_t low = 0;
  for (size_t high = page.index().size() / sizeof(StretchStart) - 1; high - low > 1;) {
    const size_t middle = low + (high - low) / 2;
    (at(middle).first_row <= row ? low : high) = middle;
  }
  return {at(low), at(low + 1)};
}

void append_levels(std::string& out, const std::vector<int16_t>& all, uint32_t first,
                   uint32_t end) {
  if (!all.empty())
    out.append(reinterpret_cast<const char*>(all.data() + first), (end - first) * sizeof(int16_t));
}

std::vector<int16_t> take_levels(ByteReader& in, uint32_t count) {
  std::vector<int16_t> levels(count);
  in.take(count * sizeof(int16_t)).copy(reinterpret_cast<char*>(levels.data()), SIZE_MAX);
  return levels;
}

}  // namespace

void KeptRowsWriter::add(const RowBlock& block) {
  constexpr uint64_t kStretchBytes = 3 << 10;
  for (uint64_t first = block.first_row(), end = first; first < block.end_row(); first = end) {
    uint64_t bytes = block.bytes_of(end++);
    while (end < block.end_row() && (bytes += block.bytes_of(end)) <= kStretchBytes) ++end;
    add_stretch(block, first, end);
  }
  end_row_ = block.end_row();
}

void KeptRowsWriter::add_stretch(const RowBlock& block, uint64_t first, uint64_t end) {
  const Entries& entries = block.entries();
  const EntryPosition from = block.start_of(first);
  const EntryPosition to = block.start_of(end);
  const uint32_t values = to.value - from.value;
  const auto texts = is_held_as_text(leaf_.kind)
                         ? std::span(entries.texts).subspan(from.value, values)
                         : std::span<const std::string_view>();
  levels_.clear();
  append_levels(levels_, entries.definitions, from.entry, to.entry);
  append_levels(levels_, entries.repetitions, from.entry, to.entry);
  for (const std::string_view text : texts) append_little<uint32_t>(levels_, text.size());
  sink_(levels_);
  uint64_t value_bytes = 0;
  const auto add_values = [&](std::string_view bytes) {
    sink_(bytes);
    value_bytes += bytes.size();
  };
  std::ranges::for_each(texts, add_values);
  if (is_held_as_number(leaf_.kind)) {
    const size_t width = number_width(leaf_.kind);
    add_values(std::string_view(entries.numbers).substr(from.value * width, values * width));
  }
  const bool is_lone = end - first == 1 && values == to.entry - from.entry;
  const StretchStart start = {size_, static_cast<uint32_t>(first), to.entry - from.entry,
                              static_cast<uint32_t>(texts.size()),
                              is_lone ? static_cast<uint32_t>(value_bytes) : 0};
  append_little(index_, start);
  size_ += levels_.size() + value_bytes;
}

std::string KeptRowsWriter::finish() {
  append_little(index_, StretchStart{size_, static_cast<uint32_t>(end_row_)});
  return std::move(index_);
}

RowBlockPtr load_kept_rows(const KeptPage& page, const Field& leaf, uint64_t row) {
  const auto [start, next] = stretch_with(page, row);
  const uint64_t size = next.offset - start.offset;
  const std::shared_ptr<char[]> bytes = std::make_unique_for_overwrite<char[]>(size);
  if (!page.read(start.offset, {bytes.get(), size})) return nullptr;
  ByteReader in({bytes.get(), size});
  Entries entries;
  entries.definitions = take_levels(in, start.entries);
  if (leaf.repeated_at > 0) entries.repetitions = take_levels(in, start.entries);
  entries.texts.reserve(start.texts);
  for (ByteReader lengths(in.take(start.texts * sizeof(uint32_t))); lengths.remaining() > 0;)
    entries.texts.push_back(in.take(lengths.little<uint32_t>()));
  entries.numbers = in.take(in.remaining());
  if (start.texts > 0) {
    entries.owner = {bytes, bytes.get()};
    entries.owned_bytes = size;
  }
  return std::make_shared<RowBlock>(leaf, std::move(entries), start.first_row,
                                    next.first_row - start.first_row);
}

std::optional<FileExtent> kept_value_place(const KeptPage& page, uint64_t row) {
  const auto [start, next] = stretch_with(page, row);
  if (start.lone_value_bytes == 0) return std::nullopt;
  return FileExtent{next.offset - start.lone_value_bytes, start.lone_value_bytes};
}

}  // namespace shardfs::columnar
