#include "formats/webdataset/tar_header.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "formats/webdataset/tar_walk.h"

namespace shardfs {
namespace {

constexpr size_t kUstarName = 100;
// A size and a time have eleven octal digits.
constexpr uint64_t kLargestUstarNumber = (uint64_t{1} << 33) - 1;

void append_pax_record(std::string& out, std::string_view key, std::string_view value) {
  // The length that starts a record counts its own digits.
  const size_t rest = key.size() + value.size() + 3;
  const size_t length = rest + std::to_string(rest + std::to_string(rest).size()).size();
  out += fmt::format("{} {}={}\n", length, key, value);
}

// What does not fit the header itself.
std::string pax_records(const TarHeader& header) {
  constexpr size_t kLargestRecord = 900 << 10;  // libarchive reads no header over 1 MiB.
  if (header.recorded_schema.size() > kLargestRecord)
    refuse("the schema is past the {} that a tar can record", size_text(kLargestRecord));
  std::string records;
  const auto is_wide = [](char c) { return static_cast<unsigned char>(c) >= 0x80; };
  if (header.name.size() > kUstarName || std::ranges::any_of(header.name, is_wide))
    append_pax_record(records, "path", header.name);
  if (header.size > kLargestUstarNumber)
    append_pax_record(records, "size", std::to_string(header.size));
  if (!header.recorded_schema.empty())
    append_pax_record(records, "SCHILY.xattr." + schema_attribute(), header.recorded_schema);
  if (!header.note.empty())
    append_pax_record(records, fmt::format("SCHILY.xattr.{}", kNoteAttribute), header.note);
  return records;
}

void append_ustar_block(std::string& out, const TarHeader& header, char type) {
  std::array<char, kTarBlock> block = {};
  const auto put_octal = [&](size_t at, size_t digits, uint64_t number) {
    for (; digits-- > 0; number /= 8) block[at + digits] = static_cast<char>('0' + number % 8);
  };
  header.name.copy(block.data(), kUstarName);
  put_octal(100, 7, type == '5' ? 0755 : 0644);
  put_octal(108, 7, 0);  // The owner,
  put_octal(116, 7, 0);  // and the group.
  put_octal(124, 11, header.size > kLargestUstarNumber ? 0 : header.size);
  put_octal(136, 11, std::clamp<int64_t>(header.modified, 0, kLargestUstarNumber));
  std::fill_n(&block[148], 8, ' ');  // The checksum counts itself as spaces.
  block[156] = type;
  std::ranges::copy(std::array{'u', 's', 't', 'a', 'r', '\0', '0', '0'}, &block[257]);
  const auto add = [](uint32_t sum, char c) { return sum + static_cast<unsigned char>(c); };
  put_octal(148, 6, std::accumulate(block.begin(), block.end(), uint32_t{0}, add));
  block[154] = '\0';
  out.append(block.data(), block.size());
}

}  // namespace

uint64_t TarHeader::length() const {
  const uint64_t records = pax_records(*this).size();
  return kTarBlock + (records == 0 ? 0 : kTarBlock + records + tar_padding(records));
}

void TarHeader::append_to(std::string& out) const {
  if (const std::string records = pax_records(*this); !records.empty()) {
    append_ustar_block(out, {"PaxHeader", records.size(), modified}, 'x');
    out.append(records).append(tar_padding(records.size()), '\0');
  }
  append_ustar_block(out, *this, name.ends_with('/') ? '5' : '0');
}

}  // namespace shardfs
