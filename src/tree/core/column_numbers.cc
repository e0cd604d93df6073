#include "tree/core/column_numbers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {

uint32_t ColumnNumbers::number_of(const Catalog& catalog, size_t column) {
  if (catalog.shape().empty()) return column;
  const bool is_frozen = has_edits_ && !catalog.commit();
  const auto [source, there] = is_frozen ? std::pair(&catalog, column) : catalog.source_of(column);
  if (source->shape().empty()) return there;

  // A commit may add columns, which need numbers of their own.
  const size_t columns = std::max<size_t>(source->set().schema().columns.size(), 1);
  std::string key = fmt::format("{}/{}", source->shape(), columns);
  if (is_frozen) {
    const Catalog* edited = source;
    while (edited->reshaped_from() != nullptr) edited = edited->reshaped_from();
    key += fmt::format("/{}", edited->set().serial());
  }
  std::unique_lock lock(mutex_);
  auto known = first_by_key_.find(key);
  if (known == first_by_key_.end()) {
    if (next_ + columns > CellName::kLooseColumn)
      fail(ENFILE, "{}: this mount has shown too many versions of it; mount it again",
           catalog.set().path());
    by_first_[next_] = {source->path(), is_frozen};
    known = first_by_key_.emplace(key, std::exchange(next_, next_ + columns)).first;
  }
  const uint32_t first = known->second;
  lock.unlock();
  if (is_frozen) {
    sets_.get<DatasetPtr>(std::to_string(first), [&] {
      return Cache::Item{std::make_shared<DatasetPtr>(catalog.shared_set()), 1};
    });
  }
  return first + there;
}

std::pair<DatasetPtr, uint32_t> ColumnNumbers::column_of(uint32_t number, const View& root) {
  std::unique_lock lock(mutex_);
  if (number >= next_) fail(ESTALE, "column number {} is not in use", number);
  const std::pair<uint32_t, Numbered> found = *std::prev(by_first_.upper_bound(number));
  lock.unlock();
  const auto set = sets_.get<DatasetPtr>(std::to_string(found.first), [&] {
    if (found.second.is_frozen)
      fail(ESTALE, "{}: the set was edited since this file was opened", found.second.path);
    auto view = root.shared_from_this();
    for (const std::string_view step : split(found.second.path, '/')) view = view->then(step);
    return Cache::Item{std::make_shared<DatasetPtr>(view->catalog().shared_set()), 1};
  });
  return {*set, number - found.first};
}

}  // namespace shardfs
