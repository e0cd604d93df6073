#include "io/handle_pool.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <tuple>

namespace shardfs {
namespace {

uint64_t descriptor_limit() {
  rlimit limit{1024, 1024};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

// The pools are never destroyed, as a static Reader may outlive any static made after it.
Cache& open_shards() {
  static auto* const pool = new Cache(std::min<uint64_t>(descriptor_limit() / 4, 4096));
  return *pool;
}

Cache& open_indexes() {
  static auto* const pool = new Cache(std::min<uint64_t>(descriptor_limit() / 16, 64));
  return *pool;
}

Cache& open_pages() {
  static auto* const pool = new Cache(std::min<uint64_t>(descriptor_limit() / 8, 2048));
  return *pool;
}

std::shared_ptr<void> share_handle(const Cache& pool, const ByteSource& source,
                                   std::shared_ptr<void> opened) {
  // An identity alone would not do: some filesystems give several files the same inode number.
  const ByteSource::Status status = source.status();
  auto key = std::tuple(&pool, &source.context(), source.path(), status.identity, status.size,
                        status.changed);
  static auto& handles = *new std::map<decltype(key), std::weak_ptr<void>>;
  static size_t next_sweep = 0;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (handles.size() >= next_sweep) {
    std::erase_if(handles, [](const auto& entry) { return entry.second.expired(); });
    next_sweep = 2 * handles.size() + 16;
  }
  std::weak_ptr<void>& known = handles[std::move(key)];
  if (auto in_use = known.lock()) return in_use;
  known = opened;
  return opened;
}

std::string unique_pool_key() {
  static std::atomic<uint64_t> next = 0;
  return std::to_string(next++);
}

}  // namespace shardfs
