#include "formats/mindrecord/codec/packing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "dataset/value.h"

namespace shardfs {
namespace {

// Each element has a 2-bit code for its width, four to a byte from the high bits down.
unsigned code_shift(size_t element) { return 6 - 2 * (element % 4); }

unsigned width_code(int64_t value) {
  // Without branches, as the widths of tokens follow no pattern.
  return unsigned{!std::in_range<int8_t>(value)} + unsigned{!std::in_range<int16_t>(value)} +
         unsigned{!std::in_range<int32_t>(value)};
}

unsigned packed_width(std::string_view codes, uint64_t element) {
  return 1U << (static_cast<unsigned char>(codes[element / 4]) >> code_shift(element) & 3U);
}

template <typename Integer>
void pack_as(std::string_view elements, std::string& out) {
  constexpr size_t kAtOnce = 4096;
  const size_t count = elements.size() / sizeof(Integer);
  append_big(out, static_cast<uint32_t>(count));
  const size_t codes = out.size();
  out.append((count + 3) / 4, '\0');
  std::array<char, kAtOnce * sizeof(Integer)> packed;
  for (size_t first = 0; first < count; first += kAtOnce) {
    char* const slots = &out[codes];
    size_t used = 0;
    for (size_t i = first; i < std::min(first + kAtOnce, count); ++i) {
      const auto number = load_little<Integer>(&elements[i * sizeof(Integer)]);
      const unsigned code = width_code(number);
      slots[i / 4] = static_cast<char>(slots[i / 4] | code << code_shift(i));
      std::memcpy(&packed[used], &number, sizeof number);
      used += size_t{1} << code;
    }
    out.append(packed.data(), used);
  }
}

template <typename Integer>
void unpack_as(std::string_view codes, uint64_t count, std::string_view packed, char* out) {
  for (uint64_t i = 0, at = 0; i < count; ++i) {
    const unsigned width = packed_width(codes, i);
    uint64_t bits = 0;
    if (at + sizeof bits <= packed.size()) {
      bits = load_little<uint64_t>(packed.data() + at);
    } else {
      std::memcpy(&bits, packed.data() + at, width);
    }
    at += width;
    const unsigned unused = 64 - 8 * width;
    const int64_t number = static_cast<int64_t>(bits << unused) >> unused;
    const auto narrowed = static_cast<Integer>(number);
    if (narrowed != number) damaged("the packed array holds {}, which its type cannot", number);
    std::memcpy(out + i * sizeof narrowed, &narrowed, sizeof narrowed);
  }
}

}  // namespace

void pack_integers(Type type, std::string_view elements, std::string& out) {
  if (type == Type::kInt32) return pack_as<int32_t>(elements, out);
  pack_as<int64_t>(elements, out);
}

PackedHead::PackedHead(std::string_view start, uint64_t packed_size)
    : count(ByteReader(start).big<uint32_t>()), size(packed_size) {
  if (first_element() + count > size)
    damaged("the packed array counts more elements than it holds");
}

void PackedHead::require_elements(uint64_t bytes) const {
  if (first_element() + bytes > size) damaged("the packed array ends before its last element");
  if (first_element() + bytes < size) damaged("the packed array has bytes after its last element");
}

// The low bit of a code adds 1 to a width of 1, the high one adds 3, and both add 3 more.
uint64_t packed_bytes(std::string_view codes, uint64_t count) {
  constexpr uint64_t kLowBits = 0x5555555555555555;
  constexpr uint64_t kInWord = sizeof(uint64_t) * PackedHead::kCodesInByte;
  uint64_t bytes = 0;
  uint64_t i = 0;
  for (; i + kInWord <= count; i += kInWord) {
    const auto word = load_little<uint64_t>(&codes[i / PackedHead::kCodesInByte]);
    const uint64_t low = word & kLowBits;
    const uint64_t high = word >> 1 & kLowBits;
    bytes += kInWord + std::popcount(low) + 3 * (std::popcount(high) + std::popcount(low & high));
  }
  for (; i < count; ++i) bytes += packed_width(codes, i);
  return bytes;
}

void unpack_elements(Type type, std::string_view codes, uint64_t count, std::string_view packed,
                     std::string& out) {
  if (packed_bytes(codes, count) != packed.size()) damaged("the packed array has changed");
  out.resize(count * element_size(type));
  if (type == Type::kInt32) return unpack_as<int32_t>(codes, count, packed, out.data());
  unpack_as<int64_t>(codes, count, packed, out.data());
}

std::string unpacked(Type type, std::string_view packed) {
  const PackedHead head(packed, packed.size());
  const std::string_view codes = packed.substr(PackedHead::kSize);
  head.require_elements(packed_bytes(codes, head.count));
  std::string elements;
  unpack_elements(type, codes, head.count, packed.substr(head.first_element()), elements);
  return elements;
}

}  // namespace shardfs
