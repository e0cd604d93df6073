#pragma once

#include <functional>
#include <string>

#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

// Reads all of the set's history file, and reports each part that is damaged. A sound one that no
// longer suits the shards is among the set's warnings instead.
void check_history(const ShardSet& set, const std::function<void(std::string problem)>& report);

}  // namespace shardfs
