#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/files/file.h"
#include "tree/core/namespace.h"

namespace shardfs {

constexpr Inode kStagingRoot = kStagingBit;

inline bool is_staged(Inode inode) {
  return (inode & (kCellBit | kSampleBit | kStagingBit)) == kStagingBit;
}

// How the disk shows that a file is unfinished: see ingest/unfinished_marks.h.
struct Marks {
  bool sticky = false;
  bool file = false;

  bool any() const { return sticky || file; }
};

// What the open handles of one staged file share. `mutex` guards the rest.
struct WriteState {
  std::mutex mutex;
  std::vector<std::shared_ptr<const File>> open_files;  // They reach it once it has no name.
  int writers = 0;
  int unflushed_writers = 0;  // Those that have written since they last closed a descriptor.
  Marks marks;
  bool has_failed = false;  // A write did, and the file has not been emptied since.

  bool has_unmarked_failure() const { return has_failed && !marks.any(); }
};

// The staged files and folders that the kernel knows, by inode. That number is also their st_ino:
// the disk's own may be huge, equal or fleeting. Thread-safe.
class StagedNodes {
 public:
  struct NamedNode {
    Inode inode;
    std::string path;
    std::shared_ptr<WriteState> state;
  };

  StagedNodes();

  // Counts a lookup. `status` tells whether the name still leads to the same file.
  Inode remember(Inode parent, const std::string& name, const Stat& status);
  void forget(Inode inode, uint64_t lookups);
  // Keeps the node and its path for good, whatever the kernel forgets.
  void pin(Inode inode);
  // An overlay gives a file another number when it is first opened for writing.
  void renumber(Inode inode, const Stat& status);
  // What remember() would return, for a listing.
  Inode number_of(const Namespace::Name& name) const;

  // Whether a node or the folder's last noted listing has exactly this name.
  bool knows_spelling(const Namespace::Name& name) const;
  void note_spellings(Inode folder, std::vector<DirectoryEntry> listing);

  // Relative to the staging directory. Throws ESTALE if the node has lost its name.
  std::string path_of(Inode inode) const;
  std::optional<std::string> find_path(Inode inode) const;
  std::shared_ptr<WriteState> state_of(Inode inode) const;
  // The named nodes that are open, or are pinned.
  std::vector<NamedNode> in_use() const;
  // What a commit must not take, though the disk may not show it: files that are open for writing,
  // and those whose failure left no mark.
  std::unordered_set<std::string> unfinished_files() const;
  // Waits half a second at most for the files that are open for writing.
  void await_last_closes() const;

  void remove(Inode parent, const std::string& name);
  void move(const Namespace::Name& from, const Namespace::Name& to, bool exchange);
  // Takes away the names that are no longer on disk, and returns them.
  std::vector<Namespace::Name> remove_missing(const File& root);

 private:
  struct StagedNode {
    Inode parent = 0;  // 0 once it has no name.
    std::string name;
    ino_t disk_inode = 0;
    uint64_t lookups = 0;
    bool is_pinned = false;
    std::shared_ptr<WriteState> state = std::make_shared<WriteState>();
  };

  static std::string key(Inode parent, const std::string& name);
  std::optional<std::string> trace(Inode inode) const;
  Inode free_number(const std::string& name_key) const;
  Inode detach(Inode parent, const std::string& name);
  void attach(Inode inode, const Namespace::Name& name);

  mutable std::mutex mutex_;
  std::unordered_map<Inode, StagedNode> nodes_;
  std::unordered_map<std::string, Inode> by_name_;
  std::unordered_map<Inode, std::unordered_set<std::string>> spellings_;  // By folder.
};

}  // namespace shardfs
