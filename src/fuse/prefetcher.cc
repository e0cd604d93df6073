#include "fuse/prefetcher.h"

#include <algorithm>
#include <fstream>

#include "base/fail.h"
#include "base/path.h"
#include "base/text.h"
#include "tree/cell_contents.h"

namespace shardfs {
namespace {

// Reading across a gap this wide costs less than another request to the disk.
constexpr uint64_t kGapWorthReading = 64 << 10;
// The kernel cuts longer advice short.
constexpr uint64_t kAdviceSize = 1 << 20;

// A range of a shard that holds files to load.
struct Run {
  Extent extent;
  uint64_t wanted = 0;
};

void add_to_runs(const Extent& file, std::vector<Run>& runs) {
  if (!runs.empty()) {
    Extent& last = runs.back().extent;
    if (last.shard == file.shard && file.offset - (last.offset + last.length) <= kGapWorthReading) {
      last.length = file.offset + file.length - last.offset;
      runs.back().wanted += file.length;
      return;
    }
  }
  runs.push_back({file, file.length});
}

void start_reading(const Extent& extent) {
  for (uint64_t done = 0; done < extent.length; done += kAdviceSize) {
    extent.shard->advise(extent.offset + done, std::min(kAdviceSize, extent.length - done),
                         POSIX_FADV_WILLNEED);
  }
}

uint64_t available_memory() {
  std::ifstream meminfo("/proc/meminfo");
  uint64_t kibibytes = 0;
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:") meminfo >> kibibytes;
  }
  return kibibytes << 10;
}

// The lowest limit of the process's cgroup and those above it, in version 1 or 2.
uint64_t cgroup_limit() {
  uint64_t lowest = UINT64_MAX;
  std::ifstream cgroups("/proc/self/cgroup");
  for (std::string line; std::getline(cgroups, line);) {
    const auto parts = split(line, ':');
    if (parts.size() != 3 || (!parts[1].empty() && parts[1] != "memory")) continue;
    const char* name = parts[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (std::string_view group = parts[2]; !group.empty(); group = parent_of(group)) {
      std::ifstream file(fmt::format("/sys/fs/cgroup/{}{}/{}", parts[1], group, name));
      if (uint64_t limit = 0; file >> limit) lowest = std::min(lowest, limit);
      if (group == "/") break;
    }
  }
  return lowest;
}

}  // namespace

uint64_t default_prefetch_budget() { return std::min(available_memory(), cgroup_limit()) / 2; }

Prefetcher::Prefetcher(const Namespace& tree, uint64_t budget, Push push)
    : tree_(tree), push_(std::move(push)), pattern_(budget) {}

void Prefetcher::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Prefetcher::note_listed(std::span<const ListedFile> files) {
  const std::lock_guard lock(mutex_);
  for (const ListedFile& file : files) pattern_.note_listed(file.cell, file.size);
}

void Prefetcher::note_miss(Cell cell) {
  std::unique_lock lock(mutex_);
  pattern_.note_miss(cell, is_loading_);
  if (!pattern_.has_work()) return;
  lock.unlock();
  wake_.notify_one();
}

void Prefetcher::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return is_stopping_ || pattern_.has_work(); });
    if (is_stopping_) return;
    std::vector<Cell> cells = pattern_.take_work();
    const uint64_t window_bytes = pattern_.window_bytes();
    is_loading_ = true;
    lock.unlock();
    try {
      load(std::move(cells), window_bytes);
    } catch (const std::exception&) {
      // A damaged row ends this window. Its reader meets the error, and that is logged.
    }
    lock.lock();
    is_loading_ = false;
  }
}

void Prefetcher::load(std::vector<Cell> cells, uint64_t window_bytes) {
  // If the kernel has forgotten the listing, the files have nowhere to go.
  if (cells.empty() || (!push_(cells.back().inode(), "") && !push_(cells[0].inode(), ""))) return;
  std::ranges::sort(cells);
  const auto set = tree_.set();
  RowReader reader(*set);

  std::vector<Run> runs;
  uint64_t bytes = 0;
  std::erase_if(cells, [&](Cell cell) {
    if (is_stopping_ || !set->schema().columns[cell.column].is_blob()) return false;
    const Extent file = reader.locate(cell.sample, cell.column);
    // For a large file, the kernel's own reading ahead does as well.
    if (file.length > window_bytes / 4 || bytes > 2 * window_bytes) return true;
    bytes += file.length;
    add_to_runs(file, runs);
    return false;
  });
  for (const Run& run : runs) {
    if (!is_stopping_) start_reading(run.extent);
  }

  std::string scratch;
  for (const Cell cell : cells) {
    if (is_stopping_) return;
    push_(cell.inode(), cell_contents(reader, cell, 0, UINT64_MAX, scratch));
  }
  // Otherwise these bytes are cached twice. A sparse run still has other files' bytes to give.
  for (const auto& [extent, wanted] : runs) {
    if (wanted * 4 > extent.length * 3) {
      extent.shard->advise(extent.offset, extent.length, POSIX_FADV_DONTNEED);
    }
  }
}

}  // namespace shardfs
