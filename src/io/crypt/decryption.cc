#include <openssl/crypto.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "base/fail.h"
#include "base/files/direct_reads.h"
#include "base/text.h"
#include "io/crypt/crypt.h"
#include "io/crypt/frames.h"

namespace shardfs {
namespace {

// A block is too large to keep, or to decrypt again for each sample. So it is authenticated once,
// in passing, and a digest of each of its chunks is kept. A later read decrypts just the chunks
// that it needs, after their digests have shown them to be the bytes that were authenticated.
constexpr uint64_t kCheckedChunk = 16 << 10;
constexpr uint64_t kDecryptedAtOnce = 1 << 20;

struct AuthenticBlock {
  KeyPtr key;
  GcmKeystream keystream;
  std::vector<uint64_t> digests;  // Empty if the block is not authentic.
};

std::optional<FrameHead> frame_head_at(const ByteSource& stored, uint64_t offset) {
  return FrameHead::parse(stored.read_up_to(offset, kFrameHeadSize));
}

std::string trailer_of(const ByteSource& stored) {
  const uint64_t size = stored.status().size;
  const uint64_t length = std::min<uint64_t>(size, kFramesTrailer.size());
  return stored.read(size - length, length);
}

class DecryptedSource final : public ByteSource {
 public:
  DecryptedSource(std::shared_ptr<ByteSource> stored, Frames frames, KeyPtr key, size_t nonce_size)
      : ByteSource(stored->context()),
        stored_(std::move(stored)),
        frames_(frames),
        key_(std::move(key)),
        nonce_size_(nonce_size) {
    const Status file = stored_->status();
    // What is cached holds the key, so no other can have its address.
    cache_key_ = fmt::format("{} {} {} {} {} {} {} ", stored_->path(), file.identity.first,
                             file.identity.second, file.size, file.changed, fmt::ptr(key_.get()),
                             nonce_size);
  }

  const std::string& path() const override { return stored_->path(); }
  bool is_remote() const override { return stored_->is_remote(); }
  bool is_encrypted() const override { return true; }

  Status status() const override {
    Status plain = stored_->status();
    plain.size = frames_.plain_size;
    return plain;
  }

  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    size_t done = 0;
    while (done < buffer.size() && offset + done < frames_.plain_size)
      done += read_chunks(offset + done, buffer.subspan(done));
    return done;
  }

  // Holes are stored like the rest, and no block can be read without them.
  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    const uint64_t end = std::min(offset + length, frames_.plain_size);
    if (offset >= end || advice == Advice::kUnused) return;
    const DirectReads cached(false);
    const uint64_t first = offset / frames_.block_size;
    const uint64_t last = (end - 1) / frames_.block_size;
    if (advice == Advice::kWillRead && is_remote()) return advise_blocks(first, last);
    stored_->advise(offset + (first + 1) * kFrameHeadSize,
                    end - offset + (last - first) * kFrameHeadSize, advice);
  }

  bool is_authentic(uint64_t block) const { return !authenticated(block)->digests.empty(); }

 private:
  void advise_blocks(uint64_t first, uint64_t last) const {
    const DirectReads cached(false);  // A block is read twice: for its tag, and for its bytes.
    const uint64_t end = frames_.start(last) + kFrameHeadSize + frames_.length(last);
    stored_->advise(frames_.start(first), end - frames_.start(first), Advice::kWillRead);
  }

  void read_stored(uint64_t block, uint64_t offset, std::span<char> buffer) const {
    if (stored_->read_some(frames_.start(block) + kFrameHeadSize + offset, buffer) != buffer.size())
      fail(EIO, "{}: cut short while in use", path());
  }

  AuthenticBlock authenticate(uint64_t block) const {
    advise_blocks(block, block);
    const uint64_t length = frames_.length(block);
    const FrameHead head = frame_head_at(*stored_, frames_.start(block)).value_or(FrameHead{});
    AuthenticBlock found{key_, {key_->bytes(), head.used_nonce(nonce_size_)}, {}};
    if (head.length != length) return found;
    std::string piece;
    const bool is_whole = open_block(key_->bytes(), head, nonce_size_, [&](uint64_t offset) {
      piece.resize(std::min(kDecryptedAtOnce, length - offset));
      read_stored(block, offset, piece);
      for (uint64_t at = 0; at < piece.size(); at += kCheckedChunk)
        found.digests.push_back(private_digest(std::string_view(piece).substr(at, kCheckedChunk)));
      return std::span(piece);
    });
    if (!is_whole) found.digests.clear();
    return found;
  }

  std::shared_ptr<const AuthenticBlock> authenticated(uint64_t block) const {
    const std::string key = cache_key_ + std::to_string(block);
    return context().memory().cache(MemoryUse::kBlockDigests).get<AuthenticBlock>(key, [&] {
      constexpr uint64_t kEntryBytes = 300;
      const auto found = std::make_shared<AuthenticBlock>(authenticate(block));
      return Cache::Item{
          found, kEntryBytes + 2 * key.size() + found->digests.capacity() * sizeof(uint64_t)};
    });
  }

  // Fills the start of the buffer from one block, and returns how much of it.
  size_t read_chunks(uint64_t offset, std::span<char> buffer) const {
    const uint64_t block = offset / frames_.block_size;
    const auto authentic = authenticated(block);
    if (authentic->digests.empty()) {
      damaged("{}: encrypted block {} fails authentication: it was damaged or changed", path(),
              block);
    }
    const uint64_t from = offset % frames_.block_size;
    const uint64_t skipped = from % kCheckedChunk;
    const uint64_t begin = from - skipped;
    const uint64_t chunks = (skipped + buffer.size() + kCheckedChunk - 1) / kCheckedChunk;
    const uint64_t length =
        std::min({chunks * kCheckedChunk, kDecryptedAtOnce, frames_.length(block) - begin});
    const auto bytes = std::make_unique_for_overwrite<char[]>(length);
    read_stored(block, begin, {bytes.get(), length});
    for (uint64_t at = 0; at < length; at += kCheckedChunk) {
      if (private_digest({&bytes[at], std::min(kCheckedChunk, length - at)}) !=
          authentic->digests[(begin + at) / kCheckedChunk]) {
        fail(EIO, "{}: encrypted block {} changed while in use", path(), block);
      }
    }
    authentic->keystream.apply(begin, {bytes.get(), length});
    const size_t count = std::min<uint64_t>(buffer.size(), length - skipped);
    std::memcpy(buffer.data(), &bytes[skipped], count);
    return count;
  }

  std::shared_ptr<ByteSource> stored_;
  Frames frames_;
  KeyPtr key_;
  size_t nonce_size_;
  std::string cache_key_;
};

struct KeyRing {
  std::mutex mutex;
  KeyPtr given;  // Read once, as a pipe can be.
  KeyPtr for_new_sets;
};

}  // namespace

Key::Key(const std::string& path) : path_(path) {
  constexpr uint64_t kLongestKeyFile = 4096;
  std::string content = File::open(path, O_RDONLY).read_stream(kLongestKeyFile);
  std::string_view text = without_bom(content);
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  const bool is_text = is_utf8(text);
  const auto length = std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
  // MindSpore counts the characters, and then takes that many bytes.
  bytes_ = text.substr(0, length);
  OPENSSL_cleanse(content.data(), content.size());
  if (is_text && (length == 16 || length == 24 || length == 32)) return;
  refuse("{}: a key is one line of 16, 24 or 32 characters, and this file {}", path,
         is_text ? "has " + std::to_string(length) : "is not UTF-8 text");
}

Key::~Key() { OPENSSL_cleanse(bytes_.data(), bytes_.size()); }

std::vector<KeyPtr> known_keys(Context& context) {
  const std::string& path = context.access().key_file;
  auto& ring = context.state<KeyRing>();
  const std::lock_guard lock(ring.mutex);
  std::vector<KeyPtr> keys;
  if (ring.for_new_sets) keys.push_back(ring.for_new_sets);
  if (path.empty()) return keys;
  if (!ring.given || ring.given->path() != path) ring.given = std::make_shared<Key>(path);
  keys.insert(keys.begin(), ring.given);
  return keys;
}

KeyPtr key_for_new_sets(Context& context) {
  auto& ring = context.state<KeyRing>();
  const std::lock_guard lock(ring.mutex);
  return ring.for_new_sets;
}

void set_key_for_new_sets(Context& context, KeyPtr key) {
  auto& ring = context.state<KeyRing>();
  const std::lock_guard lock(ring.mutex);
  ring.for_new_sets = std::move(key);
}

std::shared_ptr<ByteSource> decrypted(std::shared_ptr<ByteSource> stored) {
  const std::vector<KeyPtr> keys = known_keys(stored->context());
  const auto head = keys.empty() ? std::nullopt : frame_head_at(*stored, 0);
  if (!head) return stored;
  const auto frames = Frames::of_file(head->length, stored->status().size);
  if (!frames || trailer_of(*stored) != kFramesTrailer)
    damaged("{}: cut short or added to: it does not end as an encrypted file does", stored->path());
  // Only a block that a key opens shows it to be the right one, and the first may be damaged.
  for (const uint64_t block : {uint64_t{0}, frames->count() - 1}) {
    for (const size_t nonce_size : {kNonceSize, kOldNonceSize}) {
      for (const KeyPtr& key : keys) {
        auto source = std::make_shared<DecryptedSource>(stored, *frames, key, nonce_size);
        if (source->is_authentic(block)) return source;
      }
    }
  }
  if (!has_key(stored->context())) refuse_if_encrypted(*stored);
  fail(ENOKEY, "{}: wrong key: the one in {} does not open it{}", stored->path(), keys[0]->path(),
       frames->count() == 1 ? ", unless the file is damaged" : "");
}

void require_encrypted(const std::string& path, Context& context) {
  if (!open_bytes(path, context)->is_encrypted())
    refuse("{}: the file is not encrypted; leave out key_file to read it", path);
}

bool is_still_encrypted(const ByteSource& source) { return frame_head_at(source, 0).has_value(); }

void refuse_if_encrypted(const ByteSource& source) {
  if (is_still_encrypted(source)) {
    fail(ENOKEY,
         "{}: the file is encrypted, so it is read-only, and its key is missing; give --key-file "
         "FILE to read or copy it, or -o key_file=FILE to a mount",
         source.path());
  }
  if (trailer_of(source).ends_with("ENCRYPT")) {
    refuse(
        "{}: the file is encrypted, but does not start as MindSpore's AES-GCM does; it is damaged, "
        "or needs its own cipher",
        source.path());
  }
}

}  // namespace shardfs
