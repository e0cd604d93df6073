#pragma once

#include <cstdint>
#include <string_view>

namespace shardfs {

// The CRC-32C of the bytes, or of those that gave `before` and then these.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

}  // namespace shardfs
