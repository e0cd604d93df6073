#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/context/access.h"
#include "base/files/file.h"

namespace shardfs {

// Each has its own folder. Offsets and fields stay in the user's cache when `disk_cache_dir` moves
// the blocks, so that `prune` and `--overwrite` always find the values that they must remove.
enum class DiskUse : uint8_t { kBlocks, kOffsets, kFields, kBases };

// Private files that can be made again, shared by all of one user's processes.
//
// Nothing is synced and readers take no lock, so a file must carry its own checksums. Writers take
// turns, and count bytes before they add them, so a kill can only leave the count too high. The
// folders of one directory share the bound `disk_cache`. Past it, the files that were used longest
// ago go. So do those unused for 90 days.
class DiskCache {
 public:
  // A file that no other process sees before it is published.
  class NewFile {
   public:
    // Throws if the cache cannot be written.
    NewFile(DiskCache& cache, DiskUse use, const std::string& name);
    NewFile(const NewFile&) = delete;
    NewFile& operator=(const NewFile&) = delete;
    ~NewFile();

    const File& file() const { return file_; }
    // Replaces any file of its name. False if there is no room, or the disk fails.
    bool publish();

   private:
    DiskCache& cache_;
    DiskUse use_;
    std::string path_;
    File file_;
  };

  explicit DiskCache(const Access& access) : access_(access) {}

  std::string folder(DiskUse use) const;
  // The most that one new file should take. Throws if the cache cannot be written.
  uint64_t largest_file(DiskUse use) const;
  // Opens it for reading, and marks it as used. Empty if it is not there or cannot be trusted.
  // Throws only if the process has run out of descriptors.
  File open(DiskUse use, const std::string& name) const;
  // Makes room for `bytes` more, and calls `write` while no other process adds any. False if they
  // were not added, which is no error.
  bool add(DiskUse use, uint64_t bytes, const std::function<void()>& write);
  // For that `write`: opens a file that grows in place, and makes it if it is not there.
  File open_to_add(DiskUse use, const std::string& name) const;
  void remove(DiskUse use, const std::string& name) const;
  void remove_if(DiskUse use, const std::function<bool(const std::string& name)>& is_chosen) const;

 private:
  uint64_t bound(DiskUse use) const;
  std::string root(DiskUse use) const;
  bool reserve(DiskUse use, const File& count, uint64_t bytes);
  void warn_once(DiskUse use, std::string_view cause);

  const Access& access_;
  std::mutex mutex_;  // It lets one thread add files, and guards the members below.
  std::set<std::string> counts_checked_;
  bool is_turn_withheld_ = false;
  bool has_warned_ = false;
};

}  // namespace shardfs
