#include "formats/mindrecord/mindrecord.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/parallel.h"
#include "dataset/schema.h"
#include "dataset/wrappers/concat.h"
#include "formats/mindrecord/find/set_finder.h"
#include "formats/mindrecord/read/shard_set.h"
#include "formats/mindrecord/write/check.h"

namespace shardfs {
namespace {

using ShardSets = std::vector<SharedSet>;

// The set of each spelling. A pattern names a set once for each of its files.
ShardSets open_apart(const OpenRequest& request) {
  ShardSets sets;
  std::set<std::string> shards;
  for (const std::string& path : request.spellings) {
    if (is_companion(base_name(path)) || shards.contains(resolve_location(path, *request.context)))
      continue;
    auto set = ShardSet::open({path}, request.if_cut_short, *request.context);
    const size_t known = shards.size();
    for (const auto& shard : set->shards()) shards.insert(shard->file.path());
    if (shards.size() > known) sets.push_back(std::move(set));
  }
  return sets;
}

void require_same_types(const ShardSets& sets) {
  std::map<std::string_view, const Column*> known;
  for (const auto& set : sets) {
    for (const Column& column : set->schema().columns) {
      const Column& earlier = *known.emplace(column.name, &column).first->second;
      if (earlier == column) continue;
      refuse("{}: {} is {}, but {} in an earlier set", set->path(), column.name, describe(column),
             describe(earlier));
    }
  }
}

void require_sound_digests(const SharedSet& set) {
  parallel_for(set->shards().size(), opening_threads(set->path()),
               [&](size_t id) { require_digests_match(set->shards()[id]->file); });
}

// One set, unless the spellings name sets whose columns differ.
ShardSets open_together(const OpenRequest& request) try {
  return {ShardSet::open(request.spellings, request.if_cut_short, *request.context)};
} catch (const DataError&) {
  if (!request.allows_unlike_sets || request.spellings.size() == 1) throw;
  ShardSets sets = open_apart(request);
  const auto is_alike = [&](const auto& set) {
    return same_columns(sets[0]->schema(), set->schema());
  };
  if (std::ranges::all_of(sets, is_alike)) throw;
  return sets;
}

DatasetPtr open_mindrecord(const OpenRequest& request) {
  const ShardSets sets = open_together(request);
  require_same_types(sets);
  if (request.verifies_digests) std::ranges::for_each(sets, require_sound_digests);
  return unite(sets[0]->path(), {sets.begin(), sets.end()});
}

}  // namespace

const Format kMindRecord = {
    .key = "mindrecord",
    .title = "MindRecord",
    .recognises = [](std::string_view, const ByteSource& file) { return starts_as_shard(file); },
    .open = open_mindrecord,
    .claims = names_set,
    .can_change = true,
    .repair = repair_set,
};

}  // namespace shardfs
