#include "fuse/prefetch/prefetcher.h"

#include <algorithm>
#include <fstream>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/path.h"
#include "base/text.h"
#include "tree/core/cell_contents.h"

namespace shardfs {
namespace {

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

void Prefetcher::note_miss(CellName cell) {
  std::unique_lock lock(mutex_);
  pattern_.note_miss(cell, is_loading_);
  if (is_loading_) missed_.insert(cell.inode());
  if (!pattern_.has_work()) return;
  lock.unlock();
  wake_.notify_one();
}

bool Prefetcher::was_missed(CellName cell) {
  const std::lock_guard lock(mutex_);
  return missed_.erase(cell.inode()) > 0;
}

std::optional<Prefetcher::Window> Prefetcher::start_next_window() {
  std::unique_lock lock(mutex_);
  if (!pattern_.has_work()) return std::nullopt;
  std::vector<CellName> cells = pattern_.take_work();
  const uint64_t window_bytes = pattern_.window_bytes();
  uint64_t largest = 0;
  for (const CellName cell : cells) largest = std::max(largest, pattern_.largest_file(cell.column));
  lock.unlock();
  // Asking for a size may cost a read, which would come before the hint.
  const bool all_fit = largest <= window_bytes / 4 && largest * cells.size() <= 2 * window_bytes;
  // If the kernel has forgotten the listing, the files have nowhere to go.
  if (cells.empty() || (!push_(cells.back().inode(), "") && !push_(cells[0].inode(), ""))) {
    return std::nullopt;
  }
  Window window{tree_.set(), {}, {}};
  const auto cursor = window.set->cursor();
  std::ranges::sort(cells);
  uint64_t taken = 0;
  for (const auto& [name, column] : cells) {
    const auto sample = window.set->find(name);
    if (!sample) continue;
    if (!all_fit && window.set->schema().columns[column].is_blob()) {
      // For a large file, the kernel's own reading ahead does as well.
      const uint64_t size = cursor->stored_size(*sample, column);
      if (size > window_bytes / 4 || taken > 2 * window_bytes) continue;
      taken += size;
    }
    window.cells.push_back({*sample, column});
  }
  window.on_read = window.set->will_read(window.cells);
  return window;
}

// The disk is started on the next window while this one is pushed.
void Prefetcher::load_windows() {
  for (auto window = start_next_window(); window;) {
    std::optional<Window> next;
    const auto cursor = window->set->cursor();
    std::string scratch;
    for (const Cell cell : window->cells) {
      if (is_stopping_) return;
      if (!next) next = start_next_window();
      // Pushing what a reader is fetching by itself would keep both in step, each waiting.
      const CellName name{window->set->name_of(cell.sample), cell.column};
      if (was_missed(name)) continue;
      const std::string_view bytes = cell_contents(*cursor, cell, 0, UINT64_MAX, scratch);
      if (!was_missed(name)) push_(name.inode(), bytes);
    }
    window->on_read();  // The kernel has the files now, and need not hold their bytes twice.
    window = std::move(next);
  }
}

void Prefetcher::run() {
  // A read from a server that is down would otherwise hold up the unmount.
  const InterruptScope until_stopped([this] { return is_stopping_.load(); });
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return is_stopping_ || pattern_.has_work(); });
    if (is_stopping_) return;
    is_loading_ = true;
    lock.unlock();
    try {
      load_windows();
    } catch (const std::exception&) {
      // A damaged row ends its window. The reader that meets it gets the error, which is logged.
    }
    lock.lock();
    is_loading_ = false;
    missed_.clear();
  }
}

}  // namespace shardfs
