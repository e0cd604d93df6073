#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "dataset/dataset.h"

namespace shardfs {

// `datasets` reads this file as it reads the top of a README, and pyarrow and `*` pass over it.
constexpr const char* kCardName = ".huggingface.yaml";

// What a folder of our shards says about itself: to `datasets`, which shards each split has and
// what the features are now, and to the next commit, how to go on. It is written as JSON, which is
// YAML too.
struct FolderCard {
  // Empty unless shardfs wrote the text. Throws if it did, and the text is damaged.
  static std::optional<FolderCard> parse(std::string_view text);
  // The same for the card in a folder, which may have none.
  static std::optional<FolderCard> of(const std::string& folder, Context& context);
  // `shards` are the names of all the folder's shards, in order.
  std::string text(const std::vector<std::string>& shards) const;

  Schema schema = {};                        // Of the columns that the shards store.
  std::vector<std::string> extensions = {};  // As in OutputPlan.
  std::string remembered_settings = {};
  Json features = {};  // As ShardWriter::features() gives them.
};

// JSON Lines and CSV have no types of their own, so this gives the set's columns those of the card
// again, where they hold the same kind of value.
DatasetPtr with_recorded_types(const DatasetPtr& set, const Schema& recorded);

}  // namespace shardfs
