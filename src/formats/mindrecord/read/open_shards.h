#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/mindrecord/read/shard.h"

namespace shardfs {

// A set or a union, before its history is looked at.
struct OpenedShards {
  SetName name;
  std::vector<std::unique_ptr<Shard>> shards;  // Empty if a sole spelling names nothing.
};

// Each spelling is a shard, a common prefix or a directory.
OpenedShards open_named_shards(const std::vector<std::string>& as_typed, IfCutShort if_cut_short);
// Throws ENOENT for a spelling that names nothing.
[[noreturn]] void fail_no_such_set(const std::string& as_typed);

}  // namespace shardfs
