#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/shard_lister.h"

namespace shardfs {

// The shards of a set in a format other than MindRecord, found but not yet read.
class OtherSet {
 public:
  // Each spelling is a file, a directory or a prefix. Empty if they lead to no other format, or if
  // the first leads to MindRecord or to nothing. Throws if formats are mixed or a shard is missing.
  static std::optional<OtherSet> find(const std::vector<std::string>& spellings);

  // Looks at all of them, whatever the first leads to.
  static std::optional<OtherSet> find_among_all(const std::vector<std::string>& spellings);

  const std::string& path() const { return path_; }
  const Format& format() const { return *format_; }
  DatasetPtr open(IfCutShort if_cut_short, const Progress& progress) const;

 private:
  OtherSet(std::string path, const Format& format, ShardList shards)
      : path_(std::move(path)), format_(&format), shards_(std::move(shards)) {}

  std::string path_;
  const Format* format_;
  ShardList shards_;
};

}  // namespace shardfs
