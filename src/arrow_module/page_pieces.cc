#include "arrow_module/page_pieces.h"

#include <arrow/util/compression.h>

#include <algorithm>

namespace shardfs::columnar {
namespace {

void skip_varint(std::string_view& bytes) {
  const auto last = std::ranges::find_if(bytes, [](uint8_t byte) { return byte < 0x80; });
  bytes.remove_prefix(std::min<size_t>(last - bytes.begin() + 1, bytes.size()));
}

// Arrow verifies a page's checksum, but does not tell whether there was one. In Thrift's compact
// form, the header starts with three numbers, and the checksum is the fourth.
bool may_have_checksum(std::string_view header) {
  constexpr char kNextNumber = 0x15;
  constexpr uint8_t kLaterField = 0x20;
  for (int field = 0; field < 3; ++field) {
    if (!header.starts_with(kNextNumber)) return true;
    header.remove_prefix(1);
    skip_varint(header);
  }
  return header.empty() || static_cast<uint8_t>(header[0]) < kLaterField;
}

// One element of a Snappy stream: some bytes as they are, or a repeat of earlier ones.
struct SnappyElement {
  uint64_t stored_size = 0;
  uint64_t size = 0;
  uint64_t distance = 0;  // It is 0 for bytes as they are.
};

SnappyElement first_element(std::string_view stream) {
  constexpr uint64_t kLongestInTag = 60;
  const auto number = [&](size_t bytes) {
    uint64_t value = 0;
    stream.copy(reinterpret_cast<char*>(&value), bytes, 1);
    return value;
  };
  const uint64_t tag = static_cast<uint8_t>(stream[0]);
  const uint64_t size = (tag >> 2) + 1;
  switch (tag & 3) {
    case 0: {
      if (size <= kLongestInTag) return {1 + size, size};
      const uint64_t long_size = number(size - kLongestInTag) + 1;
      return {1 + size - kLongestInTag + long_size, long_size};
    }
    case 1:
      return {2, (tag >> 2 & 7) + 4, (tag >> 5) << 8 | number(1)};
    case 2:
      return {3, size, number(2)};
    default:
      return {5, size, number(4)};
  }
}

// The usual compressors start afresh every 64 KiB. The format does not promise so, and a stream
// that looks back further has no pieces. Arrow has decompressed this one, so it is sound.
std::vector<PagePiece> snappy_pieces(std::string_view stream, uint64_t stored_end, uint32_t start) {
  constexpr uint32_t kBlockSize = 64 << 10;
  std::vector<PagePiece> pieces;
  skip_varint(stream);
  while (!stream.empty()) {
    PagePiece piece{.stored_at = stored_end - stream.size(), .start = start};
    SnappyElement element;
    while (!stream.empty() && piece.size < kBlockSize) {
      element = first_element(stream);
      if (element.distance > piece.size || element.stored_size > stream.size()) return {};
      stream.remove_prefix(element.stored_size);
      piece.stored_size += element.stored_size;
      piece.size += element.size;
    }
    if (element.size == piece.size) {
      piece = {stored_end - stream.size() - piece.size, piece.size, start, piece.size, 1};
    }
    pieces.push_back(piece);
    start += piece.size;
  }
  return pieces;
}

}  // namespace

std::vector<PagePiece> pieces_of(const parquet::Page& page, const StoredPage& stored) {
  const auto size = static_cast<uint32_t>(page.size());
  if (may_have_checksum(stored.header)) return {};
  if (reinterpret_cast<const char*>(page.data()) == stored.body.data())
    return {{stored.body_at, size, 0, size, 1}};
  // Where compression gains more, walking its elements costs as much as decoding them.
  if (stored.codec != arrow::Compression::SNAPPY || stored.body.size() < size - size / 8) return {};
  uint32_t levels = 0;
  if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& data = static_cast<const parquet::DataPageV2&>(page);
    levels = data.repetition_levels_byte_length() + data.definition_levels_byte_length();
  }
  std::vector<PagePiece> pieces =
      snappy_pieces(stored.body.substr(levels), stored.body_at + stored.body.size(), levels);
  if (!pieces.empty() && pieces.back().start + pieces.back().size != size) pieces.clear();
  return pieces;
}

// With its size before it, a piece is a Snappy stream of its own.
std::string decompress_piece(const Input& file, const PagePiece& piece) {
  std::string stream;
  uint32_t size = piece.size;
  for (; size >= 0x80; size >>= 7) stream += static_cast<char>(size | 0x80);
  stream += static_cast<char>(size);
  stream.resize(stream.size() + piece.stored_size);
  file.read(piece.stored_at, std::span(stream).last(piece.stored_size));
  std::string bytes(piece.size, '\0');
  const auto codec = checked(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  checked(codec->Decompress(std::ssize(stream), reinterpret_cast<const uint8_t*>(stream.data()),
                            piece.size, reinterpret_cast<uint8_t*>(bytes.data())));
  return bytes;
}

}  // namespace shardfs::columnar
