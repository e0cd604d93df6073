#include "dataset/bulk/large_value.h"

#include <algorithm>
#include <mutex>

#include "base/lru_map.h"

namespace shardfs {

bool may_be_secret(const Dataset& set) {
  const auto is_unknown = [](const Dataset* origin) { return origin->fingerprint().empty(); };
  return !set.context().access().key_file.empty() || std::ranges::any_of(set.origins(), is_unknown);
}

// The values of a context that were made lately, with their files if they have any.
class LargeValue::ValueFiles {
 public:
  explicit ValueFiles(Context& context) : context_(context) {}

  std::shared_ptr<KeptValue> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto* found = values_.find(key);
    return found != nullptr ? *found : nullptr;
  }

  void note_made(const std::string& key, const std::shared_ptr<KeptValue>& value,
                 const std::function<bool()>& is_secret) {
    constexpr uint64_t kLeastBytes = 1 << 20;
    if (value->size < kLeastBytes) return;
    std::unique_lock lock(mutex_);
    if (!values_.contains(key)) return values_.put(key, nullptr, 1);
    lock.unlock();
    try {
      const uint64_t room =
          std::min(context_.access().disk_cache, context_.disk().largest_file(DiskUse::kBlocks));
      if (value->size > room) return;
      auto file = std::make_unique<ScratchFile>(context_.disk(), is_secret());
      file->add(value->bytes);
      value->file = std::move(file);
      std::string().swap(value->bytes);
      lock.lock();
      values_.put(key, value, std::max<uint64_t>(value->size / (room / kMostValues + 1), 1));
    } catch (const Error&) {
      // Without the disk, it is only made more often.
    }
  }

 private:
  static constexpr uint64_t kMostValues = 64;

  Context& context_;
  std::mutex mutex_;
  LruMap<std::string, std::shared_ptr<KeptValue>> values_{kMostValues};
};

LargeValue::LargeValue(Context& context, const std::string& key,
                       const std::function<std::string()>& make,
                       const std::function<bool()>& is_secret) {
  ValueFiles& files = context.state<ValueFiles>();
  kept_ = files.find(key);
  if (kept_) return;
  Cache& cache = context.memory().cache(MemoryUse::kWholeValues);
  kept_ = cache.get<KeptValue>(key, [&] {
    auto value = std::make_shared<KeptValue>();
    value->bytes = make();
    value->size = value->bytes.size();
    files.note_made(key, value, is_secret);
    return Cache::Item{value, value->bytes.size() + 4 * key.size()};
  });
  if (kept_->file) cache.erase(key);
}

std::string_view LargeValue::part(uint64_t offset, uint64_t length, std::string& scratch) const {
  offset = std::min(offset, size());
  if (!kept_->file) return std::string_view(kept_->bytes).substr(offset, length);
  scratch.resize(std::min(length, size() - offset));
  kept_->file->read(offset, scratch);
  return scratch;
}

}  // namespace shardfs
