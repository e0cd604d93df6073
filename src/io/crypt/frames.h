#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/aes.h"

namespace shardfs {

// MindSpore's encrypted file is a frame for each block of the plain one, and then a trailer. A
// frame is a head, followed by the block under AES-GCM. See docs/internals/on-disk.md.
constexpr uint64_t kFrameHeadSize = 52;
constexpr uint64_t kLargestFrameBlock = 64 << 20;
constexpr std::string_view kFramesTrailer("\0\0\0\0AES-GCMENCRYPT", 18);

// A head has 16 random bytes. MindSpore 2.10 takes the first 12 as the nonce, as we do; its earlier
// source takes all.
constexpr size_t kNonceSize = 12;
constexpr size_t kOldNonceSize = 16;

struct FrameHead {
  uint64_t length = 0;  // Of the block.
  AesBlock tag = {};
  AesBlock nonce = {};

  // Empty unless the bytes start with one.
  static std::optional<FrameHead> parse(std::string_view bytes);
  std::string bytes() const;
  std::string_view used_nonce(size_t size) const { return {nonce.data(), size}; }
};

// All blocks but the last have one length, so a file's first head and its size place every frame.
struct Frames {
  uint64_t block_size = 0;
  uint64_t plain_size = 0;

  // Empty if no plain size gives this size.
  static std::optional<Frames> of_file(uint64_t block_size, uint64_t file_size);

  uint64_t count() const { return (plain_size + block_size - 1) / block_size; }
  // These two are about a block below count().
  uint64_t length(uint64_t block) const;
  uint64_t start(uint64_t block) const { return block * (kFrameHeadSize + block_size); }
  uint64_t trailer_start() const { return plain_size + count() * kFrameHeadSize; }
};

// unseal_block() for the block of a frame.
inline bool open_block(std::string_view key, const FrameHead& head, size_t nonce_size,
                       const std::function<std::span<char>(uint64_t)>& piece_at) {
  return unseal_block(key, head.used_nonce(nonce_size), head.tag, head.length, piece_at);
}

}  // namespace shardfs
