#include "base/aes.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/bytes.h"
#include "base/fail.h"

namespace shardfs {
namespace {

constexpr int kAesBlockSize = sizeof(AesBlock);
constexpr size_t kMessageNonceSize = 12;

using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

enum class AesMode : uint8_t { kGcm, kCtr, kEcb };

void check_openssl(bool is_done) {
  if (!is_done) fail(EIO, "OpenSSL could not run AES");
}

unsigned char* as_unsigned(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
const unsigned char* as_unsigned(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

const EVP_CIPHER* aes_of(AesMode mode, size_t key_size) {
  using Cipher = const EVP_CIPHER* (*)();
  constexpr std::array<std::array<Cipher, 3>, 3> kCiphers = {{
      {EVP_aes_128_gcm, EVP_aes_192_gcm, EVP_aes_256_gcm},
      {EVP_aes_128_ctr, EVP_aes_192_ctr, EVP_aes_256_ctr},
      {EVP_aes_128_ecb, EVP_aes_192_ecb, EVP_aes_256_ecb},
  }};
  return kCiphers.at(static_cast<size_t>(mode)).at(key_size / 8 - 2)();
}

CipherContext start_aes(AesMode mode, std::string_view key, std::string_view nonce, bool encrypts) {
  CipherContext owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* context = owned.get();
  check_openssl(context != nullptr && EVP_CipherInit_ex(context, aes_of(mode, key.size()), nullptr,
                                                        nullptr, nullptr, encrypts) == 1);
  if (mode == AesMode::kGcm) {
    check_openssl(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_IVLEN,
                                      static_cast<int>(nonce.size()), nullptr) == 1);
  }
  check_openssl(EVP_CipherInit_ex(context, nullptr, nullptr, as_unsigned(key.data()),
                                  as_unsigned(nonce.data()), encrypts) == 1);
  if (mode == AesMode::kEcb) check_openssl(EVP_CIPHER_CTX_set_padding(context, 0) == 1);
  return owned;
}

// With no output, GCM only authenticates the input.
void run_aes(const CipherContext& context, std::string_view input, char* output) {
  int length = 0;
  check_openssl(EVP_CipherUpdate(context.get(), as_unsigned(output), &length,
                                 as_unsigned(input.data()), static_cast<int>(input.size())) == 1);
}

void run_aes(const CipherContext& context, std::span<char> bytes) {
  run_aes(context, {bytes.data(), bytes.size()}, bytes.data());
}

bool finish_aes(const CipherContext& context) {
  AesBlock unused;
  int length = 0;
  return EVP_CipherFinal_ex(context.get(), as_unsigned(unused.data()), &length) == 1;
}

AesBlock finish_with_tag(const CipherContext& context) {
  AesBlock tag;
  check_openssl(finish_aes(context) && EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG,
                                                           kAesBlockSize, tag.data()) == 1);
  return tag;
}

}  // namespace

AesBlock random_block() {
  AesBlock block;
  check_openssl(RAND_bytes(as_unsigned(block.data()), kAesBlockSize) == 1);
  return block;
}

AesBlock seal_block(std::string_view key, std::string_view nonce, std::span<char> bytes) {
  const CipherContext context = start_aes(AesMode::kGcm, key, nonce, true);
  run_aes(context, bytes);
  return finish_with_tag(context);
}

bool unseal_block(std::string_view key, std::string_view nonce, AesBlock tag, uint64_t length,
                  const std::function<std::span<char>(uint64_t)>& piece_at) {
  const CipherContext context = start_aes(AesMode::kGcm, key, nonce, false);
  for (uint64_t offset = 0; offset < length;) {
    const std::span<char> piece = piece_at(offset);
    run_aes(context, piece);
    offset += piece.size();
  }
  check_openssl(
      EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, kAesBlockSize, tag.data()) == 1);
  return finish_aes(context);
}

std::string sealed_message(std::string_view key, std::string_view plain) {
  const std::string nonce(random_block().data(), kMessageNonceSize);
  std::string bytes(plain);
  const AesBlock tag = seal_block(key, nonce, bytes);
  return bytes.insert(0, nonce + std::string(tag.data(), tag.size()));
}

std::optional<std::string> opened_message(std::string_view key, std::string_view sealed) {
  if (sealed.size() < kMessageNonceSize + kAesBlockSize) return std::nullopt;
  std::string bytes(sealed.substr(kMessageNonceSize + kAesBlockSize));
  if (!unseal_block(key, sealed.substr(0, kMessageNonceSize),
                    load_little<AesBlock>(&sealed[kMessageNonceSize]), bytes.size(),
                    [&](uint64_t) { return std::span(bytes); }))
    return std::nullopt;
  return bytes;
}

// GCM derives its counter from a long nonce, and OpenSSL does not tell it. But the first block of
// the keystream is that counter, encrypted.
GcmKeystream::GcmKeystream(std::string_view key, std::string_view nonce) : key_(key) {
  run_aes(start_aes(AesMode::kGcm, key, nonce, false), first_counter_);
  run_aes(start_aes(AesMode::kEcb, key, {}, false), first_counter_);
}

// GCM counts in the last 32 bits alone. CTR would carry out of them, so it starts anew there.
void GcmKeystream::apply(uint64_t offset, std::span<char> bytes) const {
  constexpr size_t kCountAt = 12;
  const auto first = swap_bytes(load_little<uint32_t>(&first_counter_[kCountAt]));
  while (!bytes.empty()) {
    const auto count = static_cast<uint32_t>(first + offset / kAesBlockSize);
    const uint32_t stored = swap_bytes(count);
    AesBlock counter = first_counter_;
    std::memcpy(&counter[kCountAt], &stored, sizeof stored);
    const uint64_t before_wrap = ((uint64_t{1} << 32) - count) * kAesBlockSize;
    const uint64_t length = std::min<uint64_t>(bytes.size(), before_wrap);
    run_aes(start_aes(AesMode::kCtr, key_, {counter.data(), counter.size()}, false),
            bytes.first(length));
    bytes = bytes.subspan(length);
    offset += length;
  }
}

uint64_t private_digest(std::string_view bytes) {
  static const AesBlock key = random_block();
  const CipherContext context =
      start_aes(AesMode::kGcm, {key.data(), key.size()}, "never shown.", true);
  run_aes(context, bytes, nullptr);
  return load_little<uint64_t>(finish_with_tag(context).data());
}

}  // namespace shardfs
