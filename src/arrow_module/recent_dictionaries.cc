#include "arrow_module/recent_dictionaries.h"

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "arrow_module/reading.h"

namespace shardfs::columnar {
namespace {

constexpr int64_t kLargestDictionary = 2 << 20;

struct RecentDictionaries {
  std::mutex mutex;
  std::array<std::pair<uint64_t, std::shared_ptr<parquet::Page>>, 6> by_chunk;
  size_t kept = 0;
};

// Its pages must not be freed after Arrow's own pool has gone.
RecentDictionaries& recent_dictionaries() {
  static auto* const recent = new RecentDictionaries;
  return *recent;
}

}  // namespace

uint64_t new_chunk_serial() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

std::shared_ptr<parquet::Page> recent_dictionary(uint64_t chunk) {
  RecentDictionaries& recent = recent_dictionaries();
  const std::lock_guard lock(recent.mutex);
  for (const auto& [its_chunk, page] : recent.by_chunk) {
    if (its_chunk == chunk && page) return page;
  }
  return nullptr;
}

void keep_dictionary(uint64_t chunk, const parquet::DictionaryPage& page) {
  if (page.size() > kLargestDictionary) return;
  auto copy = std::make_shared<parquet::DictionaryPage>(
      checked(page.buffer()->CopySlice(0, page.size(), recycling_pool())), page.num_values(),
      page.encoding(), page.is_sorted());
  RecentDictionaries& recent = recent_dictionaries();
  const std::lock_guard lock(recent.mutex);
  recent.by_chunk[recent.kept++ % recent.by_chunk.size()] = {chunk, std::move(copy)};
}

}  // namespace shardfs::columnar
