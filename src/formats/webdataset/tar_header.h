#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

// The headers of the POSIX tars that we write. libarchive makes a header only as the next of a
// stream, and a tar that exists nowhere needs any one of them at once.
namespace shardfs {

constexpr uint64_t kTarBlock = 512;
// A tar ends with this many zeros.
constexpr uint64_t kTarEndSize = 2 * kTarBlock;
constexpr size_t kLargestTarNote = 64 << 10;
// Stands in a tar with no samples, to carry the schema.
constexpr std::string_view kSchemaFolder = "__shardfs__/";

struct TarHeader {
  // What append_to() adds, in whole blocks.
  uint64_t length() const;
  void append_to(std::string& out) const;

  std::string_view name;  // UTF-8. A folder's ends in a slash.
  uint64_t size = 0;
  time_t modified = 0;
  std::string_view recorded_schema = {};  // Only a tar's first member has it.
  std::string_view note = {};
};

// The zeros that follow a member's contents.
constexpr uint64_t tar_padding(uint64_t size) { return (kTarBlock - size % kTarBlock) % kTarBlock; }

}  // namespace shardfs
