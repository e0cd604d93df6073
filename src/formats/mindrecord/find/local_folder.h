#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/mindrecord/commit/journal.h"
#include "formats/mindrecord/find/shard_folder.h"

namespace shardfs {

// A directory's files as they will be once its journals are finished.
class LocalFolder final : public ShardFolder {
 public:
  // A directory that does not exist has no files.
  explicit LocalFolder(std::string directory);

  bool has(const std::string& name) const override;
  ShardSource source(const std::string& name) const override;
  std::vector<std::string> numbered(const std::string& prefix) const override;
  std::vector<std::string> shards() const override;
  // A commit changes a file in place only while its journal exists.
  bool has_changed(const std::set<std::string>& prefixes) const override;

 private:
  using Inodes = std::map<std::string, uint64_t>;

  Inodes list_files() const;
  std::vector<std::string> names(std::string_view start) const;
  const Journal* journal_naming(const std::string& name) const;
  const std::optional<Journal>& journal(const std::string& set) const;

  std::string directory_;
  Inodes files_;
  // Read when needed, so that one set's damaged journal does not stop its neighbours.
  mutable std::map<std::string, std::optional<Journal>> journals_;
  std::vector<std::string> journal_sets_;
};

}  // namespace shardfs
