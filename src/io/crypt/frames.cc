#include "io/crypt/frames.h"

#include <algorithm>

#include "base/bytes.h"

namespace shardfs {

std::optional<FrameHead> FrameHead::parse(std::string_view bytes) {
  constexpr size_t kTagAt = 8;
  constexpr size_t kNonceAt = 32;
  constexpr size_t kLengthAt = 48;
  if (bytes.size() < kFrameHeadSize) return std::nullopt;
  FrameHead head;
  head.length = load_little<uint32_t>(&bytes[kLengthAt]);
  bytes.copy(head.tag.data(), head.tag.size(), kTagAt);
  bytes.copy(head.nonce.data(), head.nonce.size(), kNonceAt);
  if (head.length == 0 || head.length > kLargestFrameBlock || !bytes.starts_with(head.bytes()))
    return std::nullopt;
  return head;
}

std::string FrameHead::bytes() const {
  constexpr uint32_t kGcmMagic = 0x7F3A5ED8;
  constexpr uint32_t kNumberSize = sizeof(uint32_t);
  std::string out;
  append_big<uint32_t>(out, kFrameHeadSize - kNumberSize + length);
  append_little(out, kGcmMagic);
  out.append(tag.data(), tag.size());
  append_little<uint32_t>(out, kNumberSize + nonce.size() + kNumberSize + length);
  append_little<uint32_t>(out, nonce.size());
  out.append(nonce.data(), nonce.size());
  append_little<uint32_t>(out, length);
  return out;
}

std::optional<Frames> Frames::of_file(uint64_t block_size, uint64_t file_size) {
  if (file_size < kFrameHeadSize + block_size + kFramesTrailer.size()) return std::nullopt;
  const uint64_t framed = file_size - kFramesTrailer.size();
  const uint64_t frame_size = kFrameHeadSize + block_size;
  const uint64_t rest = framed % frame_size;
  if (rest > 0 && rest <= kFrameHeadSize) return std::nullopt;
  return Frames{block_size, framed - (framed + frame_size - 1) / frame_size * kFrameHeadSize};
}

uint64_t Frames::length(uint64_t block) const {
  return std::min(block_size, plain_size - block * block_size);
}

}  // namespace shardfs
