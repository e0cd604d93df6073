#include "fuse/prefetch/prefetcher.h"

#include <algorithm>
#include <chrono>

#include "base/interrupt.h"
#include "base/scope_exit.h"
#include "base/system/limits.h"

namespace shardfs {
namespace {

void hint(const Dataset& set, std::span<const CellName> names) try {
  std::vector<Cell> cells;
  for (const CellName name : names) {
    if (const auto sample = set.find(name.sample)) cells.push_back({*sample, name.column});
  }
  std::ranges::sort(cells);
  set.will_read(cells);
} catch (const std::exception&) {
  // The time is up, or a read failed. The reader that meets the fault gets the error.
}

}  // namespace

uint64_t default_prefetch_budget() { return usable_memory() / 2; }

Prefetcher::Prefetcher(Namespace& tree, uint64_t budget, std::string device, const FileCache& cache)
    : tree_(tree),
      cache_(cache),
      pattern_(budget, tree.set()->is_remote()),
      file_lister_(std::move(device)),
      pushers_(tree, pattern_.window_bytes(), cache) {}

void Prefetcher::stop() {
  file_lister_.stop();
  pushers_.stop();
}

void Prefetcher::note_listed(std::span<const SizedCell> files) {
  const std::lock_guard lock(mutex_);
  for (const SizedCell& file : files) pattern_.note_listed(file.cell, file.size);
}

void Prefetcher::note_read(Inode inode) {
  const std::vector<CellName> cells = tree_.named_by(inode, ReadPattern::kLongestList);
  if (cells.empty()) return;
  const std::lock_guard lock(mutex_);
  pattern_.note_list(cells);
}

std::optional<std::string> Prefetcher::note_miss(Cursor& cursor, Cell cell) {
  const Dataset& set = cursor.set();
  const CellName name{set.name_of(cell.sample), cell.column};
  const bool is_blob = set.schema().columns[cell.column].is_blob();
  const uint64_t size = is_blob ? cursor.stored_size(cell.sample, cell.column) : 0;
  std::unique_lock lock(mutex_);
  pattern_.note_miss(name, pushers_.is_busy(), size);
  // One window for each miss: a reader that stops takes the loading with it.
  if (pattern_.has_work()) {
    const bool is_urgent = pattern_.is_followed();
    Delivery delivery = take_delivery();
    lock.unlock();
    send(set, std::move(delivery), is_urgent);
  } else {
    lock.unlock();
  }
  return pushers_.intercept(name);
}

Delivery Prefetcher::take_delivery() {
  Delivery delivery{pattern_.take_work()};
  for (const CellName cell : delivery.cells) {
    delivery.usual_size = std::max(delivery.usual_size, pattern_.usual_file(cell.column));
    delivery.largest_size = std::max(delivery.largest_size, pattern_.largest_file(cell.column));
  }
  delivery.spent = take_spent(delivery);
  return delivery;
}

// A file that was pushed and read has been used twice, so the kernel would rather keep it than one
// that is yet to be read. Where not all fit, the oldest go before it has to choose.
std::vector<CellName> Prefetcher::take_spent(const Delivery& coming) {
  if (coming.cells.empty() || pattern_.fits_budget()) return {};
  const uint64_t memory = usable_memory();
  if (pattern_.bytes_in_use() <= memory) return {};
  pushed_.push_back({coming.cells, coming.cells.size() * coming.usual_size});
  pushed_bytes_ += pushed_.back().bytes;
  std::vector<CellName> spent;
  for (; pushed_bytes_ > std::max(memory / 2, 4 * pattern_.window_bytes()); pushed_.pop_front()) {
    spent.insert(spent.end(), pushed_.front().cells.begin(), pushed_.front().cells.end());
    pushed_bytes_ -= pushed_.front().bytes;
  }
  pattern_.note_dropped(spent);
  return spent;
}

void Prefetcher::send(const Dataset& set, Delivery delivery, bool is_urgent) {
  if (delivery.cells.empty()) return;
  // A file that was dropped has lost its attributes too, and a reader would ask for each.
  if (!delivery.spent.empty() || !is_known_to_kernel(delivery.cells)) list(set, delivery);
  // A remote file gains from being fetched, even if it has nowhere to go.
  if (set.is_remote() || cache_.knows(delivery.cells.back()) || cache_.knows(delivery.cells[0]))
    pushers_.add(std::move(delivery), is_urgent);
}

bool Prefetcher::is_known_to_kernel(std::span<const CellName> cells) const {
  constexpr size_t kProbes = 16;
  for (size_t at = 0; at < cells.size(); at += 1 + cells.size() / kProbes) {
    if (!cache_.knows(cells[at])) return false;
  }
  return true;
}

// The reader waits meanwhile, so a slow server gets only a moment to tell the files' sizes.
void Prefetcher::list(const Dataset& set, const Delivery& delivery) {
  constexpr auto kLongestDescribing = std::chrono::milliseconds(500);
  const auto deadline = std::chrono::steady_clock::now() + kLongestDescribing;
  const InterruptScope scope([deadline] { return std::chrono::steady_clock::now() > deadline; });
  std::vector<CellName> cells = delivery.cells;
  // Otherwise a format that keeps each size before its value would take a round trip for each.
  if (set.is_remote() && pushers_.all_fit(delivery)) hint(set, cells);
  std::ranges::sort(cells, {}, &CellName::inode);
  for (auto first = cells.begin(); first != cells.end();) {
    const auto end =
        std::ranges::upper_bound(first, cells.end(), first->column, {}, &CellName::column);
    list_column(set.schema().columns[first->column].name, {first, end});
    first = end;
  }
}

void Prefetcher::list_column(const std::string& column, std::span<const CellName> cells) {
  // The lookups keep the directories' inodes, whatever the kernel forgets meanwhile.
  const Inode columns = tree_.lookup(kRootInode, "columns").value_or(Attributes{}).inode;
  const ScopeExit forget_columns([&] { tree_.forget(columns, 1); });
  const Inode directory = tree_.lookup(columns, column).value_or(Attributes{}).inode;
  const ScopeExit forget_directory([&] { tree_.forget(directory, 1); });
  FileLister::FileListing listing{directory, {}};
  try {
    tree_.list_named(directory, cells, [&](const ListedEntry& entry) {
      if (entry.is_complete) listing.entries.push_back({std::string(entry.name), entry.attributes});
      return true;
    });
  } catch (const std::exception&) {
    // The time is up, or a read failed. The other files are looked up when a reader gets to them.
  }
  if (listing.entries.empty()) return;
  file_lister_.list(tree_.options().mount_point + "/columns/" + column, std::move(listing));
}

}  // namespace shardfs
