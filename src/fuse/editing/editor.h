#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "fuse/editing/edited_bytes.h"
#include "fuse/staging/staging.h"
#include "ingest/edits/pending_values.h"
#include "tree/core/node.h"
#include "tree/edits/overlay.h"

namespace shardfs {

// A column file's inode has a version above these bits, which programs do not see. An open file
// keeps its contents under its version, and the name gets another once they are out of date.
constexpr Inode kCellInodeMask = (kCellBit << 1) - 1;

// The tree as a mount serves it when its samples can change: it turns what programs do to files and
// directories into pending edits. The kernel must keep no attributes of the files that it owns, and
// their pages only while they are open. Thread-safe; failures throw Error.
class Editor {
 public:
  using Name = Namespace::Name;

  // Unless it `takes_edits`, it shows none either, and is there for the commit of those that an
  // earlier mount left. It keeps references to the tree and the staging.
  Editor(Namespace& tree, Staging& staging, bool takes_edits);

  bool takes_edits() const { return takes_edits_; }
  // The column files of the set as it is, and the files that programs have made beside them.
  static bool owns(Inode inode);

  // editor.cc: as Namespace has them.
  std::optional<Attributes> lookup(const Name& name);
  Attributes stat(Inode inode);
  DirectoryPtr open_directory(Inode inode);
  void list(Inode inode, const Directory& directory, uint64_t from,
            const Namespace::Lister& lister);
  bool is_writable(Inode inode);

  // Gives files that are being closed a moment. It needs requests to be served meanwhile.
  void await_closes() const;
  // While the lock is held, nothing is edited. The four methods after these need it.
  std::unique_lock<std::mutex> pause() { return std::unique_lock(gate_); }
  std::unique_lock<std::mutex> try_to_pause() { return {gate_, std::try_to_lock}; }
  std::set<std::string> drafts_in_use();
  // Adds lines about the values that were refused since the last commit, as a shell does not tell.
  void tell_refusals(std::vector<std::string>& notes, bool is_dry_run);
  // Shows this snapshot with the edits that are on disk, if either may be another by now.
  void follow(const DatasetPtr& set, bool edits_were_taken);
  // No edit is taken until the next follow().
  void hold_off() { is_outdated_ = true; }
  // For when the mount has ended. Unless it was `unmounted`, programs were cut off from their
  // files.
  void close_all(bool unmounted);

  // open_files.cc
  // Returns whether the file is open for writing, which release() is to be told.
  bool open(Inode inode, int flags, pid_t process);
  std::string read(Inode inode, uint64_t offset, uint64_t size);
  void write(Inode inode, uint64_t offset, std::string_view bytes, pid_t process);
  void truncate(Inode inode, uint64_t size, pid_t process);
  // For each close(). The one by the process that wrote makes the edit, unless that `was_killed`.
  // False if it is empty and may not stay so.
  bool flush(Inode inode, pid_t process, bool was_killed);
  void sync(Inode inode);
  void release(Inode inode, bool was_writing);

  // entry_edits.cc. The file that create() gives is open for writing.
  Attributes create(const Name& name, pid_t process);
  Attributes make_directory(const Name& name);
  void remove_file(const Name& name);
  void remove_directory(const Name& name);
  void rename(const Name& from, const Name& to);

 private:
  // Tells one content of a cell from the others that it has had in this mount.
  using Stamp = std::pair<uint64_t, uint64_t>;

  // A column file while it is open, or a *loose* file: one of another name, as editors make.
  struct OpenFile {
    explicit OpenFile(const StagingDirectory& staging) : bytes(staging) {}

    EditedBytes bytes;
    std::optional<CellName> cell;  // Whose value it becomes when it is closed.
    std::optional<Stamp> stamp;    // While it has what the cell had then.
    std::string loose_path;        // In the mount, while it has such a name.
    timespec modified = {};
    std::atomic<int> opens = 0;
    std::atomic<int> writers = 0;
    pid_t writer = 0;  // The last process that changed it.

    bool is_cut_off = false;
    bool is_closing = false;  // Emptied and closed, which counts at the release.
    bool wants_sync = false;
    // What its last edit replaced, in case that close() was not the last.
    std::map<uint32_t, std::optional<PendingValue>> replaced;
    Stamp made;
  };

  // Held for anything that makes an edit.
  class Changing {
   public:
    explicit Changing(Editor& editor);

   private:
    std::lock_guard<std::mutex> gate_;
    std::lock_guard<std::shared_mutex> state_;
  };

  // An entry of a directory that takes edits.
  struct Spot {
    std::string path() const;

    Name name;
    DirectoryPtr directory;
    Place place;
    Child child;
    std::optional<Inode> loose;
  };

  void load(const DatasetPtr& set);
  std::shared_ptr<OpenFile> known_file(Inode inode);
  std::shared_ptr<OpenFile> require_file(Inode inode);
  std::optional<Inode> loose_file(const Place& place, const std::string& name) const;
  Cell locate(CellName name) const;
  Stamp stamp_of(Cell cell) const;
  Inode version_of(CellName name, bool is_new = false);
  Attributes describe(Inode inode);

  DatasetPtr pinned(uint32_t sample) const;
  std::shared_ptr<OpenFile> hold(Inode inode);
  void let_go(Inode inode, bool was_writing);
  void open_to_write(Inode inode, bool truncates, pid_t process);
  void cut(OpenFile& file, uint64_t size, pid_t process);
  std::string shown_path(const OpenFile& file) const;
  void change_bytes(OpenFile& file, uint64_t kept, pid_t process,
                    const std::function<void()>& change);
  void take_back(OpenFile& file);
  ValueSetter::Steps steps_to_write(Cell cell, std::string contents);
  void finish(OpenFile& file);
  void add(uint32_t sample, const ValueSetter::Steps& steps);

  Spot find_spot(const Name& name);
  void keep_around(const Spot& spot);
  std::optional<Cell> cell_at(const Spot& spot) const;
  ValueSetter::Steps steps_to_restore(Cell cell) const;
  Inode add_loose(const Spot& spot, std::optional<Cell> copied);
  void name_loose(const Spot& spot, Inode inode);
  void unname_loose(const Spot& spot);
  void remove_loose(const Spot& spot, std::optional<CellName> heir = std::nullopt);
  bool is_empty(const Directory& directory) const;
  bool has_other_files(const Spot& spot, Cell cell) const;
  void rename_loose(const Spot& from, const Spot& to);
  void rename_cell(const Spot& from, const Spot& to);
  void rename_directory(const Spot& from, const Spot& to);
  void move_files(const Directory& from, const Directory& to);
  void move_members(const Directory& from, const Place& to);

  Namespace& tree_;
  Staging& staging_;
  const bool takes_edits_;

  std::mutex gate_;          // An edit holds it, or a commit.
  std::shared_mutex state_;  // Readers share it, and an edit has it alone.
  std::shared_ptr<Overlay> overlay_;
  std::unique_ptr<ValueSetter> setter_;
  uint64_t loads_ = 0;
  bool is_outdated_ = false;
  std::vector<std::string> refusals_;
  std::map<std::string, std::map<std::string, Inode>> loose_;  // By their directory's path.
  uint32_t last_loose_ = 0;

  std::mutex files_mutex_;  // Readers open and close files too.
  std::map<Inode, std::shared_ptr<OpenFile>> files_;
  std::atomic<int> writers_ = 0;
};

}  // namespace shardfs
