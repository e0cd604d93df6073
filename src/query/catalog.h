#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/cache.h"
#include "query/field.h"

namespace shardfs {

// A cache for catalogs. Without a size, the budget follows the number of samples.
std::shared_ptr<Cache> make_view_cache(uint64_t samples, std::optional<uint64_t> size = {});

// One snapshot of a set, and what has been worked out about it. Thread-safe.
class Catalog {
 public:
  // Catalogs may share a cache, and so its budget.
  Catalog(std::shared_ptr<const ShardSet> set, std::shared_ptr<Cache> cache);

  const ShardSet& set() const { return *set_; }
  const std::shared_ptr<const ShardSet>& shared_set() const { return set_; }
  const std::shared_ptr<Cache>& cache() const { return cache_; }
  const Column& column(size_t position) const { return set_->schema().columns[position]; }
  std::optional<size_t> find_column(std::string_view name) const;
  bool is_indexed(size_t column) const;

  // The column must be single-valued.
  std::shared_ptr<const Field> field(size_t column) const;

  // The T that build() returns, whose weight() is its size in bytes. Hold it no longer than one
  // request: only the cache may keep large things alive.
  template <typename T, typename Build>
  std::shared_ptr<const T> cached(std::string_view key, const Build& build) const {
    const std::string full_key = key_prefix_ + std::string(key);
    return cache_->get<T>(full_key, [&] {
      auto object = std::make_shared<T>(build());
      const uint64_t weight = object->weight() + 2 * full_key.size() + kEntryOverhead;
      return Cache::Item{std::move(object), weight};
    });
  }

 private:
  static constexpr uint64_t kEntryOverhead = 1024;

  std::shared_ptr<const ShardSet> set_;
  std::shared_ptr<Cache> cache_;
  std::string key_prefix_;
  std::unordered_map<std::string_view, size_t> columns_;
};

}  // namespace shardfs
