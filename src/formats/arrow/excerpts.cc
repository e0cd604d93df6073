#include "formats/arrow/excerpts.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace shardfs::columnar {
namespace {

// A run of @mix, and its lanes with room to spare.
constexpr uint64_t kExcerptRows = 32;
constexpr uint64_t kExcerptsInBudget = 320;
// Enough for a hundred columns.
constexpr size_t kMostStretches = 32768;

}  // namespace

const Excerpts::Stretch* Excerpts::Stretches::find(const Row& row) {
  auto found = by_first_.upper_bound(row);
  if (found == by_first_.begin()) return nullptr;
  const auto& [first, stretch] = *--found;
  if (first.shard != row.shard || first.leaf != row.leaf || row.number >= stretch.end)
    return nullptr;
  oldest_first_.splice(oldest_first_.end(), oldest_first_, stretch.age);
  return &stretch;
}

void Excerpts::Stretches::add(const Row& first, uint64_t end, BlockPtr block, uint64_t budget) {
  erase(first);
  std::list<Row> age = {first};  // So that running out of memory changes nothing.
  const Stretch& added =
      by_first_.emplace(first, Stretch{end, std::move(block), age.begin()}).first->second;
  oldest_first_.splice(oldest_first_.end(), age);
  if (added.block) bytes_ += added.block->bytes();
  while (bytes_ > budget || by_first_.size() > kMostStretches) erase(oldest_first_.front());
}

void Excerpts::Stretches::erase(Row first) {
  const auto found = by_first_.find(first);
  if (found == by_first_.end()) return;
  if (found->second.block) bytes_ -= found->second.block->bytes();
  oldest_first_.erase(found->second.age);
  by_first_.erase(found);
}

BlockPtr Excerpts::find(const Row& row) {
  const std::lock_guard lock(mutex_);
  const Stretch* found = kept_.find(row);
  return found != nullptr ? found->block : nullptr;
}

void Excerpts::note_decoded(const Row& row, const Field& leaf, const Block& page) {
  const auto end_after = [&](uint64_t first) {
    return std::min(first + kExcerptRows, page.end_row());
  };
  std::unique_lock lock(mutex_);
  if (expected_.find(row) == nullptr)
    return expected_.add(row, end_after(row.number), nullptr, budget_);
  lock.unlock();
  uint64_t end = row.number;
  for (uint64_t bytes = 0; end < end_after(row.number); ++end) {
    bytes += page.bytes_of(end);
    if (bytes > budget_ / kExcerptsInBudget) break;
  }
  if (end == row.number) return;
  auto excerpt = std::make_shared<const Block>(page.part(leaf, row.number, end));
  lock.lock();
  kept_.add(row, end, std::move(excerpt), budget_);
  expected_.add(row, end_after(end), nullptr, budget_);
}

}  // namespace shardfs::columnar
