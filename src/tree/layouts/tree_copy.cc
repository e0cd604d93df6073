#include "tree/layouts/tree_copy.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/files/permissions.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

constexpr uint64_t kCopiedAtOnce = 8 << 20;

void require_no_files_at(const std::string& path) {
  const std::string parent(parent_of(path));
  const auto above = stat_path(parent.empty() ? "/" : parent);
  if (!above) fail(ENOENT, "{}: no such directory", parent);
  const auto status = stat_path(path);
  if (!status) return;
  if (!S_ISDIR(status->st_mode) || !File::open_directory(path).list().empty())
    fail(EEXIST, "{}: it exists, and loose files replace nothing; remove it, or give a new name",
         path);
  if (status->st_dev != above->st_dev)
    refuse("{}: a mount point, which cannot appear whole; name a directory in it", path);
}

// A folder beside `path` that becomes it. What a killed copy left there is removed.
class HiddenFolder {
 public:
  HiddenFolder(const std::string& path, mode_t permitted)
      : target_(path),
        path_(fmt::format("{}/.shardfs-copy-{}", parent_of(path), hash_text(base_name(path)))) {
    make_directory(path_, permitted);
    folder_ = File::open(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    // Its last owner may have renamed it just before the lock was free.
    if ((::flock(folder_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        !same_file(folder_.stat(), stat_path(path_).value_or(Stat{})))
      fail(EBUSY, "{}: another copy is writing it", path);
    if (folder_.stat().st_uid != ::geteuid()) fail(EEXIST, "{}: it is another user's", path_);
    for (const DirectoryEntry& left : folder_.list()) remove_tree(join_path(path_, left.name));
    ::fchmod(folder_.descriptor(), folder_.stat().st_mode & (permitted | S_ISGID));
  }
  HiddenFolder(const HiddenFolder&) = delete;
  HiddenFolder& operator=(const HiddenFolder&) = delete;
  ~HiddenFolder() {
    if (!is_published_) remove_tree(path_);
  }

  const std::string& path() const { return path_; }

  void publish() {
    folder_.sync_filesystem();
    check_interrupt();
    if (const auto old = stat_path(target_))
      ::fchmod(folder_.descriptor(), folder_.stat().st_mode & old->st_mode & ALLPERMS);
    rename_file(path_, target_);  // It fails if someone has put a file there meanwhile.
    is_published_ = true;
    sync_directory(std::string(parent_of(target_)) + "/");
  }

 private:
  static void remove_tree(const std::string& path) {
    std::error_code left_for_the_next_copy;
    std::filesystem::remove_all(path, left_for_the_next_copy);
  }

  std::string target_;
  std::string path_;
  File folder_;
  bool is_published_ = false;
};

class TreeCopier {
 public:
  TreeCopier(const DirectoryPtr& top, const Progress& progress)
      : scope_(top->scope()), progress_(progress), folders_{{top, ""}} {
    for (size_t folder = 0; folder < folders_.size(); ++folder) list(folder);
    // In the set's order, each page is decoded or fetched once.
    std::ranges::stable_sort(cells_, {}, &PlannedFile::cell);
  }

  // Without a `root` it only counts.
  CopiedTree write(const std::string& root, mode_t permitted) {
    root_ = root;
    permitted_ = permitted;
    for (size_t folder = 1; folder < folders_.size() && !root_.empty(); ++folder)
      make_directory(join_path(root_, folders_[folder].path), permitted_);
    constexpr size_t kFetchingThreads = 16;
    const size_t threads = scope_.set().is_remote() ? kFetchingThreads : core_count();
    const uint64_t per_task =
        std::clamp<uint64_t>(kCopiedAtOnce / usual_sample_bytes(scope_.set()), 1, 512);
    for_each_run(cells_, per_task, threads, &TreeCopier::write_cells);
    for_each_run(generated_, 1 + generated_.size() / 1024, threads, &TreeCopier::write_generated);
    return done_;
  }

 private:
  struct PlannedFolder {
    DirectoryPtr directory;
    std::string path;
  };
  struct PlannedFile {
    size_t folder;
    std::string name;
    Cell cell = {};
  };
  using PlannedFiles = std::span<const PlannedFile>;

  void list(size_t folder) {
    const PlannedFolder own = folders_[folder];
    const auto cursor = scope_.cursor();
    std::vector<std::string> below;
    InterruptPoll poll;
    own.directory->list(*cursor, 0, [&](std::string_view name, const Listed& what, uint64_t) {
      poll();
      if (const auto* cell = std::get_if<Cell>(&what)) {
        cells_.push_back({folder, std::string(name), *cell});
      } else if (std::get<NodeKind>(what) == NodeKind::kFile) {
        generated_.push_back({folder, std::string(name)});
      } else {
        below.emplace_back(name);
      }
      return true;
    });
    for (const std::string& name : below) {
      folders_.push_back(
          {std::get<DirectoryPtr>(own.directory->find(*cursor, name)), join_path(own.path, name)});
    }
  }

  // `write_run` returns the bytes of its files.
  void for_each_run(PlannedFiles files, uint64_t per_task, size_t threads,
                    uint64_t (TreeCopier::*write_run)(PlannedFiles) const) {
    parallel_for((files.size() + per_task - 1) / per_task, threads, [&](size_t task) {
      const PlannedFiles rest = files.subspan(task * per_task);
      const PlannedFiles run = rest.first(std::min<uint64_t>(per_task, rest.size()));
      const uint64_t bytes = (this->*write_run)(run);
      const std::lock_guard lock(mutex_);
      done_.files += run.size();
      done_.bytes += bytes;
      if (progress_) progress_("writing", done_.files, cells_.size() + generated_.size());
    });
  }

  uint64_t write_cells(PlannedFiles run) const {
    std::vector<Cell> wanted;
    for (const PlannedFile& file : run) wanted.push_back(file.cell);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    const ScopeExit done_reading(root_.empty() ? std::function<void()>([] {})
                                               : scope_.set().will_read(wanted));
    const auto cursor = scope_.cursor();
    std::string scratch;
    uint64_t bytes = 0;
    for (const PlannedFile& file : run) {
      bytes += write_file(file, cell_size(*cursor, file.cell), [&](uint64_t offset) {
        return cell_contents(*cursor, file.cell, offset, kCopiedAtOnce, scratch);
      });
    }
    return bytes;
  }

  uint64_t write_generated(PlannedFiles run) const {
    const auto cursor = scope_.cursor();
    std::string piece;
    uint64_t bytes = 0;
    for (const PlannedFile& file : run) {
      const auto made =
          std::get<FilePtr>(folders_[file.folder].directory->find(*cursor, file.name));
      bytes += write_file(file, made->size(), [&](uint64_t offset) -> std::string_view {
        return piece = made->read(offset, kCopiedAtOnce);
      });
    }
    return bytes;
  }

  template <typename Read>
  uint64_t write_file(const PlannedFile& planned, uint64_t size, const Read& read) const {
    check_interrupt();
    if (root_.empty()) return size;
    const std::string below = join_path(folders_[planned.folder].path, planned.name);
    const File file = File::create(join_path(root_, below), permitted_ & DEFFILEMODE);
    for (uint64_t offset = 0; offset < size; check_interrupt()) {
      const std::string_view piece = read(offset);
      if (piece.empty()) damaged("{}: {} ends before its size", scope_.set().path(), below);
      file.write(offset, piece);
      offset += piece.size();
    }
    file.confirm_writes();
    return size;
  }

  Scope scope_;
  const Progress& progress_;
  std::vector<PlannedFolder> folders_;  // Each comes after the one that it is in.
  std::vector<PlannedFile> cells_;
  std::vector<PlannedFile> generated_;
  std::string root_;
  mode_t permitted_ = 0;
  std::mutex mutex_;
  CopiedTree done_;
};

}  // namespace

CopiedTree copy_tree(const DirectoryPtr& top, const std::string& path, bool is_dry_run,
                     const Progress& progress) {
  require_no_files_at(path);
  TreeCopier copier(top, progress);
  if (is_dry_run) return copier.write("", 0);
  const mode_t permitted =
      permitted_bits(shard_paths(top->scope().set()), std::string(parent_of(path)) + "/");
  HiddenFolder hidden(path, permitted);
  const CopiedTree copied = copier.write(hidden.path(), permitted);
  hidden.publish();
  return copied;
}

}  // namespace shardfs
