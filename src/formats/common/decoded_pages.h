#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/files/file_seal.h"
#include "io/byte_source.h"

namespace shardfs {

// A page in the disk cache, of which any few bytes are cheap to read. Thread-safe.
class KeptPage {
 public:
  // Throws unless the file is whole.
  KeptPage(File file, FileSeal seal);

  // What its writer said of its bytes.
  const std::string& index() const { return index_; }
  uint64_t size() const { return size_; }
  // False if the disk has not kept them.
  bool read(uint64_t offset, std::span<char> buffer) const;

 private:
  File file_;
  FileSeal seal_;
  uint64_t size_ = 0;
  std::string index_;
};

using KeptPagePtr = std::shared_ptr<const KeptPage>;

// The pages of a shard that lie decoded in the disk cache, where other processes find them too: the
// blocks of a compressed shard, or the pages of Parquet and Arrow. Those of an encrypted shard are
// encrypted with a key that only this object has, and go when it does. Thread-safe. Nothing here
// fails for the cache's sake.
class DecodedPages {
 public:
  using PageSink = std::function<void(std::string_view bytes)>;
  // Gives a page's bytes, in any pieces, and returns its index.
  using PageWriter = std::function<std::string(const PageSink& sink)>;

  // The file must outlive it.
  explicit DecodedPages(const ByteSource& file) : file_(file) {}
  DecodedPages(const DecodedPages&) = delete;
  DecodedPages& operator=(const DecodedPages&) = delete;
  ~DecodedPages();

  // Null if it is not there. A name always stands for the same bytes.
  KeptPagePtr find(std::string_view page);
  // False if there is no room for about that many bytes. What `write` throws passes through.
  bool store(std::string_view page, uint64_t bytes, const PageWriter& write);
  // For a page that could not be read.
  void forget(std::string_view page);

 private:
  std::string name_of(std::string_view page);
  bool is_off() const;

  const ByteSource& file_;
  DiskCache& disk_ = file_.context().disk();
  std::once_flag naming_;
  std::string prefix_;
  std::string key_;  // Empty unless the pages are encrypted.
  std::atomic<bool> has_stored_ = false;
  std::atomic<int> losses_ = 0;
  std::atomic<int> stores_to_skip_ = 0;  // After a failure, which is likely to last.
};

}  // namespace shardfs
