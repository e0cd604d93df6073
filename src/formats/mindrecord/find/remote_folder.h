#pragma once

#include <map>
#include <optional>

#include "formats/mindrecord/find/shard_folder.h"

namespace shardfs {

// A folder in a bucket, of which only what starts like the set is listed, or one on a web server,
// where names can only be tried.
class RemoteFolder final : public ShardFolder {
 public:
  explicit RemoteFolder(std::string url) : url_(std::move(url)) {}

  bool has(const std::string& name) const override;
  bool may_have(const std::string& name) const override;
  ShardSource source(const std::string& name) const override;
  // Without a listing, just the first, whose header names the rest.
  std::vector<std::string> numbered(const std::string& prefix) const override;
  std::vector<std::string> shards() const override;
  // Objects are pinned when they are first seen.
  bool has_changed(const std::set<std::string>& /*prefixes*/) const override { return false; }

 private:
  using Names = std::optional<std::set<std::string>>;

  // It may hold more than what starts so.
  const Names& listing(std::string_view start) const;
  std::vector<std::string> try_numbers(const std::string& prefix) const;

  std::string url_;
  mutable std::map<std::string, Names, std::less<>> listings_;
};

}  // namespace shardfs
