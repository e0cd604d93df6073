#include "base/files/file.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"

namespace shardfs {
namespace {

IoHook io_hook;

int injected_error(const IoEvent& event) { return io_hook ? io_hook(event) : 0; }

void announce(const IoEvent& event, std::string_view action) {
  if (const int code = injected_error(event)) fail_system(event.path, action, code);
}

// Every close flushes, so a copy of the descriptor will do. False if there is none to spare.
bool close_a_copy(const File& file) {
  const int copy = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (copy >= 0 && ::close(copy) != 0) fail_system(file.path(), "write");
  return copy >= 0;
}

// With O_NONBLOCK, the kernel does not wait for a lease, such as a commit holds for a moment.
int open_past_leases(const std::string& path, int flags, mode_t mode) {
  constexpr int kAttempts = 10'000;
  for (int attempt = 1;; ++attempt) {
    const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
    if (descriptor >= 0 || errno != EWOULDBLOCK || attempt == kAttempts) return descriptor;
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void set_io_hook(IoHook hook) { io_hook = std::move(hook); }

File::File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {
  if (descriptor < 0) fail_system(path_, "open");
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      coding_(std::move(other.coding_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  std::swap(coding_, other.coding_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const std::string& path, int flags, mode_t mode) {
  if ((flags & O_CREAT) != 0) announce({IoKind::kCreate, path}, "create");
  const int descriptor = open_past_leases(path, flags, mode);
  if (descriptor < 0) fail_system(path, (flags & O_CREAT) != 0 ? "create" : "open");
  return {descriptor, path};
}

File File::open_regular(const std::string& path, int flags) {
  File file = open(path, flags | O_NONBLOCK);
  // FUSE keeps a file's size for a while, also if another host has changed it.
  struct statx refreshed {};
  ::statx(file.descriptor_, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &refreshed);
  if (!S_ISREG(file.stat().st_mode)) refuse("{}: not a regular file", path);
  return file;
}

File File::open_directory(const std::string& path) { return open(path, O_RDONLY | O_DIRECTORY); }

File File::create(const std::string& path, mode_t mode) {
  return open(path, O_RDWR | O_CREAT | O_EXCL, mode);
}

File File::open_at(const std::string& relative, int flags) const {
  std::string path = join_path(path_, relative);
  const char* name = relative.empty() ? "." : relative.c_str();
  return {::openat(descriptor_, name, flags | O_CLOEXEC), std::move(path)};
}

File File::open_beneath(const std::string& relative, int flags, mode_t mode) const {
  std::string path = join_path(path_, relative);
  const open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC),
                     .mode = mode,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  const char* name = relative.empty() ? "." : relative.c_str();
  return {static_cast<int>(::syscall(SYS_openat2, descriptor_, name, &how, sizeof how)),
          std::move(path)};
}

File File::coded(std::shared_ptr<FileCoding> coding) const {
  File file(::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), path_);
  file.coding_ = std::move(coding);
  return file;
}

Stat File::stat() const {
  Stat result{};
  if (::fstat(descriptor_, &result) != 0) fail_system(path_, "stat");
  return result;
}

uint64_t File::size() const { return coding_ ? coding_->size() : stat().st_size; }

std::vector<DirectoryEntry> File::list() const {
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  if (::lseek(descriptor_, 0, SEEK_SET) < 0) fail_system(path_, "list");
  while (const ssize_t filled = ::getdents64(descriptor_, buffer.data(), buffer.size())) {
    if (filled < 0) fail_system(path_, "list");
    check_interrupt();
    for (ssize_t at = 0; at < filled;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      entries.push_back(
          {std::string(name), entry->d_ino, static_cast<mode_t>(DTTOIF(entry->d_type))});
    }
  }
  return entries;
}

size_t File::read_some(uint64_t offset, std::span<char> buffer) const {
  if (coding_) return coding_->read_some(offset, buffer);
  size_t done = 0;
  while (done < buffer.size()) {
    check_interrupt();
    const ssize_t count = ::pread(descriptor_, buffer.data() + done, buffer.size() - done,
                                  static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      fail_system(path_, "read");
    }
  }
  return done;
}

std::string File::read(uint64_t offset, size_t length) const {
  std::string bytes(length, '\0');
  if (read_some(offset, bytes) != length) {
    damaged("{}: cut short: it ends before byte {}", path_, offset + length);
  }
  return bytes;
}

std::string File::read_all(uint64_t limit) const {
  const uint64_t length = size();
  if (length > limit) fail(EFBIG, "{}: {} bytes, past the limit of {}", path_, length, limit);
  return read(0, length);
}

std::string File::read_stream(uint64_t limit) const {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail_system(path_, "read");
    check_interrupt();
    if (count > 0) bytes.append(buffer.data(), count);
    if (bytes.size() > limit) fail(EFBIG, "{}: past the limit of {} bytes", path_, limit);
  }
  return bytes;
}

void File::write(uint64_t offset, std::string_view bytes) const {
  if (coding_) return coding_->write(offset, bytes);
  announce({IoKind::kWrite, path_, descriptor_}, "write");
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count >= 0) {
      bytes.remove_prefix(count);
      offset += count;
    } else if (errno != EINTR) {
      fail_system(path_, "write");
    }
  }
}

void File::truncate(uint64_t size) const {
  if (coding_) return coding_->truncate(size);
  announce({IoKind::kWrite, path_, descriptor_}, "resize");
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_system(path_, "resize");
}

void File::copy_from(const File& source) const {
  constexpr uint64_t kChunk = 8 << 20;
  for (uint64_t done = 0, end = source.size(); done < end;) {
    check_interrupt();
    announce({IoKind::kWrite, path_, descriptor_}, "write");
    const uint64_t length = std::min(kChunk, end - done);
    auto from = static_cast<off_t>(done);
    auto to = from;
    const ssize_t count = ::copy_file_range(source.descriptor_, &from, descriptor_, &to, length, 0);
    // Not every filesystem has that call, and any real fault shows again here.
    if (count <= 0) write(done, source.read(done, length));
    done += count > 0 ? count : length;
  }
}

void File::confirm_writes() const {
  if (coding_) coding_->flush();
  if (!close_a_copy(*this)) sync();
}

void File::sync() const {
  if (coding_) coding_->flush();
  announce({IoKind::kSync, path_, descriptor_}, "sync");
  if (::fsync(descriptor_) == 0) {
    close_a_copy(*this);  // Some FUSE filesystems send a file only when it is closed.
    return;
  }
  // Some network filesystems have no sync for directories, whose changes they make at once.
  const int code = errno;
  if (code != EINVAL || !S_ISDIR(stat().st_mode)) fail_system(path_, "sync", code);
}

void File::sync_filesystem() const {
  announce({IoKind::kSyncFilesystem, path_, descriptor_}, "sync");
  if (::syncfs(descriptor_) != 0) fail_system(path_, "sync");
}

int File::try_unlink(const std::string& name, int flags) const {
  if (const int code = injected_error({IoKind::kUnlink, name, descriptor_})) return code;
  return ::unlinkat(descriptor_, name.c_str(), flags) == 0 ? 0 : errno;
}

std::optional<Stat> stat_path(const std::string& path) {
  Stat result{};
  if (::stat(path.c_str(), &result) == 0) return result;
  if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) fail_system(path, "stat");
  return std::nullopt;
}

bool is_local_folder(const std::string& path) {
  return S_ISDIR(stat_path(path).value_or(Stat{}).st_mode);
}

bool is_local_file(const std::string& path) {
  return S_ISREG(stat_path(path).value_or(Stat{}).st_mode);
}

timespec current_time() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

int64_t nanoseconds(const timespec& time) {
  // Unsigned, so that a far-off date wraps: the result is only compared.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

bool same_file(const Stat& a, const Stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

uint64_t free_space(const std::string& directory) {
  struct statvfs disk {};
  if (::statvfs(directory.c_str(), &disk) != 0) fail_system(directory, "measure free space");
  if (disk.f_blocks == 0) return UINT64_MAX;  // The filesystem keeps no count.
  return (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

void make_directory(const std::string& path, mode_t mode) {
  announce({IoKind::kCreate, path}, "create");
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) fail_system(path, "create");
}

void remove_file(const std::string& path) {
  announce({IoKind::kUnlink, path}, "remove");
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail_system(path, "remove");
}

void rename_file(const std::string& from, const std::string& to) {
  announce({IoKind::kRename, to}, "replace");
  if (::rename(from.c_str(), to.c_str()) != 0) fail_system(to, "replace");
}

void sync_directory(const std::string& path) { File::open_directory(path).sync(); }

void write_new_file(const std::string& path, std::string_view bytes) {
  const File file = File::create(path);
  file.write(0, bytes);
  file.sync();
}

}  // namespace shardfs
