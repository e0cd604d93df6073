#include "formats/tfrecord/record_frame.h"

#include <bit>

#include "base/bytes.h"
#include "base/crc32c.h"

namespace shardfs {
namespace {

uint32_t masked_crc(std::span<const std::string_view> pieces) {
  uint32_t crc = 0;
  for (const std::string_view piece : pieces) crc = crc32c(piece, crc);
  return std::rotr(crc, 15) + 0xa282ead8;
}

bool is_followed_by_its_crc(std::string_view data) {
  return masked_crc({&data, 1}) == load_little<uint32_t>(data.data() + data.size());
}

}  // namespace

std::optional<uint64_t> framed_length(std::string_view start) {
  if (start.size() < kFrameHeader || !is_followed_by_its_crc(start.substr(0, sizeof(uint64_t))))
    return std::nullopt;
  return load_little<uint64_t>(start.data());
}

std::string_view framed_data(std::string_view record) {
  const auto data = record.substr(kFrameHeader, record.size() - kFrameHeader - kFrameFooter);
  if (!is_followed_by_its_crc(data)) damaged("the record does not match its checksum");
  return data;
}

std::string frame_header(uint64_t length) {
  std::string header;
  append_little(header, length);
  const std::string_view bytes = header;
  append_little(header, masked_crc({&bytes, 1}));
  return header;
}

std::string frame_footer(std::span<const std::string_view> data) {
  std::string footer;
  append_little(footer, masked_crc(data));
  return footer;
}

}  // namespace shardfs
