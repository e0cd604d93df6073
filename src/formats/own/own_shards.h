#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names in a folder of shards that shardfs writes. They sort in the order of the commits, so
// that no tool finds a sample at another position after an append.
namespace shardfs {

// data-00003-of-00016.tar, or data-part00002-00000-of-00002-train.tar.
struct OwnShardName {
  // Empty unless the name has this form, and the extension of a format that is written.
  static std::optional<OwnShardName> parse(std::string_view name);
  std::string text() const;

  uint64_t part = 1;    // The commit that added it.
  uint64_t number = 0;  // Among the shards of that commit.
  uint64_t count = 1;
  std::string split = {};  // As split_in_file_name() gives it. Empty in a set without splits.
  std::string extension = {};
  std::string suffix = {};  // Of a compressed one: ".gz".
};

// Whether it is such a name, of JSON Lines or CSV. Those have their types only in the card.
bool is_own_text_shard(std::string_view name);

constexpr uint64_t kMaxParts = 99'999;

// A name for the split that `datasets` accepts, and that is harmless in a file's name.
std::string split_in_file_name(std::string_view split);
// The reverse, for the splits that need no mending.
std::string_view split_of_file_name(std::string_view name);

// While the shards of one commit are moved in, each has a file with this text in its place. No
// reader of any format takes that for a shard, so none takes a part of the commit for the whole.
constexpr std::string_view kShardPlaceholder =
    "shardfs is adding this shard. If it was stopped, `shardfs commit FOLDER` finishes that.\n";

}  // namespace shardfs
