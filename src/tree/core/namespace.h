#pragma once

#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset.h"
#include "tree/core/inode.h"

namespace shardfs {

struct TreeOptions {
  std::string mount_point;             // Absolute; lists and tables hold paths under it.
  std::string name_column;             // For files/; empty for the default.
  std::string content_column;          // Likewise.
  DatasetPtr bins_from;                // Gives bin boundaries and category codes.
  std::optional<uint64_t> cache_size;  // For views; the default follows the set's size.
  bool is_writable = false;            // A commit may switch the set.
  bool may_be_edited = false;          // Samples may also change, or go.
  std::string fork_command = {};       // For the gallery. Empty if the set itself takes edits.
};

struct Attributes {
  Inode inode = 0;
  bool is_directory = false;
  uint64_t size = 0;
  timespec modified = {};
  // False if a commit could make this name lead elsewhere or nowhere, so that it is not cached.
  bool is_lasting = true;
  Inode shown_inode = 0;  // What programs see as its number, if that is not `inode`.
};

struct ListedEntry {
  std::string_view name;
  Attributes attributes;
  // If false, only is_directory and a nonzero placeholder inode are set, and a lookup must follow.
  // Only cells and samples are ever complete, and those need no forget().
  bool is_complete = false;
  uint64_t next = 0;  // The `from` that continues after this entry.
};

class Directory;
class EditedTree;

// The mounted tree, by inode. Thread-safe. Failures throw Error, with an errno for the kernel.
class Namespace {
 public:
  // Returns false when it has no room for the entry, which ends the listing.
  using Lister = std::function<bool(const ListedEntry&)>;
  struct Name {
    Inode parent;
    std::string name;
  };

  // Throws if the options name a column that the set lacks. Reads no row.
  Namespace(DatasetPtr set, TreeOptions options);
  ~Namespace();

  // Empty if there is no such name; a malformed step is also logged. A found inode stays valid
  // until forget() has matched every lookup.
  std::optional<Attributes> lookup(Inode parent, std::string_view name);
  void forget(Inode inode, uint64_t lookups);
  Attributes stat(Inode inode);

  // The directory as it is now. It keeps its entries across switch_to(), and is cheap to get.
  std::shared_ptr<const Directory> open_directory(Inode inode);
  // Lists what open_directory(inode) gave, from 0 or an entry's `next`, without `.` and `..`.
  void list(Inode inode, const Directory& directory, uint64_t from, const Lister& lister);

  // Short only at the end of the file.
  std::string read(Inode inode, uint64_t offset, uint64_t size);
  // Where a column file's bytes are, without pending edits.
  std::pair<DatasetPtr, Cell> locate(CellName name);

  // If the inode is a list of paths, the first files that it names.
  std::vector<CellName> named_by(Inode inode, uint64_t most);
  // Lists just these files, one or more, of one column. `inode` is that column's directory in the
  // root.
  void list_named(Inode inode, std::span<const CellName> cells, const Lister& lister);

  DatasetPtr set() const;
  const TreeOptions& options() const;
  // Frees what can be worked out again.
  void drop_caches();
  // Shows a later snapshot of the same set, with these pending edits. Generated files that are open
  // keep their contents. No other call may run while the overlay changes.
  void switch_to(DatasetPtr set, std::shared_ptr<const EditedTree> overlay = nullptr);
  // The directory in which a directory was found.
  Inode parent_of(Inode directory);
  // For after an rmdir or a rename.
  void remove_name(Inode parent, std::string_view name);

  // Names that the kernel should be told to forget: steps, once users have typed thousands of newer
  // ones, and generated files of earlier snapshots. Each is returned once. It is cheap when there
  // are none.
  std::vector<Name> take_surplus_steps();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardfs
