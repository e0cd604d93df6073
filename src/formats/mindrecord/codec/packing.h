#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardfs/schema.h"

namespace shardfs {

// A packed array is its count, a code for the width of each element, and then the elements.

void pack_integers(Type type, std::string_view elements, std::string& out);
// Throws if the bytes are no such array.
std::string unpacked(Type type, std::string_view packed);

// The rest is for reading a part of one.
struct PackedHead {
  static constexpr uint64_t kSize = sizeof(uint32_t);
  static constexpr uint64_t kCodesInByte = 4;

  // Takes the array's first bytes and its size. Throws if they do not agree.
  PackedHead(std::string_view start, uint64_t packed_size);

  uint64_t first_element() const { return kSize + (count + kCodesInByte - 1) / kCodesInByte; }
  // Throws unless that is what the elements take.
  void require_elements(uint64_t bytes) const;

  uint64_t count;
  uint64_t size;
};

// What the first `count` elements of these codes take.
uint64_t packed_bytes(std::string_view codes, uint64_t count);
// Replaces `out` with those elements, which are all of `packed`.
void unpack_elements(Type type, std::string_view codes, uint64_t count, std::string_view packed,
                     std::string& out);

}  // namespace shardfs
