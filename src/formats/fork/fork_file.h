#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "io/byte_source.h"
#include "io/crypt/crypt.h"

// A fork's file: records that never change, and a head that names the latest commit's. See
// docs/internals/on-disk.md.
namespace shardfs {

constexpr std::string_view kForkMagic = "\x89shardfs fork\r\n\x1a";
constexpr uint32_t kForkVersion = 1;
// Where the first record starts.
constexpr uint64_t kForkRecordsStart = 4608;
constexpr uint32_t kMaxForkRecord = 256 << 20;

// Where a record is, and the hash of its stored bytes. No record is empty.
struct RecordPlace {
  static constexpr size_t kStoredSize = 20;

  static RecordPlace take(ByteReader& in);
  void append_to(std::string& out) const;

  explicit operator bool() const { return length != 0; }
  uint64_t end() const { return offset + length; }
  bool operator==(const RecordPlace&) const = default;

  uint64_t offset = 0;
  uint32_t length = 0;
  uint64_t hash = 0;
};

// The file as one commit left it. Later commits only add to its end, and a prune writes another
// file, so it needs no lock. Thread-safe.
class ForkFile {
 public:
  // Throws unless it is a fork of a version that this release reads.
  explicit ForkFile(std::shared_ptr<const ByteSource> source);

  const ByteSource& source() const { return *source_; }
  const std::string& path() const { return source_->path(); }
  // Null unless its records are encrypted.
  const KeyPtr& key() const { return key_; }
  // The latest commit's record, which is the last that counts.
  RecordPlace head() const { return head_; }
  // False after a commit was interrupted between the two copies of the head, or one was damaged.
  bool has_equal_heads() const { return has_equal_heads_; }

  // Throws if the record is damaged.
  std::string read(RecordPlace place) const;
  // The record as a T, which is made from its bytes and kept in memory for a while.
  template <typename T>
  std::shared_ptr<const T> parsed(RecordPlace place) const {
    return cache().get<T>(cache_key(place, T::kKind), [&] {
      constexpr uint64_t kOverhead = 256;
      std::string bytes = read(place);
      return Cache::Item{in_context(path(), [&] { return std::make_shared<T>(std::move(bytes)); }),
                         place.length + kOverhead};
    });
  }

 private:
  Cache& cache() const;
  std::string cache_key(RecordPlace place, char kind) const;

  std::shared_ptr<const ByteSource> source_;
  uint64_t serial_;
  KeyPtr key_;
  RecordPlace head_;
  bool has_equal_heads_ = false;
};

using ForkFilePtr = std::shared_ptr<const ForkFile>;

// Adds records to a fork's file. They count once commit() has named the last of them.
class ForkAppender {
 public:
  // Starts a fork in an empty file. The file must outlive the appender, here and below. With a null
  // file, it writes nothing: that is a dry run. With a key, it encrypts every record.
  ForkAppender(const File* empty, KeyPtr key);
  // Goes on from the snapshot's head. It changes the file only while `is_writer` says that no other
  // has taken the fork over.
  ForkAppender(const File* file, const ForkFile& snapshot, std::function<bool()> is_writer);
  ForkAppender(const ForkAppender&) = delete;
  ForkAppender& operator=(const ForkAppender&) = delete;
  // Takes away what was not committed.
  ~ForkAppender();

  RecordPlace append(std::string_view bytes);
  // The file's size, with all that was appended.
  uint64_t end() const { return written_ + buffer_.size(); }
  // Durable when it returns. If it throws, the head is either the old one or this.
  void commit(RecordPlace head);

 private:
  void flush();

  const File* file_;
  KeyPtr key_;
  std::function<bool()> is_writer_ = [] { return true; };
  std::optional<uint64_t> committed_;  // The size to go back to. Empty if that is not safe.
  uint64_t written_;
  std::string buffer_;
};

// Finishes or undoes an interrupted commit. The caller is the only writer. The snapshot stays
// valid, and is durable afterwards.
void settle_fork_file(const File& file, const ForkFile& snapshot);

}  // namespace shardfs
