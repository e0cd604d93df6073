#include "io/remote/digest.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>

#include "base/fail.h"

namespace shardfs {
namespace {

using DigestBuffer = std::array<unsigned char, EVP_MAX_MD_SIZE>;

std::string digest_by(const EVP_MD* method, std::string_view bytes) {
  DigestBuffer digest{};
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, method, nullptr) != 1)
    fail(EIO, "OpenSSL cannot compute {}", EVP_MD_name(method));
  return {digest.begin(), digest.begin() + size};
}

}  // namespace

std::string sha256_of(std::string_view bytes) { return digest_by(EVP_sha256(), bytes); }

std::string md5_of(std::string_view bytes) { return digest_by(EVP_md5(), bytes); }

std::string hmac_sha256_of(std::string_view key, std::string_view bytes) {
  DigestBuffer digest{};
  unsigned size = 0;
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data(),
           &size) == nullptr) {
    fail(EIO, "OpenSSL cannot compute HMAC-SHA256");
  }
  return {digest.begin(), digest.begin() + size};
}

std::string as_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string as_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

}  // namespace shardfs
