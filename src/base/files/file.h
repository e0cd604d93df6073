#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

using Stat = struct stat;
class FileCoding;

struct DirectoryEntry {
  std::string name;
  uint64_t inode;
  mode_t type;  // S_IFREG and the like, or 0 where the filesystem does not say.
};

// An owned descriptor, with the path that its errors name. Every method throws Error.
class File {
 public:
  File() = default;
  // Takes the result of a call that returns a descriptor, and throws if that call failed.
  File(int descriptor, std::string path);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  static File open(const std::string& path, int flags, mode_t mode = 0666);
  // Refuses directories, devices and pipes without blocking on them.
  static File open_regular(const std::string& path, int flags = O_RDONLY);
  static File open_directory(const std::string& path);
  // Fails if anything is at `path`, a symlink included.
  static File create(const std::string& path, mode_t mode = 0666);

  // Open a path relative to this directory. open_beneath never follows a symlink or leaves it.
  File open_at(const std::string& relative, int flags) const;
  File open_beneath(const std::string& relative, int flags, mode_t mode = 0) const;
  // Another descriptor of this file, whose reads and writes go through `coding`.
  File coded(std::shared_ptr<FileCoding> coding) const;
  bool is_coded() const { return coding_ != nullptr; }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }
  Stat stat() const;
  uint64_t size() const;
  std::vector<DirectoryEntry> list() const;

  // Short only at the end of the file.
  size_t read_some(uint64_t offset, std::span<char> buffer) const;
  // Throws if the file ends first.
  std::string read(uint64_t offset, size_t length) const;
  std::string read_all(uint64_t limit) const;
  // The same from the current position, for what may be a pipe.
  std::string read_stream(uint64_t limit) const;

  void write(uint64_t offset, std::string_view bytes) const;
  void truncate(uint64_t size) const;
  // Fills this empty file. The two share their blocks where the filesystem can do that.
  void copy_from(const File& source) const;
  // Throws what close() would: a network filesystem reports a failed write only then.
  void confirm_writes() const;
  void sync() const;
  void sync_filesystem() const;
  // Removes an entry of this directory, and returns 0 or the errno.
  int try_unlink(const std::string& name, int flags = 0) const;

 private:
  int descriptor_ = -1;
  std::string path_;
  std::shared_ptr<FileCoding> coding_;  // Null for a plain file.
};

std::optional<Stat> stat_path(const std::string& path);
// These two follow links.
bool is_local_folder(const std::string& path);
bool is_local_file(const std::string& path);
int64_t nanoseconds(const timespec& time);
timespec current_time();
bool same_file(const Stat& a, const Stat& b);
uint64_t free_space(const std::string& directory);

// These do nothing if the result is already there.
void make_directory(const std::string& path, mode_t mode = 0777);
void remove_file(const std::string& path);

void rename_file(const std::string& from, const std::string& to);
void sync_directory(const std::string& path);
// Creates `path` with these bytes and syncs it, but not its directory.
void write_new_file(const std::string& path, std::string_view bytes);

// Stands between a File and its bytes on the disk, as encryption does. The methods are File's.
class FileCoding {
 public:
  virtual ~FileCoding() = default;

  virtual uint64_t size() const = 0;
  virtual size_t read_some(uint64_t offset, std::span<char> buffer) = 0;
  virtual void write(uint64_t offset, std::string_view bytes) = 0;
  virtual void truncate(uint64_t size) = 0;
  // Makes the file on the disk whole. File's sync() and confirm_writes() start with it.
  virtual void flush() = 0;
};

enum class IoKind : uint8_t { kCreate, kWrite, kSync, kSyncFilesystem, kRename, kUnlink };

struct IoEvent {
  IoKind kind;
  std::string_view path;
  int descriptor = -1;
};

// The seam for fault injection. It runs before each change that this header's functions make to
// the disk, and returns 0 to let the change happen or an errno to fail it.
using IoHook = std::function<int(const IoEvent&)>;

// Not to be called while other threads do I/O.
void set_io_hook(IoHook hook);

}  // namespace shardfs
