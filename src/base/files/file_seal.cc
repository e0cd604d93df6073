#include "base/files/file_seal.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "base/aes.h"
#include "base/bytes.h"

namespace shardfs {
namespace {

constexpr uint64_t kSealedFrame = FileSeal::kFrameBytes + FileSeal::kTagBytes;

AesBlock frame_checksum(std::span<const char> bytes, uint64_t seed) {
  const uint64_t hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  AesBlock tag = {};
  std::memcpy(tag.data(), &hash, sizeof hash);
  return tag;
}

}  // namespace

FileSeal::FileSeal(std::string_view name, std::string key)
    : name_hash_(XXH3_64bits(name.data(), name.size())), key_(std::move(key)) {}

std::string FileSeal::private_key() {
  const AesBlock key = random_block();
  return {key.begin(), key.end()};
}

void FileSeal::write(const File& file, uint64_t offset, std::string_view bytes) const {
  constexpr uint64_t kFramesAtOnce = 64;
  const auto frames = std::make_unique_for_overwrite<char[]>(kFramesAtOnce * kSealedFrame);
  for (uint64_t first = offset / kFrameBytes; !bytes.empty(); first += kFramesAtOnce) {
    uint64_t count = 0;
    for (; count < kFramesAtOnce && !bytes.empty(); ++count) {
      const std::span frame(frames.get() + count * kSealedFrame, kSealedFrame);
      const size_t taken = bytes.copy(frame.data(), kFrameBytes);
      std::ranges::fill(frame.subspan(taken), '\0');
      bytes.remove_prefix(taken);
      seal(first + count, frame);
    }
    file.write(first * kSealedFrame, {frames.get(), count * kSealedFrame});
  }
}

bool FileSeal::read(const File& file, uint64_t offset, std::span<char> buffer) const {
  constexpr uint64_t kFramesAtOnce = 16;
  std::array<char, kFramesAtOnce * kSealedFrame> frames;
  uint64_t skipped = offset % kFrameBytes;
  for (uint64_t first = offset / kFrameBytes; !buffer.empty(); first += kFramesAtOnce) {
    const uint64_t count = std::min((skipped + buffer.size() - 1) / kFrameBytes + 1, kFramesAtOnce);
    const std::span stored(frames.data(), count * kSealedFrame);
    if (file.read_some(first * kSealedFrame, stored) != stored.size()) return false;
    for (uint64_t nth = 0; nth < count; ++nth) {
      const std::span frame = stored.subspan(nth * kSealedFrame, kSealedFrame);
      if (!unseal(first + nth, frame)) return false;
      const std::string_view bytes(frame.data(), kFrameBytes);
      buffer = buffer.subspan(bytes.copy(buffer.data(), buffer.size(), std::exchange(skipped, 0)));
    }
  }
  return true;
}

void FileSeal::seal(uint64_t number, std::span<char> frame) const {
  const std::span bytes = frame.first(frame.size() - kTagBytes);
  const AesBlock tag = key_.empty() ? frame_checksum(bytes, name_hash_ + number)
                                    : seal_block(key_, nonce_of(number), bytes);
  std::ranges::copy(tag, frame.end() - kTagBytes);
}

bool FileSeal::unseal(uint64_t number, std::span<char> frame) const {
  const std::span bytes = frame.first(frame.size() - kTagBytes);
  const auto tag = load_little<AesBlock>(&frame[bytes.size()]);
  if (key_.empty()) return tag == frame_checksum(bytes, name_hash_ + number);
  return unseal_block(key_, nonce_of(number), tag, bytes.size(), [&](uint64_t) { return bytes; });
}

std::string FileSeal::nonce_of(uint64_t number) const {
  std::string nonce;
  append_little(nonce, name_hash_);
  append_little(nonce, static_cast<uint32_t>(number));  // That is enough for 16 TiB.
  return nonce;
}

}  // namespace shardfs
