#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "formats/mindrecord/find/shard_folder.h"
#include "formats/mindrecord/read/shard.h"

namespace shardfs {

// Opens shards for a writer, which looks at its set again before and after each commit.
class EarlierShards {
 public:
  explicit EarlierShards(const SharedShards& shards);

  // Null unless nothing can have changed in it. It is in use, so the caller leaves it as it is.
  std::shared_ptr<Shard> unchanged(const ShardSource& source, const ShardFolder& folder) const;
  // With all that a commit and the next look will want of it.
  static std::shared_ptr<Shard> open(ShardSource source, IfCutShort if_cut_short);

 private:
  std::unordered_map<std::string_view, std::shared_ptr<Shard>> by_path_;
};

}  // namespace shardfs
