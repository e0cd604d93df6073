#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardfs {

// A record is its length and that length's checksum, then its data and the data's checksum.
constexpr uint64_t kFrameHeader = 12;
constexpr uint64_t kFrameFooter = 4;
constexpr uint64_t kMaxRecordSize = 1 << 30;

// The length of the data, if the bytes start with a sound header.
std::optional<uint64_t> framed_length(std::string_view start);
// The data of a whole record. Throws if its checksum differs.
std::string_view framed_data(std::string_view record);

std::string frame_header(uint64_t length);
// For data that is in several pieces.
std::string frame_footer(std::span<const std::string_view> data);

}  // namespace shardfs
