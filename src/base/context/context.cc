#include "base/context/context.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"

namespace shardfs {
namespace {

struct MemoryShare {
  uint64_t divisor;        // It gets at most the memory divided by this.
  uint64_t most;           // More would not make it faster.
  size_t always_kept = 1;  // See Cache.
};

// In the order of MemoryUse. No set needs all of them, and even all add up to less than 5/6.
constexpr std::array<MemoryShare, static_cast<size_t>(MemoryUse::kCount)> kMemoryShares = {{
    {4, UINT64_MAX},
    {8, 128 << 20},
    {8, 256 << 20},
    {8, 128 << 20},
    {16, 96 << 20},
    {32, 32 << 20, 4},
    {32, 32 << 20},
    {32, 128 << 20},  // The most is enough for about 200 GB of encrypted blocks.
    {128, 4 << 20},
    {32, 256 << 20},
}};

}  // namespace

Context& default_context() {
  static auto* const context = new Context;
  return *context;
}

MemoryBudget::MemoryBudget(uint64_t memory) : memory_(memory) {
  for (size_t use = 0; use < caches_.size(); ++use) {
    caches_[use] =
        std::make_unique<Cache>(share(static_cast<MemoryUse>(use)), kMemoryShares[use].always_kept);
  }
}

uint64_t MemoryBudget::share(MemoryUse use) const {
  const MemoryShare& share = kMemoryShares[static_cast<size_t>(use)];
  return std::min(memory_ / share.divisor, share.most);
}

void require_endpoint(const std::string& url) {
  if (!is_web_url(url) || url.find_first_of("@?#") != std::string::npos)
    refuse("an endpoint is a URL such as https://host:9000, with no password and no query");
}

}  // namespace shardfs
