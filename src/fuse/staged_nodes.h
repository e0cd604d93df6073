#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "tree/namespace.h"

namespace shardfs {

constexpr Inode kStagingRoot = kStagingBit;

inline bool is_staged(Inode inode) {
  return (inode & (kCellBit | kSampleBit | kStagingBit)) == kStagingBit;
}

// What the open handles of one staged file share. `mutex` guards the rest.
struct WriteState {
  std::mutex mutex;
  std::vector<std::shared_ptr<const File>> open_files;  // They reach it once it has no name.
  int writers = 0;
  int unflushed_writers = 0;  // Those that have written since they last closed a descriptor.
  bool is_marked = false;     // With kUnfinishedBit.
  bool has_failed = false;    // A write did, and the file has not been emptied since.
};

// The staged files and folders that the kernel knows, by inode. Thread-safe.
class StagedNodes {
 public:
  struct Known {
    std::string path;
    std::shared_ptr<WriteState> state;
  };

  StagedNodes();

  // Counts a lookup. `status` tells whether the name still leads to the same file.
  Inode remember(Inode parent, const std::string& name, const Stat& status);
  void forget(Inode inode, uint64_t lookups);

  // Relative to the staging directory. Throws ESTALE if the node has lost its name.
  std::string path_of(Inode inode) const;
  std::shared_ptr<WriteState> state_of(Inode inode) const;
  std::vector<Known> all_named() const;

  void remove(Inode parent, const std::string& name);
  void move(const Namespace::Name& from, const Namespace::Name& to, bool exchange);
  // Takes away the names that are no longer on disk, and returns them.
  std::vector<Namespace::Name> remove_missing(const File& root);

 private:
  struct Node {
    Inode parent = 0;  // 0 once it has no name.
    std::string name;
    ino_t disk_inode = 0;
    uint64_t lookups = 0;
    std::shared_ptr<WriteState> state = std::make_shared<WriteState>();
  };

  static std::string key(Inode parent, const std::string& name);
  std::optional<std::string> find_path(Inode inode) const;
  Inode detach(Inode parent, const std::string& name);
  void attach(Inode inode, const Namespace::Name& name);

  mutable std::mutex mutex_;
  std::unordered_map<Inode, Node> nodes_;
  std::unordered_map<std::string, Inode> by_name_;
  Inode next_ = kStagingRoot + 1;
};

}  // namespace shardfs
