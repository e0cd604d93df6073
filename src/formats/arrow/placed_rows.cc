#include "formats/arrow/placed_rows.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "formats/arrow/loader.h"
#include "formats/arrow/page_policy.h"

namespace shardfs::columnar {

bool PlacedRows::can_place(const Field& leaf, const RowBlock& page) {
  return !page.entries().pieces.empty() && leaf.repeated_at == 0 &&
         page.bytes() >= PagePolicy::kLeastBytes;
}

PlacedRows::PlacedRows(const RowBlock& page)
    : first_row_(page.first_row()), pieces_(page.entries().pieces) {
  const Entries& entries = page.entries();
  for (uint64_t row = first_row_; row < page.end_row(); ++row) {
    const EntryPosition at = page.start_of(row);
    RowPlace& place = rows_.emplace_back(RowPlace{0, 0, entries.definitions[at.entry]});
    if (page.start_of(row + 1).value == at.value) continue;
    place.start = entries.texts[at.value].data() - entries.page;
    place.size = entries.texts[at.value].size();
  }
}

PlacedRows::PlacedRows(std::string_view stored, uint64_t first_row) : first_row_(first_row) {
  ByteReader in(stored);
  rows_.resize(in.little<uint32_t>());
  for (RowPlace& row : rows_) row = in.little<RowPlace>();
  while (in.remaining() > 0) pieces_.push_back(in.little<PagePiece>());
}

std::string PlacedRows::stored() const {
  std::string out;
  append_little<uint32_t>(out, rows_.size());
  for (const RowPlace& row : rows_) append_little(out, row);
  for (const PagePiece& piece : pieces_) append_little(out, piece);
  return out;
}

uint64_t PlacedRows::bytes() const {
  return sizeof *this + rows_.capacity() * sizeof(RowPlace) +
         pieces_.capacity() * sizeof(PagePiece);
}

std::optional<uint64_t> PlacedRows::size_of(const Field& leaf, uint64_t row) const {
  const RowPlace& place = rows_.at(row - first_row_);
  return place.definition == leaf.defined_at ? std::optional<uint64_t>(place.size) : std::nullopt;
}

const PagePiece& PlacedRows::piece_at(uint64_t offset) const {
  return std::ranges::upper_bound(pieces_, offset, {}, &PagePiece::start)[-1];
}

FileExtent PlacedRows::extent_between(uint64_t start, uint64_t end) const {
  if (start == end) return {};
  const PagePiece& first = piece_at(start);
  const PagePiece& last = piece_at(end - 1);
  const uint64_t from = first.stored_at + (first.is_verbatim != 0 ? start - first.start : 0);
  const uint64_t to =
      last.stored_at + (last.is_verbatim != 0 ? end - last.start : last.stored_size);
  return {from, to - from};
}

FileExtent PlacedRows::extent_of(uint64_t row) const {
  const RowPlace& place = rows_.at(row - first_row_);
  return extent_between(place.start, place.start + place.size);
}

void PlacedRows::read(const ByteSource& file, const Table& table, uint64_t row, uint64_t offset,
                      std::span<char> buffer) const {
  offset += rows_.at(row - first_row_).start;
  // Otherwise each piece would wait for a round trip of its own.
  if (const FileExtent whole = extent_between(offset, offset + buffer.size()); file.is_remote())
    file.advise(whole.offset, whole.length, ByteSource::Advice::kWillRead);
  while (!buffer.empty()) {
    const PagePiece& piece = piece_at(offset);
    const uint64_t skipped = offset - piece.start;
    const std::span part = buffer.first(std::min(buffer.size(), piece.size - skipped));
    if (piece.is_verbatim != 0) {
      read_whole(file, piece.stored_at + skipped, part);
    } else {
      const auto decompress = [&] { return table.decompress(piece); };
      through_module(file.path(), decompress).copy(part.data(), part.size(), skipped);
    }
    offset += part.size();
    buffer = buffer.subspan(part.size());
  }
}

RowBlockPtr PlacedRows::block(const ByteSource& file, const Table& table, const Field& leaf,
                              uint64_t row) const {
  Entries entries;
  entries.definitions = {static_cast<int16_t>(rows_.at(row - first_row_).definition)};
  if (const auto size = size_of(leaf, row)) {
    const std::shared_ptr<char[]> bytes = std::make_unique_for_overwrite<char[]>(*size);
    read(file, table, row, 0, {bytes.get(), *size});
    entries.texts = {{bytes.get(), *size}};
    entries.owner = {bytes, bytes.get()};
    entries.owned_bytes = *size;
  }
  return std::make_shared<RowBlock>(leaf, std::move(entries), row, 1);
}

}  // namespace shardfs::columnar
