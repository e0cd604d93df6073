#include "dataset/spread.h"

#include <algorithm>
#include <numeric>

namespace shardfs {
namespace {

bool is_compressed(const ShardFacts& shard) {
  return std::ranges::any_of(shard.details, [](const auto& detail) {
    return detail.first == std::string_view("compression") && detail.second != Value("none");
  });
}

}  // namespace

std::vector<uint64_t> spread_evenly(uint64_t rows, uint64_t count) {
  std::vector<uint64_t> spread(std::min(rows, count));
  for (uint64_t nth = 1; nth < spread.size(); ++nth)
    spread[nth] = nth * (rows - 1) / (spread.size() - 1);
  return spread;
}

std::vector<uint64_t> spread_samples(const Dataset& set, uint64_t count) {
  constexpr uint64_t kNearStart = 2 << 20;
  std::vector<uint64_t> spread = spread_evenly(set.size(), count);
  const std::vector<ShardFacts> shards = set.shard_facts();
  const auto add = [](uint64_t sum, const ShardFacts& shard) { return sum + shard.samples; };
  if (std::accumulate(shards.begin(), shards.end(), uint64_t{0}, add) != set.size()) return spread;
  auto next = spread.begin();
  uint64_t first = 0;
  for (const ShardFacts& shard : shards) {
    const auto end = std::lower_bound(next, spread.end(), first + shard.samples);
    if (shard.bytes > kNearStart && is_compressed(shard)) {
      const uint64_t near =
          std::max<uint64_t>(shard.samples * kNearStart / shard.bytes, end - next);
      for (const uint64_t row : spread_evenly(near, end - next)) *next++ = first + row;
    }
    next = end;
    first += shard.samples;
  }
  return spread;
}

}  // namespace shardfs
