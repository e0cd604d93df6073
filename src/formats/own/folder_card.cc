#include "formats/own/folder_card.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/wrappers/other_types.h"
#include "formats/own/own_shards.h"
#include "formats/resolve/found_file.h"

namespace shardfs {
namespace {

constexpr std::string_view kCardStart = "{\n \"shardfs\":";
constexpr uint64_t kCardVersion = 1;

Json data_files_of(const std::vector<std::string>& shards) {
  Json splits = Json::array();
  for (const std::string& shard : shards) {
    std::string name = OwnShardName::parse(shard).value().split;
    if (name.empty()) name = "train";
    auto own = std::ranges::find_if(splits, [&](const Json& one) { return one["split"] == name; });
    if (own == splits.end())
      own = splits.insert(own, Json{{"split", name}, {"path", Json::array()}});
    (*own)["path"].push_back(shard);
  }
  return splits;
}

bool has_no_value(const Dataset& set, size_t column) {
  const auto cursor = set.cursor();
  for (uint64_t sample = 0; sample < set.size(); ++sample) {
    if (cursor->has(sample, column)) return false;
  }
  return true;
}

}  // namespace

std::optional<FolderCard> FolderCard::parse(std::string_view text) {
  if (!text.starts_with(kCardStart)) return {};
  const Json json = parse_json(text);
  const Json& own = member(json, "shardfs");
  if (count_member(own, "version") > kCardVersion) refuse("a later version of shardfs wrote it");
  FolderCard card{parse_schema(json_text(member(own, "schema"))),
                  text_list_member(own, "extensions"), text_member(own, "settings")};
  card.extensions.resize(card.schema.columns.size());
  if (json.contains("dataset_info")) card.features = list_member(json["dataset_info"], "features");
  return card;
}

std::optional<FolderCard> FolderCard::of(const std::string& folder, Context& context) {
  const std::string path = join_path(folder, kCardName);
  const std::string text = description_at(path, context);
  return in_context(path, [&] { return parse(text); });
}

std::string FolderCard::text(const std::vector<std::string>& shards) const {
  Json json = Json::object();
  json["shardfs"] = {{"version", kCardVersion},
                     {"schema", schema_to_json(schema)},
                     {"extensions", extensions},
                     {"settings", remembered_settings}};
  // `datasets` keys its cache by the config and not by the shards, so no two may be the same.
  json["configs"].push_back({{"config_name", "default"},
                             {"description", "Commit " + random_token()},
                             {"data_files", data_files_of(shards)}});
  if (!features.is_null()) json["dataset_info"]["features"] = features;
  return escaped_for_yaml(json_text(json, 1)) + '\n';
}

DatasetPtr with_recorded_types(const DatasetPtr& set, const Schema& recorded) {
  Schema schema = set->schema();
  std::vector<size_t> retyped;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    Column& column = schema.columns[i];
    const auto found = recorded.find(column.name);
    if (!found || recorded.columns[*found] == column) continue;
    const Column& wanted = recorded.columns[*found];
    const bool is_alike =
        (wanted.is_array() && column.type == Type::kString) ||
        (wanted.is_number() == column.is_number() && wanted.is_array() == column.is_array());
    if (!is_alike && !has_no_value(*set, i)) continue;
    column = wanted;
    retyped.push_back(i);
  }
  schema.index =
      indexable(schema, schema.columns == recorded.columns ? recorded.index : set->schema().index);
  if (schema.columns == recorded.columns) schema.description = recorded.description;
  return with_other_types(set, std::move(schema), std::move(retyped),
                          json_text(schema_to_json(recorded)));
}

}  // namespace shardfs
