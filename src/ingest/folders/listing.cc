#include "ingest/folders/listing.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/common/file_set.h"
#include "formats/common/set_name.h"
#include "formats/fork/fork.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/remote_folder.h"
#include "ingest/tables/plan/table_plan.h"
#include "ingest/unfinished_marks.h"
#include "ingest/zip/zip_folder.h"
#include "ingest/zip/zip_listing.h"
#include "io/location.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

bool is_ignored(std::string_view name) {
  return name.starts_with('.') || name.ends_with('~') || name == "__MACOSX" || is_fork_name(name) ||
         equal_ignoring_case(name, "Thumbs.db") || equal_ignoring_case(name, "desktop.ini");
}

// Turns a failure to read a file into its refusal, unless any other file would fail too.
template <typename Read>
auto blaming_file(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (!error.is_unavailable() || is_shortage(error)) throw;
    if (error.code() == ENOENT) refuse("it is gone, or a link to nothing");
    if (error.code() == EACCES) refuse("no permission to read it");
    refuse("it cannot be read: {}", std::generic_category().message(error.code()));
  }
}

void require_unchanged(const File& opened, const StagedFile& found) {
  const Stat now = opened.stat();
  if (std::cmp_not_equal(now.st_size, found.size) || nanoseconds(now.st_mtim) != found.modified) {
    refuse("it changed while it was being read");
  }
}

void require_usable_path(const std::string& path) {
  if (!is_utf8(path)) refuse("its name is not UTF-8");
  if (path.size() >= PATH_MAX) refuse("its path is too long");
}

// An open file of a directory. Its failures are blamed on it, and so is any change since the scan.
class DirectoryFile final : public ByteSource {
 public:
  DirectoryFile(File opened, StagedFile listed, Context& file_context)
      : ByteSource(file_context),
        file_(std::make_shared<File>(std::move(opened))),
        listed_(std::move(listed)),
        bytes_(local_source(file_, file_context)) {}

  const std::string& path() const override { return bytes_->path(); }
  Status status() const override {
    return blaming_file([&] { return bytes_->status(); });
  }
  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    return blaming_file([&] {
      const size_t length = bytes_->read_some(offset, buffer);
      require_unchanged(*file_, listed_);
      return length;
    });
  }
  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    bytes_->advise(offset, length, advice);
  }

 private:
  std::shared_ptr<const File> file_;
  StagedFile listed_;
  std::shared_ptr<const ByteSource> bytes_;
};

struct LocalDirectory final : FileSource {
  LocalDirectory(ListingKind listing_kind, const std::string& path, Context& files_context)
      : kind(listing_kind), root(File::open_directory(path)), context(files_context) {}

  File open_path(const std::string& path, int flags = O_RDONLY | O_NONBLOCK) const {
    return kind == ListingKind::kStaging ? root.open_beneath(path, flags)
                                         : root.open_at(path, flags);
  }

  std::shared_ptr<const ByteSource> open(const StagedFile& file) const override {
    return blaming_file([&] {
      File opened = open_path(file.path);
      require_unchanged(opened, file);
      return std::make_shared<DirectoryFile>(std::move(opened), file, context);
    });
  }

  std::string read(const StagedFile& file) const override {
    return blaming_file([&] {
      const File opened = open_path(file.path);
      std::string bytes(file.size, '\0');
      const size_t length = opened.read_some(0, bytes);
      require_unchanged(opened, file);
      if (length < bytes.size()) refuse("it ends after {} of its {} bytes", length, bytes.size());
      return bytes;
    });
  }

  const ListingKind kind;
  const File root;
  Context& context;
};

// One folder of a walk, and what is found in it.
struct FolderVisit {
  void list(const LocalDirectory& all, const SetName* set, const Stat& set_directory,
            const std::function<void()>& count_entry) {
    const bool is_staging = all.kind == ListingKind::kStaging;
    const File directory = all.open_path(path, O_RDONLY | O_DIRECTORY);
    const bool holds_set = set != nullptr && same_file(directory.stat(), set_directory);
    std::vector<DirectoryEntry> entries = directory.list();
    const auto is_mark = [](const DirectoryEntry& entry) { return is_mark_file(entry.name); };
    has_mark_files = is_staging && std::erase_if(entries, is_mark) > 0;
    for (const auto& [name, inode, type] : entries) {
      check_interrupt();
      count_entry();
      if (is_staging && path.empty() && name == kStateFolder) continue;
      if (holds_set && belongs_to(*set, name)) continue;
      if (is_ignored(name)) {
        found.ignored.push_back(join_path(path, name));
      } else {
        add(all, directory, name);
      }
    }
  }

  void add(const LocalDirectory& all, const File& directory, const std::string& name) {
    found.files.push_back({join_path(path, name)});
    guard(found.files.back().path, [&] { examine(all, directory, name); });
  }

  template <typename Step>
  void guard(const std::string& entry, const Step& step) {
    if (auto reason = refusal_of([&] { blaming_file(step); }))
      found.obstacles.emplace(entry, *reason);
  }

  // Refuses what cannot be taken.
  void examine(const LocalDirectory& all, const File& directory, const std::string& name) {
    StagedFile& file = found.files.back();
    const bool follows_links = all.kind != ListingKind::kStaging;
    Stat status{};
    if (::fstatat(directory.descriptor(), name.c_str(), &status,
                  follows_links ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
      fail_system(file.path, "stat");
    }
    if (S_ISDIR(status.st_mode)) {
      const auto is_same = [&](const Stat& above) { return same_file(above, status); };
      if (std::ranges::any_of(lineage, is_same)) refuse("a link to a folder above it");
      below.push_back({std::move(file.path), lineage});
      if (follows_links) below.back().lineage.push_back(status);
      return found.files.pop_back();
    }
    file.size = status.st_size;
    file.modified = nanoseconds(status.st_mtim);
    if (!S_ISREG(status.st_mode)) refuse("not a regular file");
    if (!follows_links && ((status.st_mode & kStickyMark) != 0 ||
                           (has_mark_files && has_mark_file(directory, name)))) {
      found.unfinished.insert(file.path);
      refuse("its writing failed or never finished, so it may be cut off; write it again");
    }
    if (all.kind != ListingKind::kTable) require_usable_path(file.path);
    const bool surely_readable = status.st_uid == user && (status.st_mode & S_IRUSR) != 0;
    if (!surely_readable && ::faccessat(directory.descriptor(), name.c_str(), R_OK, 0) != 0) {
      fail_system(file.path, "read");
    }
  }

  std::string path = {};
  std::vector<Stat> lineage = {};  // Kept only where links are followed, to notice a loop.
  Listing found = {};
  std::vector<FolderVisit> below = {};
  bool has_mark_files = false;
  uid_t user = ::geteuid();
};

void gather(Listing& all, Listing found) {
  std::ranges::move(found.files, std::back_inserter(all.files));
  std::ranges::move(found.ignored, std::back_inserter(all.ignored));
  all.obstacles.merge(found.obstacles);
  all.unfinished.merge(found.unfinished);
}

Listing walk(const std::shared_ptr<const LocalDirectory>& top, const SetName* set,
             const Progress& progress) {
  std::mutex mutex;
  uint64_t entries = 0;
  const std::function<void()> count_entry = [&] {
    if (!progress) return;
    const std::lock_guard lock(mutex);
    progress("listing", ++entries, 0);
  };
  Listing all{top->kind, top};
  const Stat set_directory = set == nullptr ? Stat{} : stat_path(set->directory).value_or(Stat{});
  std::vector<FolderVisit> level(1);
  if (!all.is_staging()) level[0].lineage = {top->root.stat()};
  while (!level.empty()) {
    parallel_for(level.size(), core_count(), [&](size_t i) {
      FolderVisit& visit = level[i];
      if (visit.path.empty()) return visit.list(*top, set, set_directory, count_entry);
      visit.guard(visit.path, [&] { visit.list(*top, set, set_directory, count_entry); });
      if (visit.found.obstacles.contains(visit.path)) visit.found.files.push_back({visit.path});
    });
    for (FolderVisit& visit : std::exchange(level, {})) {
      if (!visit.path.empty()) all.folders.push_back(visit.path);
      gather(all, std::move(visit.found));
      std::ranges::move(visit.below, std::back_inserter(level));
    }
  }
  std::ranges::sort(all.files, {}, &StagedFile::path);
  std::ranges::sort(all.ignored);
  return all;
}

Listing scan_local_table(const std::string& path, Context& context) {
  const std::string absolute = absolute_path(path);
  const std::string name(base_name(absolute));
  const auto top = std::make_shared<LocalDirectory>(ListingKind::kTable,
                                                    std::string(parent_of(absolute)), context);
  Listing all{ListingKind::kTable, top};
  FolderVisit visit;
  visit.add(*top, top->root, name);
  for (const std::string_view suffix : kSideFileSuffixes) {
    if (stat_path(absolute + std::string(suffix)))
      visit.add(*top, top->root, name + std::string(suffix));
  }
  gather(all, std::move(visit.found));
  std::ranges::sort(all.files, {}, &StagedFile::path);
  return all;
}

}  // namespace

Listing scan_staging(const std::string& directory) {
  if (!stat_path(directory)) return {ListingKind::kStaging};
  return walk(std::make_shared<LocalDirectory>(ListingKind::kStaging, directory, default_context()),
              nullptr, {});
}

Listing scan_folder(const std::string& location, Context& context, const Progress& progress,
                    const SetName* set) {
  if (auto zipped = scan_in_zip(location, context)) return std::move(*zipped);
  if (is_url(location)) return scan_remote_folder(location, context);
  return walk(std::make_shared<LocalDirectory>(ListingKind::kDirectory, location, context), set,
              progress);
}

Listing scan_source(const std::string& location, const SetName& set, Context& context,
                    const Progress& progress) {
  const bool is_file = file_size(location, context).has_value();
  if (!is_file && is_folder(location, context))
    return scan_folder(location, context, progress, &set);
  if (!is_file && (is_url(location) || !stat_path(location)))
    fail(ENOENT, "{}: no such directory or table", safe_location(location, context));
  if (is_file && may_be_zip(safe_location(location, context))) {
    const ShardBytes file = open_pooled(location, context);
    if (is_zip(file->read(0, std::min<uint64_t>(file->status().size, 4)), *file)) {
      Listing zipped = scan_zips({file});
      if (zipped.files.size() == 1 && is_table_name(zipped.path(0)) &&
          kind_of(zipped.path(0)) == FileKind::kPlain)
        zipped.kind = ListingKind::kTable;
      return zipped;
    }
  }
  return is_url(location) ? scan_remote_table(location, context)
                          : scan_local_table(location, context);
}

std::string_view ignored_part(std::string_view path) {
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    if (is_ignored(path.substr(start, end - start))) return path.substr(0, end);
    start = end + 1;
  }
  return "";
}

Listing listing_of(std::shared_ptr<const FileSource> source, std::vector<StagedFile> files,
                   Reasons obstacles) {
  Listing all{.source = std::move(source), .obstacles = std::move(obstacles)};
  std::set<std::string, std::less<>> ignored;
  for (StagedFile& file : files) {
    if (const std::string_view part = ignored_part(file.path); !part.empty()) {
      ignored.emplace(part);
      all.obstacles.erase(file.path);
      continue;
    }
    if (const auto reason = refusal_of([&] { require_usable_path(file.path); }))
      all.obstacles.emplace(file.path, *reason);
    all.files.push_back(std::move(file));
  }
  all.ignored.assign(ignored.begin(), ignored.end());
  std::ranges::sort(all.files, {}, &StagedFile::path);
  return all;
}

std::optional<uint32_t> Listing::find(std::string_view wanted) const {
  const auto found = std::ranges::lower_bound(files, wanted, {}, &StagedFile::path);
  if (found == files.end() || found->path != wanted) return std::nullopt;
  return static_cast<uint32_t>(found - files.begin());
}

std::string_view Listing::top() const {
  if (files.empty()) return {};
  const std::string& first = files.front().path;
  return parent_of({first.begin(), std::ranges::mismatch(first, files.back().path).in1});
}

std::span<const StagedFile> Listing::under(std::string_view prefix) const {
  const auto start = [&](const StagedFile& file) {
    return std::string_view(file.path).substr(0, prefix.size());
  };
  return {std::ranges::lower_bound(files, prefix, {}, start),
          std::ranges::upper_bound(files, prefix, {}, start)};
}

std::shared_ptr<const ByteSource> Listing::open(uint32_t file) const {
  return source->open(files[file]);
}

std::string Listing::read(uint32_t file) const { return source->read(files[file]); }

std::string Listing::read_start(uint32_t file, uint64_t most) const {
  return source->read_start(files[file], std::min(most, files[file].size));
}

std::function<void()> Listing::will_read(std::span<const uint32_t> wanted) const {
  std::vector<const StagedFile*> found;
  found.reserve(wanted.size());
  for (const uint32_t file : wanted) found.push_back(&files[file]);
  return source->will_read(found);
}

}  // namespace shardfs
