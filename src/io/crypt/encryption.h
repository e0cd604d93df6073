#pragma once

#include <functional>
#include <string>

#include "io/crypt/key.h"

namespace shardfs {

// While it lives, the chosen files are encrypted as File writes them, so that their plain bytes
// never reach a disk, and open_bytes knows the key. A file is whole once it is synced or confirmed.
class EncryptedWriting {
 public:
  EncryptedWriting(KeyPtr key, std::function<bool(const std::string& path)> is_chosen);
  EncryptedWriting(const EncryptedWriting&) = delete;
  EncryptedWriting& operator=(const EncryptedWriting&) = delete;
  ~EncryptedWriting();

 private:
  KeyPtr key_;
};

}  // namespace shardfs
