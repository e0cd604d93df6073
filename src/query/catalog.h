#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/cache.h"
#include "query/coded_column.h"

namespace shardfs {

// One snapshot of a set, and what has been worked out about it. Thread-safe.
class Catalog {
 public:
  // Without a size, the cache's budget follows the number of samples.
  explicit Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size = {});

  // That of the set as a commit left it, within this one's budget. Throws if it is not kept.
  std::shared_ptr<const Catalog> at_commit(uint64_t commit) const;
  // Empty unless at_commit() made this.
  std::optional<uint64_t> commit() const { return commit_; }

  const Dataset& set() const { return *set_; }
  const DatasetPtr& shared_set() const { return set_; }
  const Column& column(size_t position) const { return set_->schema().columns[position]; }
  std::optional<size_t> find_column(std::string_view name) const;
  bool is_indexed(size_t column) const;

  // The column must be single-valued.
  std::shared_ptr<const CodedColumn> field(size_t column) const;

  // The T that build() returns, whose weight() is its size in bytes. Hold it no longer than one
  // request: only the cache may keep large things alive.
  template <typename T, typename Build>
  std::shared_ptr<const T> cached(const std::string& key, const Build& build) const {
    return cache_->get<T>(commit_ ? key + '\0' + std::to_string(*commit_) : key, [&] {
      auto object = std::make_shared<T>(build());
      const uint64_t weight = object->weight() + 2 * key.size() + kEntryOverhead;
      return Cache::Item{std::move(object), weight};
    });
  }

  void clear() const { cache_->clear(); }

 private:
  static constexpr uint64_t kEntryOverhead = 1024;

  Catalog(DatasetPtr set, std::shared_ptr<Cache> cache, std::optional<uint64_t> commit);

  DatasetPtr set_;
  std::shared_ptr<Cache> cache_;
  std::optional<uint64_t> commit_;
  std::unordered_map<std::string_view, size_t> columns_;
};

}  // namespace shardfs
