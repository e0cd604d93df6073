#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

// Sixteen bytes of text at a time. GCC and Clang turn these into the processor's vector operations.
namespace shardfs {

using ByteLanes = uint8_t __attribute__((vector_size(16)));

inline ByteLanes load_lanes(const char* bytes) {
  ByteLanes lanes;
  std::memcpy(&lanes, bytes, sizeof lanes);
  return lanes;
}

// These two take the result of a comparison. For the second, it must hold in some lane.
template <typename Outcome>
bool has_any(Outcome outcome) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(outcome);
  return (halves[0] | halves[1]) != 0;
}

template <typename Outcome>
size_t first_lane(Outcome outcome) {
  static_assert(std::endian::native == std::endian::little);
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(outcome);
  return (halves[0] != 0 ? std::countr_zero(halves[0]) : 64 + std::countr_zero(halves[1])) / 8;
}

}  // namespace shardfs
