#include "formats/fork/fork_file.h"

#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <atomic>
#include <tuple>
#include <utility>

#include "base/aes.h"
#include "base/interrupt.h"

namespace shardfs {
namespace {

// The copies lie in different blocks, so a torn write spoils at most one.
constexpr std::array<uint64_t, 2> kForkHeadOffsets = {512, 4096};

uint64_t record_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string fork_preamble(bool is_encrypted) {
  std::string bytes(kForkMagic);
  append_little(bytes, kForkVersion);
  append_little(bytes, uint32_t{is_encrypted});  // Flags.
  return bytes;
}

std::string encoded_head(RecordPlace head, bool is_encrypted) {
  std::string bytes;
  head.append_to(bytes);
  append_little(bytes, record_hash(fork_preamble(is_encrypted) + bytes));
  return bytes;
}

std::optional<RecordPlace> head_at(std::string_view start, uint64_t offset, bool is_encrypted) {
  ByteReader in(start.substr(offset));
  const RecordPlace head = RecordPlace::take(in);
  return start.substr(offset).starts_with(encoded_head(head, is_encrypted)) ? std::optional(head)
                                                                            : std::nullopt;
}

// The first copy decides, and the second stands in while the first is torn or damaged.
void write_heads(const File& file, RecordPlace head, bool is_encrypted) {
  for (const uint64_t offset : kForkHeadOffsets) {
    file.sync();
    file.write(offset, encoded_head(head, is_encrypted));
  }
  file.sync();
}

}  // namespace

RecordPlace RecordPlace::take(ByteReader& in) {
  return {in.little<uint64_t>(), in.little<uint32_t>(), in.little<uint64_t>()};
}

void RecordPlace::append_to(std::string& out) const {
  append_little(out, offset);
  append_little(out, length);
  append_little(out, hash);
}

ForkFile::ForkFile(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {
  static std::atomic<uint64_t> last_serial = 0;
  serial_ = ++last_serial;
  const std::string start = source_->read_up_to(0, kForkRecordsStart);
  if (!start.starts_with(kForkMagic)) refuse("{}: not a fork", path());
  if (start.size() < kForkRecordsStart) damaged("{}: the fork is cut short", path());
  const bool is_encrypted = start.starts_with(fork_preamble(true));
  if (!start.starts_with(fork_preamble(is_encrypted))) {
    refuse("{}: a fork of format version {} that this release cannot read; use a later shardfs",
           path(), load_little<uint32_t>(start.data() + kForkMagic.size()));
  }
  const auto first = head_at(start, kForkHeadOffsets[0], is_encrypted);
  const auto second = head_at(start, kForkHeadOffsets[1], is_encrypted);
  if (!first && !second) damaged("{}: both copies of the fork's head are damaged", path());
  head_ = first ? *first : *second;
  has_equal_heads_ = first == second;
  const uint64_t size = source_->status().size;
  if (head_.offset > size || head_.end() > size)
    damaged("{}: the fork is cut short: it has {} of {} bytes", path(), size, head_.end());
  if (!is_encrypted) return;
  if (!has_key(source_->context())) {
    fail(ENOKEY,
         "{}: the fork is encrypted, and its key is missing; give --key-file FILE, or -o "
         "key_file=FILE to a mount",
         path());
  }
  const std::string sealed = read(head_);
  key_ = known_keys(source_->context())[0];
  if (!opened_message(key_->bytes(), sealed))
    fail(ENOKEY, "{}: wrong key: the one in {} does not open it", path(), key_->path());
}

std::string ForkFile::read(RecordPlace place) const {
  if (!place || place.length > kMaxForkRecord || place.offset < kForkRecordsStart ||
      place.offset > head_.end() || place.end() > head_.end())
    damaged("{}: it names a record outside the file", path());
  std::string bytes = source_->read(place.offset, place.length);
  if (record_hash(bytes) != place.hash)
    damaged("{}: the record at byte {} does not match its checksum", path(), place.offset);
  if (!key_) return bytes;
  if (auto plain = opened_message(key_->bytes(), bytes)) return std::move(*plain);
  damaged("{}: the record at byte {} fails authentication", path(), place.offset);
}

Cache& ForkFile::cache() const {
  return source_->context().memory().cache(MemoryUse::kForkRecords);
}

std::string ForkFile::cache_key(RecordPlace place, char kind) const {
  std::string key(1, kind);
  append_little(key, serial_);
  place.append_to(key);
  return key;
}

ForkAppender::ForkAppender(const File* empty, KeyPtr key)
    : file_(empty), key_(std::move(key)), written_(0), buffer_(fork_preamble(key_ != nullptr)) {
  buffer_.resize(kForkRecordsStart);
}

ForkAppender::ForkAppender(const File* file, const ForkFile& snapshot,
                           std::function<bool()> is_writer)
    : file_(file),
      key_(snapshot.key()),
      is_writer_(std::move(is_writer)),
      committed_(snapshot.head().end()),
      written_(snapshot.head().end()) {}

ForkAppender::~ForkAppender() {
  try {
    if (file_ != nullptr && committed_ && written_ > *committed_ && is_writer_())
      file_->truncate(*committed_);
  } catch (const std::exception&) {
    // The next writer does it.
  }
}

RecordPlace ForkAppender::append(std::string_view bytes) {
  constexpr size_t kBufferSize = 1 << 20;
  const std::string sealed = key_ ? sealed_message(key_->bytes(), bytes) : "";
  if (key_) bytes = sealed;
  if (bytes.size() > kMaxForkRecord) fail(EFBIG, "a fork's record has at most 256 MiB");
  const RecordPlace place{end(), static_cast<uint32_t>(bytes.size()), record_hash(bytes)};
  buffer_ += bytes;
  if (buffer_.size() >= kBufferSize) flush();
  return place;
}

void ForkAppender::flush() {
  check_interrupt();
  if (file_ != nullptr && !is_writer_())
    fail(EBUSY, "{}: another writer may have taken the fork over; nothing was changed",
         file_->path());
  const uint64_t start = std::exchange(written_, end());  // A write that fails may leave a part.
  if (file_ != nullptr) file_->write(start, buffer_);
  buffer_.clear();
}

void ForkAppender::commit(RecordPlace head) {
  flush();
  if (file_ == nullptr) return;
  file_->confirm_writes();
  committed_.reset();
  write_heads(*file_, head, key_ != nullptr);
}

void settle_fork_file(const File& file, const ForkFile& snapshot) {
  if (!snapshot.has_equal_heads()) write_heads(file, snapshot.head(), snapshot.key() != nullptr);
  if (file.size() > snapshot.head().end()) file.truncate(snapshot.head().end());
}

}  // namespace shardfs
