#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardfs {

// A nonce, a tag or a counter.
using AesBlock = std::array<char, 16>;

AesBlock random_block();
// Encrypts a block in place, and returns its tag.
AesBlock seal_block(std::string_view key, std::string_view nonce, std::span<char> bytes);
// Decrypts a block in place, and returns whether it is authentic. `piece_at` gives its bytes from
// an offset on, as many as it likes.
bool unseal_block(std::string_view key, std::string_view nonce, AesBlock tag, uint64_t length,
                  const std::function<std::span<char>(uint64_t)>& piece_at);

// A message under AES-GCM, after its random nonce of 12 bytes and its tag.
std::string sealed_message(std::string_view key, std::string_view plain);
// Empty unless this key sealed it.
std::optional<std::string> opened_message(std::string_view key, std::string_view sealed);

// Decrypts any part of an AES-GCM message, and authenticates nothing. Thread-safe.
class GcmKeystream {
 public:
  // `key` must outlive it.
  GcmKeystream(std::string_view key, std::string_view nonce);

  // `offset` is a multiple of 16.
  void apply(uint64_t offset, std::span<char> bytes) const;

 private:
  std::string_view key_;
  AesBlock first_counter_ = {};
};

// Tells bytes from others, even from chosen ones, as long as it stays in this process: it is a GMAC
// under a random key.
uint64_t private_digest(std::string_view bytes);

}  // namespace shardfs
