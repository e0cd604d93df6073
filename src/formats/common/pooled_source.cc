#include "formats/common/pooled_source.h"

#include "base/fail.h"
#include "io/handle_pool.h"

namespace shardfs {
namespace {

class PooledSource final : public ByteSource {
 public:
  explicit PooledSource(const std::shared_ptr<ByteSource>& opened)
      : path_(opened->path()), status_(opened->status()), is_encrypted_(opened->is_encrypted()) {
    handle_.get([&] { return std::pair(opened, opened); });
  }

  const std::string& path() const override { return path_; }
  bool is_encrypted() const override { return is_encrypted_; }
  Status status() const override { return status_; }

  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    const auto file = handle();
    const size_t count = file->read_some(offset, buffer);
    // Offsets that were found in other bytes would give wrong values, and no error.
    require_same(*file);
    return count;
  }

  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    handle()->advise(offset, length, advice);
  }

 private:
  std::shared_ptr<ByteSource> handle() const {
    return handle_.get([&] {
      const auto opened = open_bytes(path_);
      require_same(*opened);
      return std::pair(opened, opened);
    });
  }

  // Not by the inode's number, which some filesystems do not keep.
  void require_same(const ByteSource& file) const {
    const Status now = file.status();
    if (now.size == status_.size && nanoseconds(now.modified) == nanoseconds(status_.modified))
      return;
    fail(EIO, "{}: the file has changed since the set was opened; open it again", path_);
  }

  const std::string path_;
  const Status status_;
  const bool is_encrypted_;
  Pooled<ByteSource> handle_{open_shards()};
};

}  // namespace

ShardBytes open_pooled(const std::string& location) {
  const auto opened = open_bytes(location);
  // A remote one holds no descriptor, and is pinned already.
  return opened->is_remote() ? ShardBytes(opened) : std::make_shared<PooledSource>(opened);
}

}  // namespace shardfs
