#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/common/format.h"
#include "shardfs/error.h"

namespace shardfs {

// A file that a user's SET leads to, or a folder of loose files.
struct FoundFile {
  std::string path;
  std::string below = {};  // Its path from the folder that was named, if one was.
  std::string split = {};
  ShardBytes bytes = {};
  const Format* format = nullptr;      // Null if no format recognises it.
  std::optional<Error> obstacle = {};  // What keeps it from being read.
  bool is_lfs_pointer = false;
  PublishedFeatures features = {};
  std::shared_ptr<const Schema> recorded_types = {};  // Of a text shard that shardfs wrote.
  bool has_own_split = false;  // shardfs put it in the name, so it counts even if all share it.

  bool is_empty() const { return bytes && bytes->status().size == 0; }
  bool is_claimed() const { return format != nullptr && format->claims != nullptr; }
  bool has_base() const { return format != nullptr && format->has_base; }
  bool is_archive() const { return format != nullptr && format->as_folder != nullptr; }
};

using ShardList = std::vector<FoundFile>;

// Opens the files side by side, and tells their formats.
void identify(ShardList& files, Context& context);
// The first archive, or else the first file of a format that does not find its own shards. It is
// null if there is neither.
const FoundFile* example_among(const ShardList& files);
// Throws, with the remedy, unless the file can be read as a shard of the example's format. A table
// goes with an archive, whose files it may describe.
void require_format(const FoundFile& file, const FoundFile& example, std::string_view remedy);
void require_one_format(const ShardList& files, std::string_view remedy);
// The whole of a file that describes shards, or nothing if it is not there.
std::string description_at(const std::string& location, Context& context);

}  // namespace shardfs
