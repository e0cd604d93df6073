#pragma once

#include <sys/statvfs.h>

#include <atomic>
#include <functional>
#include <optional>
#include <shared_mutex>
#include <unordered_set>

#include "fuse/staging/open_handles.h"
#include "fuse/staging/staged_handle.h"

namespace shardfs {

struct Caller {
  uid_t user;
  gid_t group;
  pid_t process;
};

struct AttributeChange {
  std::optional<mode_t> mode;
  uid_t user = -1;
  gid_t group = -1;
  std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {0, UTIME_OMIT}}};  // Access, modification.
};

// staging/ as the mount serves it: plain files and folders in the staging directory. No path
// leaves that directory or follows a link. Thread-safe; failures throw Error.
class Staging {
 public:
  struct Entry {
    Inode inode;
    Stat status;
  };
  using Name = Namespace::Name;

  // Keeps a reference to `directory`.
  Staging(const StagingDirectory& directory, SettingTexts settings);

  const StagingDirectory& directory() const { return directory_; }
  void mark_in_use() const { directory_.mark_in_use(settings_); }
  void set_largest_file(uint64_t bytes) { largest_file_ = bytes; }

  std::optional<Entry> lookup(const Name& name);
  void forget(Inode inode, uint64_t lookups) { paths_.nodes().forget(inode, lookups); }
  Stat stat(Inode inode);
  std::vector<DirectoryEntry> list(Inode inode);
  void sync_folder(Inode inode);
  struct statvfs disk_space() const;

  Entry make_folder(const Name& name, mode_t mode, const Caller& caller);
  // These two are EMFILE once staged files hold their share of the descriptors.
  std::pair<Entry, std::shared_ptr<StagedHandle>> create(const Name& name, mode_t mode, int flags,
                                                         const Caller& caller);
  std::shared_ptr<StagedHandle> open(Inode inode, int flags, const Caller& caller);
  OpenHandles<StagedHandle>& handles() { return handles_; }
  void change(Inode inode, const AttributeChange& change);
  void remove(const Name& name, int flags);
  void rename(const Name& from, const Name& to, unsigned flags);

  // The kernel tells of a file's last close a moment after close() has returned. This gives it
  // that moment, and needs requests to be served meanwhile.
  void await_closes() const;
  // Runs `commit` while nothing changes but the files that it is told are open. Adds the names
  // that it removed to `removed`, also if it throws.
  void with_writers_paused(const std::function<void(std::unordered_set<std::string>)>& commit,
                           std::vector<Name>& removed);
  // For when the mount has ended. If it was `unmounted`, every program had closed its files, and
  // only the kernel's word of that may be missing; otherwise their files stay unfinished.
  // Returns the files whose mark the disk would not take.
  std::unordered_set<std::string> close_all(bool unmounted);

 private:
  File open_parent(const Name& name) const;
  std::shared_ptr<const File> reach(Inode inode) const;
  uint64_t size_limit(std::string_view path) const;
  void require_spare_descriptor();
  void check_permission_change(int result, const File& file, std::string_view action) const;
  void adopt(const File& file, mode_t mode, const Caller& caller) const;
  Entry remember(const Name& name, const Stat& status);

  const StagingDirectory& directory_;
  const SettingTexts settings_;
  const mode_t umask_;
  Stat absent_root_{};
  std::atomic<uint64_t> largest_file_ = 0;
  StagedPaths paths_;
  std::shared_mutex commit_gate_;  // Changes share it, and a commit has it alone.
  OpenHandles<StagedHandle> handles_;
};

}  // namespace shardfs
