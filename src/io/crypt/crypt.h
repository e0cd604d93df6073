#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_source.h"

namespace shardfs {

// An AES key, which is wiped when it goes.
class Key {
 public:
  // The file holds the text that MindSpore's set_enc_key takes, with or without a last newline. It
  // may be a pipe. No error shows any of it.
  explicit Key(const std::string& path);
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;
  ~Key();

  const std::string& path() const { return path_; }
  std::string_view bytes() const { return bytes_; }

 private:
  std::string path_;
  std::string bytes_;
};

using KeyPtr = std::shared_ptr<const Key>;

// The keys that a context reads with: that of key_file, and the one for new sets.
std::vector<KeyPtr> known_keys(Context& context);
// The key with which the context encrypts new sets, or null.
KeyPtr key_for_new_sets(Context& context);
void set_key_for_new_sets(Context& context, KeyPtr key);

// Every writer passes each shard and index of a new set through this. If the context has a key for
// new sets, the result encrypts what is written to it, so that no plain byte reaches a disk. The
// file is whole once it is synced or confirmed.
File encrypted_if_keyed(File file, Context& context);

// The plain bytes of a file that MindSpore or we encrypted. Any other file is returned as it is,
// and so is every file if no key is known. Throws ENOKEY if no key fits.
std::shared_ptr<ByteSource> decrypted(std::shared_ptr<ByteSource> stored);

// Whether key_file was given.
inline bool has_key(Context& context) { return !context.access().key_file.empty(); }
// Throws if the file is plain. A user who gives a key expects every byte to be authenticated.
void require_encrypted(const std::string& path, Context& context);

// Whether the bytes start as an encrypted file's do, which is so if no key was given.
bool is_still_encrypted(const ByteSource& source);
// Throws if the source is encrypted still, and says what would open it.
void refuse_if_encrypted(const ByteSource& source);

}  // namespace shardfs
