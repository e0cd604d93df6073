#include "formats/own/folder_card.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/wrappers/with_columns.h"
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

class RecordedValues final : public OwnValues {
 public:
  RecordedValues(const Dataset& set, Cursor& base) : columns_(set.schema().columns), base_(base) {}

  bool has(uint32_t sample, size_t column) override { return base_.has(sample, column); }

  ValueView value(uint32_t sample, size_t column) override {
    const ValueView read = base_.value(sample, column);
    const Column& wanted = columns_[column];
    if (!wanted.is_number()) return read;
    try {
      if (!wanted.is_array()) return convert_number(read, wanted.type);
      const Type stored = base_.set().schema().columns[column].type;
      const auto bytes = std::get<std::string_view>(read);
      elements_.clear();
      if (stored == Type::kString) append_listed(wanted.type, bytes);
      for (size_t i = 0; stored != Type::kString && i < bytes.size() / element_size(stored); ++i)
        append_element(elements_, wanted.type, element_at(stored, bytes, i));
      array_shape(wanted, elements_.size());
      return elements_;
    } catch (const DataError& error) {
      damaged("{}: sample {}, column {}: {}", base_.set().path(), sample, wanted.name,
              error.what());
    }
  }

 private:
  // Lists that are nested or empty are read as text, in which NaN is null.
  void append_listed(Type type, std::string_view text) {
    constexpr std::string_view kBetween = "[], ";
    for (size_t at = 0; (at = text.find_first_not_of(kBetween, at)) != std::string_view::npos;) {
      const std::string_view word = text.substr(at, text.find_first_of(kBetween, at) - at);
      at += word.size();
      const auto real = parse_double(word == "null" ? "nan" : word);
      if (!real) refuse("{} is no number", quote(word));
      const auto whole = parse_integer(word);
      append_element(elements_, type, whole ? ValueView(*whole) : ValueView(*real));
    }
  }

  const std::vector<Column>& columns_;
  Cursor& base_;
  std::string elements_;
};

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
  const auto open = [](const Dataset& whole, Cursor& base) {
    return std::make_unique<RecordedValues>(whole, base);
  };
  WithColumns::Columns columns{set->schema(), {}, open, json_text(schema_to_json(recorded))};
  for (size_t i = 0; i < columns.schema.columns.size(); ++i) {
    Column& column = columns.schema.columns[i];
    const auto found = recorded.find(column.name);
    if (!found || recorded.columns[*found] == column) continue;
    const Column& wanted = recorded.columns[*found];
    const bool is_alike =
        (wanted.is_array() && column.type == Type::kString) ||
        (wanted.is_number() == column.is_number() && wanted.is_array() == column.is_array());
    if (!is_alike && !has_no_value(*set, i)) continue;
    column = wanted;
    columns.made.push_back(i);
  }
  columns.schema.index =
      indexable(columns.schema,
                columns.schema.columns == recorded.columns ? recorded.index : set->schema().index);
  if (columns.schema.columns == recorded.columns) columns.schema.description = recorded.description;
  return std::make_shared<WithColumns>(set, [columns](const Dataset&) { return columns; });
}

}  // namespace shardfs
