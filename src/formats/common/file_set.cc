#include "formats/common/file_set.h"

#include <chrono>
#include <mutex>
#include <thread>

#include "base/fail.h"
#include "base/files/filesystem.h"
#include "base/text.h"
#include "io/archive_folder.h"
#include "io/handle_pool.h"

namespace shardfs {
namespace {

class PooledSource final : public ByteSource {
 public:
  explicit PooledSource(const std::shared_ptr<ByteSource>& opened)
      : ByteSource(opened->context()),
        path_(opened->path()),
        status_(opened->status()),
        is_encrypted_(opened->is_encrypted()),
        start_hash_(hash_of_start(*opened)) {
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
      const auto opened = open_bytes(path_, context());
      require_same(*opened);
      return std::pair(opened, opened);
    });
  }

  // Not by the inode's number, which some filesystems do not keep.
  void require_same(const ByteSource& file) const {
    const Status now = file.status();
    if (now.size == status_.size && nanoseconds(now.modified) == nanoseconds(status_.modified) &&
        (now.changed == status_.changed || has_only_other_attributes(file, now))) {
      return;
    }
    fail(EIO, "{}: the file has changed since the set was opened; open it again", path_);
  }

  // `cp -p` keeps the size and the mtime, so only the change time tells. But chmod, chown, a new
  // hard link and removal move that too, and should not end a training run.
  bool has_only_other_attributes(const ByteSource& file, const Status& now) const {
    const std::lock_guard lock(mutex_);
    // Another thread may have taken a later look than this one.
    if (now.identity == status_.identity && now.changed <= accepted_.changed) return true;
    if (now.identity != status_.identity || now.attributes == accepted_.attributes ||
        hash_of_start(file) != start_hash_) {
      return false;
    }
    accepted_ = now;
    return true;
  }

  static std::string hash_of_start(const ByteSource& file) {
    return hash_text(file.read_up_to(0, kFormatProbe));
  }

  const std::string path_;
  const Status status_;
  const bool is_encrypted_;
  const std::string start_hash_;
  mutable std::mutex mutex_;
  mutable Status accepted_ = status_;
  Pooled<ByteSource> handle_{open_shards()};
};

}  // namespace

ShardBytes open_pooled(const std::string& location, Context& context) {
  const auto opened = open_bytes(location, context);
  // These hold no descriptor, and are pinned already.
  if (opened->is_remote() || place_in_archive(location, context)) return opened;
  return std::make_shared<PooledSource>(opened);
}

std::string stamp_of(const ByteSource::Status& status) {
  return fmt::format("{} {} {} {} {} {}", status.size, status.modified.tv_sec,
                     status.modified.tv_nsec, status.changed, status.identity.first,
                     status.identity.second);
}

bool has_telling_stamp(const ByteSource::Status& status, bool is_remote) {
  using namespace std::chrono;
  if (is_remote) return status.modified.tv_sec != 0;
  const auto age =
      system_clock::now().time_since_epoch() - std::chrono::nanoseconds(status.changed);
  if (status.changed % 1'000'000'000 == 0) return abs(age) > 2s;
  if (abs(age) < kFileTimeStep) std::this_thread::sleep_for(kFileTimeStep);
  return true;
}

void FileSet::add_shard(const ByteSource& file, uint64_t samples,
                        decltype(ShardFacts::details) details, std::string damage,
                        uint64_t side_version) {
  if (samples > kMaxSamples - size())
    refuse("{}: has more than the limit of {} samples", path_, kMaxSamples);
  const ByteSource::Status status = file.status();
  files_.push_back(&file);
  facts_.push_back({file.path(), samples, status.size, status.stored_size, status.modified,
                    std::move(details), std::move(damage), status.version + side_version});
  starts_.add(samples);
}

std::vector<std::string> FileSet::warnings() const {
  std::vector<std::string> lines;
  for (const ShardFacts& shard : facts_) {
    if (!shard.damage.empty()) lines.push_back(shard.damage);
  }
  return lines;
}

std::string FileSet::fingerprint() const {
  std::string stamps;
  for (const ByteSource* file : files_) {
    const ByteSource::Status status = file->status();
    if (file->is_encrypted() || !has_telling_stamp(status, file->is_remote())) return "";
    stamps += fmt::format("{} {}\n", file->path(), stamp_of(status));
  }
  return stamps;
}

}  // namespace shardfs
