#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/common/decoded_pages.h"
#include "formats/streams/compressed/block_pool.h"
#include "io/handle_pool.h"

namespace shardfs {

struct StreamRange {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

// Joins the ranges that will be read, where they follow each other closely in one file.
class HintedRanges {
 public:
  // Reading across a gap this wide costs less than another request.
  explicit HintedRanges(uint64_t gap = 64 << 10) : gap_(gap) {}

  void add(const ByteSource& file, StreamRange range);
  // Advises the files of them, and returns what Dataset::will_read() does.
  std::function<void()> advise() &&;

 private:
  uint64_t gap_;
  std::vector<std::pair<const ByteSource*, StreamRange>> runs_;
};

// What a shard holds once it is decompressed, at any offset. Thread-safe. Damage is reported
// without the file's path.
class ShardStream {
 public:
  ShardStream(std::shared_ptr<const ByteSource> file, Compression compression,
              std::shared_ptr<BlockPool> pool)
      : file_(std::move(file)),
        size_(file_->status().size),
        compression_(compression),
        pool_(std::move(pool)) {}

  const ByteSource& file() const { return *file_; }
  const std::shared_ptr<const ByteSource>& shared_file() const { return file_; }
  Compression compression() const { return compression_; }
  // No other stream in this process has the same.
  const std::string& key() const { return key_; }

  // Short at the end and at a fault, which it throws if it has no byte to give.
  size_t read_some(uint64_t offset, std::span<char> buffer) const;
  // Whether there are that many bytes. A compressed shard is decoded up to there.
  bool reaches(uint64_t end) const;
  // Decodes a compressed shard to its end, where its checksum is. Says why if any of its bytes may
  // be wrong; empty for one that is sound or only cut short.
  std::string corruption() const;
  // Does nothing for a compressed shard.
  void advise(StreamRange extent, ByteSource::Advice advice) const;

 private:
  std::optional<size_t> read_kept(uint64_t offset, std::span<char> buffer) const;
  std::shared_ptr<const BlockPool::DecodedBlock> decode(uint64_t wanted) const;

  std::shared_ptr<const ByteSource> file_;
  uint64_t size_;
  Compression compression_;
  std::shared_ptr<BlockPool> pool_;
  mutable DecodedPages pages_{*file_};
  std::string key_ = unique_pool_key();
};

// A scan goes through a whole shard, so it has the bytes ahead fetched.
enum class WindowUse : uint8_t { kValues, kScan };

// A buffer over streams, for one thread, which reads further ahead while reads follow closely. What
// it returns is valid until its next read.
class StreamWindow {
 public:
  explicit StreamWindow(WindowUse use = WindowUse::kValues) : use_(use) {}

  // All that is at hand from `extent` on, which is less than that only at the stream's end.
  std::string_view at_least(const ShardStream& stream, StreamRange extent);
  // The shard is damaged if it ends first.
  std::string_view read(const ShardStream& stream, StreamRange extent);

 private:
  void fetch_ahead(const ShardStream& stream, StreamRange extent, uint64_t skipped);

  WindowUse use_;
  const ShardStream* stream_ = nullptr;
  StreamRange held_;
  uint64_t ahead_ = 0;
  uint64_t advised_ = 0;
  std::unique_ptr<char[]> buffer_;
  uint64_t capacity_ = 0;
};

}  // namespace shardfs
