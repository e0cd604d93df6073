#include "fuse/staging/staged_paths.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "fuse/staging/staged_entries.h"
#include "ingest/unfinished_marks.h"

namespace shardfs {
namespace {

// Most disks show at once that they heed case: they do not answer to another spelling.
bool may_ignore_case(const File& folder, std::string name) {
  constexpr char kCaseBit = 'a' - 'A';
  const auto letter = std::ranges::find_if(
      name, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); });
  if (letter == name.end()) {
    return std::ranges::any_of(name, [](unsigned char c) { return c >= 0x80; });
  }
  *letter ^= kCaseBit;
  return stat_entry(folder, name).has_value();
}

}  // namespace

File StagedPaths::open(Inode inode, int flags) const {
  const std::string path = nodes_.path_of(inode);
  try {
    const auto root = directory_.find();
    if (!root) fail_system(directory_.path(), "open", ENOENT);
    return root->open_beneath(path, flags);
  } catch (const Error& error) {
    // A commit may just have taken it. The kernel answers ESTALE by looking the name up again.
    if (error.code() == ENOENT) fail(ESTALE, "{}", error.what());
    throw;
  }
}

// By its whole path, which spares the call that makes sure of the directory. What a link on the way
// leads to is not shown: if anything is there, the careful lookup follows.
bool StagedPaths::is_surely_absent(const Name& name) const {
  const std::string folder = join_path(directory_.path(), nodes_.path_of(name.parent));
  Stat status{};
  return ::lstat(join_path(folder, name.name).c_str(), &status) != 0 && errno == ENOENT;
}

bool StagedPaths::is_spelled_so(const File& folder, const Name& name) {
  if (nodes_.knows_spelling(name) || !may_ignore_case(folder, name.name)) return true;
  nodes_.note_spellings(name.parent, folder.open_beneath("", O_RDONLY | O_DIRECTORY).list());
  return nodes_.knows_spelling(name);
}

// Runs action(folder, name). A file that is no longer staged needs no mark.
template <typename Action>
void StagedPaths::beside(Inode inode, const Action& action) const {
  const auto path = nodes_.find_path(inode);
  const auto root = path ? directory_.find() : nullptr;
  if (!root) return;
  File folder;
  try {
    folder = root->open_beneath(std::string(parent_of(*path)), O_PATH | O_DIRECTORY);
  } catch (const Error& error) {
    if (error.code() == ENOENT) return;
    throw;
  }
  action(folder, std::string(base_name(*path)));
}

Marks StagedPaths::read_marks(Inode inode, const File& file) const {
  Marks marks{.sticky = (file.stat().st_mode & kStickyMark) != 0};
  beside(inode, [&](const File& folder, const std::string& name) {
    marks.file = has_mark_file(folder, name);
  });
  return marks;
}

void StagedPaths::mark(Inode inode, const File& file, Marks& marks) const {
  if (marks.any()) return;
  marks.sticky = directory_.keeps_modes() && try_sticky_mark(file, true);
  if (marks.sticky) return;
  beside(inode, add_mark_file);
  marks.file = true;
}

void StagedPaths::unmark(Inode inode, const File& file, Marks& marks) const {
  // A local disk that keeps modes need not be asked whether it did.
  const auto clear_bit = [&] {
    return directory_.is_local()
               ? ::fchmod(file.descriptor(), file.stat().st_mode & ACCESSPERMS) == 0
               : try_sticky_mark(file, false);
  };
  if (marks.sticky && !clear_bit()) {
    fail(EIO, "{}: cannot clear the sticky bit, which marks it as unfinished", file.path());
  }
  marks.sticky = false;
  if (marks.file) beside(inode, remove_mark_file);
  marks.file = false;
}

void StagedPaths::fail_open_files(bool unmounted) {
  const std::shared_lock still(mutex_);
  for (const auto& [inode, path, state] : nodes_.in_use()) {
    const std::lock_guard lock(state->mutex);
    if (state->writers == 0 || (unmounted && state->unflushed_writers == 0)) continue;
    state->has_failed = true;
    try {
      mark(inode, *state->open_files.front(), state->marks);
    } catch (const Error& error) {
      log_line(error.what());  // unfinished_files() names it all the same.
    }
  }
}

}  // namespace shardfs
