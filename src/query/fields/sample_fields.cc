#include "query/fields/sample_fields.h"

#include <algorithm>
#include <utility>

#include "base/files/path.h"
#include "base/text.h"
#include "dataset/wrappers/wrapper.h"

namespace shardfs {
namespace {

// It is filled in place, as GCC takes a moved variant's other members for unset.
template <typename Origin>
void add_run(std::vector<OriginRun>& runs, uint32_t first_name, Origin value) {
  OriginRun& run = runs.emplace_back();
  run.first_name = first_name;
  run.value = std::move(value);
}

}  // namespace

std::vector<OriginRun> runs_of_sets(const Dataset& set) {
  std::vector<OriginRun> runs = {{0, int64_t{0}}};
  if (const auto& given = set.provenance().given_runs) {
    for (const GivenRun run : given()) add_run(runs, run.first_name, int64_t{run.set});
    if (runs.size() > 1) runs[0].value = runs[1].value;
  }
  return runs;
}

std::vector<OriginRun> runs_of_shards(const Dataset& set) {
  // A wrapper tells of its base's shards, and so counts other samples than its own.
  if (const auto* wrapper = dynamic_cast<const Wrapper*>(&set))
    return runs_of_shards(wrapper->base());
  std::vector<OriginRun> runs;
  uint64_t first = 0;
  for (const ShardFacts& shard : set.shard_facts()) {
    if (!runs.empty() && shard.samples == 0) continue;
    if (first >= set.size()) break;
    // It is text, whatever bytes the file's name has.
    add_run(runs, first == 0 ? 0 : set.name_of(first), percent_encode(base_name(shard.path)));
    first += shard.samples;
  }
  if (runs.empty()) add_run(runs, 0, std::string());
  return runs;
}

const Value& origin_of_name(const std::vector<OriginRun>& runs, uint32_t name) {
  return std::prev(std::ranges::upper_bound(runs, name, {}, &OriginRun::first_name))->value;
}

}  // namespace shardfs
