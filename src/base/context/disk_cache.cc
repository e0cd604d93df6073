#include "base/context/disk_cache.h"

#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr uint64_t kDiskPage = 4096;
constexpr const char* kCountFile = "used";
// In the order of DiskUse, after the blocks.
constexpr std::array kUseFolders = {"offsets", "fields", "bases"};
constexpr std::string_view kUnpublished = ".part";

uint64_t in_whole_pages(uint64_t bytes) { return (bytes + kDiskPage - 1) / kDiskPage * kDiskPage; }

// A process that is stopped while it has its turn must not stop the others' reading.
bool take_turn(const File& count, bool was_withheld) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(was_withheld ? 0 : 2);
  while (::flock(count.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_system(count.path(), "lock");
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
  return true;
}

// It is opened anew for each use, so that the cache may be removed at any time.
File open_folder(const std::string& path) {
  File opened = File::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  const Stat status = opened.stat();
  if (status.st_uid != ::geteuid()) fail(EPERM, "{}: it belongs to another user", opened.path());
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && ::fchmod(opened.descriptor(), S_IRWXU) != 0)
    fail_system(opened.path(), "make private");
  return opened;
}

// The directory may hold other files, and other users' caches.
std::string blocks_folder(const std::string& root) {
  return join_path(root, fmt::format("blocks-{}", ::geteuid()));
}

// Removes expired files and what killed writers left, and then returns what the cache in `root`
// takes. If that is near `limit`, it first removes the least recently used, until a tenth is free.
uint64_t evict_and_count(const std::string& root, uint64_t limit) {
  constexpr time_t kDay = 24 * 60 * 60;
  const time_t now = ::time(nullptr);
  std::vector<std::tuple<int64_t, uint64_t, std::string>> files;
  uint64_t used = kDiskPage;
  const auto count = [&](const std::string& path, int64_t extra_age) {
    if (!stat_path(path)) return;
    const File folder = open_folder(path);
    used += in_whole_pages(folder.size());
    for (const DirectoryEntry& entry : folder.list()) {
      Stat status{};
      if (entry.name == kCountFile ||
          ::fstatat(folder.descriptor(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        continue;
      }
      const bool is_unpublished = entry.name.ends_with(kUnpublished);
      if (now - std::max(status.st_atime, status.st_mtime) > (is_unpublished ? 1 : 90) * kDay) {
        folder.try_unlink(entry.name);
      } else if (!is_unpublished) {
        used += in_whole_pages(status.st_size);
        const int64_t time = std::max(nanoseconds(status.st_atim), nanoseconds(status.st_mtim));
        files.emplace_back(time - extra_age, in_whole_pages(status.st_size),
                           join_path(path, entry.name));
      }
    }
  };
  // Blocks count as a month older, so that streaming a set does not push out what took a scan.
  count(blocks_folder(root), nanoseconds({30 * kDay, 0}));
  for (const char* name : kUseFolders) {
    if (root == cache_folder()) count(join_path(root, name), 0);
  }
  const uint64_t goal = used <= limit - limit / 50 ? limit : limit - limit / 10;
  std::ranges::sort(files);
  for (const auto& [time, size, path] : files) {
    if (used > goal && ::unlink(path.c_str()) == 0) used -= size;
  }
  return used;
}

}  // namespace

DiskCache::NewFile::NewFile(DiskCache& cache, DiskUse use, const std::string& name)
    : cache_(cache), use_(use), path_(join_path(cache.folder(use), name)) {
  make_private_folder(cache.folder(use));
  open_folder(cache.folder(use));  // It throws if the folder is another user's.
  file_ = File::create(fmt::format("{}.{}{}", path_, random_token(), kUnpublished), 0600);
}

DiskCache::NewFile::~NewFile() { ::unlink(file_.path().c_str()); }

bool DiskCache::NewFile::publish() {
  return cache_.add(use_, in_whole_pages(file_.size()), [&] { rename_file(file_.path(), path_); });
}

std::string DiskCache::root(DiskUse use) const {
  const bool is_moved = use == DiskUse::kBlocks && !access_.disk_cache_dir.empty();
  return is_moved ? access_.disk_cache_dir : cache_folder();
}

std::string DiskCache::folder(DiskUse use) const {
  if (use == DiskUse::kBlocks) return blocks_folder(root(use));
  return join_path(root(use), kUseFolders.at(static_cast<size_t>(use) - 1));
}

// A bound of 0 only turns off the blocks.
uint64_t DiskCache::bound(DiskUse use) const {
  return access_.disk_cache > 0 || use == DiskUse::kBlocks ? access_.disk_cache
                                                           : Access().disk_cache;
}

uint64_t DiskCache::largest_file(DiskUse use) const {
  make_private_folder(folder(use));
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};  // A write past `ulimit -f` may end the process.
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<uint64_t>({bound(use), free_space(folder(use)) / 4, limit.rlim_cur / 2});
}

File DiskCache::open(DiskUse use, const std::string& name) const {
  if (bound(use) == 0) return {};
  try {
    File file = open_folder(folder(use)).open_at(name, O_RDONLY | O_NONBLOCK);
    const Stat status = file.stat();
    if (status.st_uid != ::geteuid() || !S_ISREG(status.st_mode)) return {};
    const std::array<timespec, 2> read_now = {{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
    ::futimens(file.descriptor(), read_now.data());
    return file;
  } catch (const Error& error) {
    if (error.code() == EMFILE || error.code() == ENFILE) throw;
    return {};
  }
}

bool DiskCache::add(DiskUse use, uint64_t bytes, const std::function<void()>& write) {
  if (bound(use) == 0) return false;
  const InterruptScope uninterrupted({});
  const std::lock_guard lock(mutex_);
  try {
    // Every version that shares the blocks looks for the count inside their folder.
    const std::string blocks = blocks_folder(root(use));
    make_private_folder(blocks);
    open_folder(blocks);  // It throws if the folder is another user's.
    const File count =
        File::open(join_path(blocks, kCountFile), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    is_turn_withheld_ = !take_turn(count, is_turn_withheld_);
    if (is_turn_withheld_ || !reserve(use, count, bytes)) return false;
    write();
    return true;
  } catch (const Error& error) {
    warn_once(use, error.what());
    return false;
  }
}

File DiskCache::open_to_add(DiskUse use, const std::string& name) const {
  make_private_folder(folder(use));
  open_folder(folder(use));  // It throws if the folder is another user's.
  return File::open(join_path(folder(use), name), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
}

bool DiskCache::reserve(DiskUse use, const File& count, uint64_t bytes) {
  const uint64_t most = bound(use);
  // The first count is our own, since a power cut may have lost the last one that was written.
  const bool trusts_count =
      !counts_checked_.insert(count.path()).second && count.size() == sizeof(uint64_t);
  uint64_t used = trusts_count
                      ? std::min(load_little<uint64_t>(count.read(0, sizeof used).data()), most)
                      : evict_and_count(root(use), most);
  // The cache leaves a tenth of the room that it could take to other programs.
  const uint64_t room = (used + std::min(free_space(folder(use)), uint64_t{1} << 62)) / 10 * 9;
  const uint64_t limit = std::min(most, room);
  if (used + bytes > room && room < most) warn_once(use, folder(use) + ": the disk is nearly full");
  if (bytes > limit) return false;
  if (used + bytes > limit) used = evict_and_count(root(use), limit - bytes);
  const bool fits = used + bytes <= limit;
  std::string text;
  append_little(text, fits ? used + bytes : used);
  count.write(0, text);
  return fits;
}

// After a removal the count is too high, until the folders are next counted.
void DiskCache::remove(DiskUse use, const std::string& name) const {
  ::unlink(join_path(folder(use), name).c_str());
}

void DiskCache::remove_if(DiskUse use,
                          const std::function<bool(const std::string&)>& is_chosen) const {
  try {
    const File opened = open_folder(folder(use));
    for (const DirectoryEntry& entry : opened.list()) {
      if (is_chosen(entry.name)) opened.try_unlink(entry.name);
    }
  } catch (const Error&) {
    // There is no cache.
  }
}

// Only blocks are worth a line, because the user may be paying for each fetch.
void DiskCache::warn_once(DiskUse use, std::string_view cause) {
  if (use != DiskUse::kBlocks || std::exchange(has_warned_, true)) return;
  log_line(fmt::format("{}; what the disk cache cannot keep will be fetched again", cause));
}

}  // namespace shardfs
