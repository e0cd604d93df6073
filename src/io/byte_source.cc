#include "io/byte_source.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "base/files/direct_reads.h"
#include "base/files/path.h"
#include "io/archive_folder.h"
#include "io/crypt/crypt.h"
#include "io/location.h"
#include "io/remote/remote_object.h"

namespace shardfs {
namespace {

class LocalSource final : public ByteSource {
 public:
  LocalSource(std::shared_ptr<const File> file, Context& context)
      : ByteSource(context), file_(std::move(file)) {}

  const std::string& path() const override { return file_->path(); }

  Status status() const override {
    struct statx now {};
    if (::statx(file_->descriptor(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &now) != 0)
      fail_system(path(), "stat");
    const auto time = [](const statx_timestamp& at) { return timespec{at.tv_sec, at.tv_nsec}; };
    // A new file may get the number of a removed one, but not its birth time.
    const int64_t birth = (now.stx_mask & STATX_BTIME) != 0 ? nanoseconds(time(now.stx_btime)) : 0;
    return {now.stx_size,         now.stx_blocks * 512,
            time(now.stx_mtime),  nanoseconds(time(now.stx_ctime)),
            {now.stx_ino, birth}, {now.stx_mode, now.stx_uid, now.stx_gid, now.stx_nlink}};
  }

  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    DirectReads* direct = DirectReads::of_thread();
    const size_t done = direct != nullptr ? direct->read(*file_, id_, offset, buffer) : 0;
    return done + file_->read_some(offset + done, buffer.subspan(done));
  }

  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    if (advice == Advice::kUnused) return;
    const bool will_read = advice == Advice::kWillRead;
    DirectReads* direct = will_read ? DirectReads::of_thread() : nullptr;
    if (direct != nullptr && direct->plan(*file_, id_, offset, length)) return;
    const uint64_t step = will_read ? 1 << 20 : length;  // The kernel cuts longer reading short.
    for (uint64_t done = 0; done < length; done += step) {
      ::posix_fadvise(file_->descriptor(), static_cast<off_t>(offset + done),
                      static_cast<off_t>(std::min(step, length - done)),
                      will_read ? POSIX_FADV_WILLNEED : POSIX_FADV_DONTNEED);
    }
  }

 private:
  static inline std::atomic<uint64_t> last_id = 0;

  std::shared_ptr<const File> file_;
  const uint64_t id_ = ++last_id;
};

}  // namespace

std::string ByteSource::read_up_to(uint64_t offset, size_t length) const {
  std::string bytes(length, '\0');
  bytes.resize(read_some(offset, bytes));
  return bytes;
}

std::string ByteSource::read(uint64_t offset, size_t length) const {
  std::string bytes = read_up_to(offset, length);
  if (bytes.size() == length) return bytes;
  damaged("{}: cut short: it ends before byte {}", path(), offset + length);
}

std::shared_ptr<ByteSource> open_bytes(const std::string& path, Context& context) {
  if (const auto place = place_in_archive(path, context)) {
    if (!place->archive->size_of(place->path)) fail(ENOENT, "{}: no such file", path);
    return place->archive->open(place->path);
  }
  return decrypted(is_url(path)
                       ? open_remote(resolve_location(path, context), context)
                       : local_source(std::make_shared<File>(File::open_regular(path)), context));
}

std::shared_ptr<ByteSource> local_source(std::shared_ptr<const File> file, Context& context) {
  return std::make_shared<LocalSource>(std::move(file), context);
}

}  // namespace shardfs
