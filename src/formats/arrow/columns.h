#pragma once

#include "formats/arrow/shard.h"

namespace shardfs::columnar {

// Hugging Face's key in a schema's metadata.
constexpr std::string_view kFeaturesKey = "huggingface";
// How the `created_by` of our own files starts.
constexpr std::string_view kOwnWriter = "shardfs version ";

// Where a column's values come from.
struct Source {
  const Field* field = nullptr;  // Outside lists.
  std::vector<const Field*> leaves = {};
  // If there are some, the values are the names of the field's numbers.
  std::vector<std::string> class_names = {};
};

// Shards that follow each other and have one schema. The fields are those of any of them.
struct Part {
  std::vector<ShardPtr> shards;
  Schema schema = {};
  std::vector<Source> sources = {};  // By column.
};

// Chooses the columns, so that the parts agree on their names and, as far as they can, their types.
// It reads those values of which only that tells whether they fit an array or an integer.
std::vector<Part> plan_parts(const std::vector<ShardPtr>& shards, size_t threads,
                             std::vector<std::string>& warnings);

}  // namespace shardfs::columnar
