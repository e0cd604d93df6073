#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

struct evp_cipher_ctx_st;

namespace shardfs {

// A nonce, a tag or a counter.
using AesBlock = std::array<char, 16>;

AesBlock random_block();

struct FreeCipher {
  void operator()(evp_cipher_ctx_st* context) const;
};
using CipherContext = std::unique_ptr<evp_cipher_ctx_st, FreeCipher>;

// One AES-GCM message, which is changed in place, a piece at a time.
class GcmMessage {
 public:
  enum class Way : uint8_t { kDecrypt, kEncrypt };

  GcmMessage(std::string_view key, std::string_view nonce, Way way);

  void apply(std::span<char> bytes);
  // Each ends the message: the first one that is encrypted, the second one that is decrypted.
  AesBlock tag();
  bool has_tag(AesBlock expected);

 private:
  CipherContext context_;
};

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
