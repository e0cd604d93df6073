#include "formats/common/shard_writer.h"

#include <algorithm>

#include "base/json.h"

namespace shardfs {

const ClassFeature* OutputPlan::classes_of(std::string_view label_column) const {
  const auto found = std::ranges::find(features.classes, label_column, &ClassFeature::label_column);
  return found != features.classes.end() ? &*found : nullptr;
}

std::string_view OutputPlan::file_feature(size_t column) const {
  const auto found = features.files.find(schema.columns[column].name);
  return found != features.files.end() ? std::string_view(found->second) : "";
}

std::vector<size_t> OutputPlan::implied_names() const {
  std::vector<size_t> names;
  for (const ClassFeature& classes : features.classes) {
    const auto column = schema.find(classes.name_column);
    if (classes.is_implied && column) names.push_back(*column);
  }
  return names;
}

Json ShardWriter::features() const { return {}; }

}  // namespace shardfs
