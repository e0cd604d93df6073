#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/mindrecord/read/shard.h"

namespace shardfs {

// A set or a union, before its history is looked at.
struct OpenedShards {
  SetName name;
  SharedShards shards;  // Empty if a sole spelling names nothing.
};

// Each spelling is a shard, a common prefix or a directory. `earlier` is as find_shards takes it.
OpenedShards open_named_shards(const std::vector<std::string>& as_typed, IfCutShort if_cut_short,
                               const SharedShards* earlier = nullptr);
// Throws ENOENT for a spelling that names nothing.
[[noreturn]] void fail_no_such_set(const std::string& as_typed);

}  // namespace shardfs
