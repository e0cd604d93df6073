#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/mindrecord/read/shard_file.h"

namespace shardfs {

// The files among which a set is looked for. For one thread at a time.
class ShardFolder {
 public:
  virtual ~ShardFolder() = default;

  virtual bool has(const std::string& name) const = 0;
  // False if it is known to be missing. Unlike has(), it costs no request.
  virtual bool may_have(const std::string& name) const { return has(name); }
  virtual ShardSource source(const std::string& name) const = 0;
  // The files called `prefix`, with or without a number.
  virtual std::vector<std::string> numbered(const std::string& prefix) const = 0;
  // The files that have an index or start as shards do.
  virtual std::vector<std::string> shards() const = 0;
  // Whether a file that starts with one of the prefixes has come, gone or been replaced since.
  virtual bool has_changed(const std::set<std::string>& prefixes) const = 0;
};

}  // namespace shardfs
