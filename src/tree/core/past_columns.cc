#include "tree/core/past_columns.h"

#include "base/fail.h"

#include <utility>

namespace shardfs {

uint32_t PastColumns::first_of(const Catalog& catalog) {
  const auto commit = catalog.commit();
  if (!commit) return 0;
  const std::lock_guard lock(mutex_);
  if (const auto known = first_by_commit_.find(*commit); known != first_by_commit_.end())
    return known->second;
  const size_t columns = std::max<size_t>(catalog.set().schema().columns.size(), 1);
  if (next_ + columns > CellName::kDraftColumn)
    fail(ENFILE, "{}: this mount has shown too many commits; mount it again", catalog.set().path());
  commit_by_first_[next_] = *commit;
  first_by_commit_[*commit] = next_;
  return std::exchange(next_, next_ + columns);
}

PastColumns::Source PastColumns::source_of(uint32_t column, const Dataset& current) {
  std::unique_lock lock(mutex_);
  if (column >= next_) fail(ESTALE, "column number {} is not in use", column);
  const std::pair<uint32_t, uint64_t> found = *std::prev(commit_by_first_.upper_bound(column));
  lock.unlock();
  const auto set = sets_.get<DatasetPtr>(std::to_string(found.second), [&] {
    return Cache::Item{std::make_shared<DatasetPtr>(current.at_commit(found.second)), 1};
  });
  return {*set, found.first};
}

}  // namespace shardfs
