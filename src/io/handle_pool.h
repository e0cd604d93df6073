#pragma once

#include <memory>
#include <string>

#include "base/cache.h"
#include "io/byte_source.h"

namespace shardfs {

// The process's open shards and indexes. A union has more of them than the descriptor limit allows.
Cache& open_shards();
Cache& open_indexes();
// And the files of the disk cache from which it reads decoded pages.
Cache& open_pages();
std::string unique_pool_key();

// Lets all snapshots of a set use one handle for a source that they have in common. Returns the
// handle that is in use in this pool for the same source in the same state, or else `opened`.
std::shared_ptr<void> share_handle(const Cache& pool, const ByteSource& source,
                                   std::shared_ptr<void> opened);

// A handle that a pool may close at any time, and that is opened again when it is next needed.
template <typename Handle>
class Pooled {
 public:
  explicit Pooled(Cache& pool) : pool_(pool) {}
  Pooled(const Pooled&) = delete;
  Pooled& operator=(const Pooled&) = delete;
  ~Pooled() { pool_.erase(key_); }

  // `open` returns the handle and the source that it reads.
  template <typename Open>
  std::shared_ptr<Handle> get(const Open& open) const {
    return pool_.get<Handle>(key_, [&] {
      const auto [handle, source] = open();
      return Cache::Item{share_handle(pool_, *source, handle), 1};
    });
  }

 private:
  Cache& pool_;
  const std::string key_ = unique_pool_key();
};

}  // namespace shardfs
