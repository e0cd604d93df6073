#include "tree/directories/set_info.h"

#include "base/files/path.h"

namespace shardfs {

Json set_info(const Dataset& set) {
  Json shards = Json::array();
  uint64_t bytes = 0;
  for (const ShardFacts& shard : set.shard_facts()) {
    bytes += shard.bytes;
    Json& entry = shards.emplace_back(
        Json{{"name", base_name(shard.path)}, {"samples", shard.samples}, {"bytes", shard.bytes}});
    for (const auto& [key, value] : shard.details)
      std::visit([&, name = key](const auto& held) { entry[name] = held; }, value);
    if (!shard.damage.empty()) entry["damage"] = shard.damage;
    if (parent_of(shard.path) != parent_of(set.path())) entry["directory"] = parent_of(shard.path);
  }
  Json info = {{"set", set.path()}, {"samples", set.size()}, {"bytes", bytes}};
  info["format"] = shards.empty() ? Json() : Json(set.format());
  for (const char* key : {"version", "header_size", "page_size"})
    info[key] = shards.empty() ? Json() : shards[0].value(key, Json());
  info["history_bytes"] = set.history_bytes();
  info["shards"] = std::move(shards);
  const Provenance& chosen = set.provenance();
  if (!chosen.named.empty()) info["named"] = chosen.named;
  if (!chosen.named_sets.empty()) info["named_sets"] = chosen.named_sets;
  if (!chosen.settings.empty()) info["settings"] = chosen.settings;
  if (!chosen.config.empty()) info["config"] = chosen.config;
  if (!chosen.configs.empty()) info["configs"] = chosen.configs;
  for (const LeftFiles& left : chosen.left)
    info["left"].push_back({{"reason", left.reason}, {"count", left.count}, {"files", left.paths}});
  return info;
}

}  // namespace shardfs
