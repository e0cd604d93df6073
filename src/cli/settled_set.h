#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fuse/daemon_client.h"
#include "store/shard_set.h"

namespace shardfs {

// Opens a set once no commit of it is due or running.
inline std::shared_ptr<const ShardSet> open_settled(const std::vector<std::string>& spelled) {
  for (const std::string& spelling : spelled) wait_for_commits(spelling);
  return ShardSet::open(spelled);
}

}  // namespace shardfs
