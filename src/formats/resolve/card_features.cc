// Reads the `dataset_info:` of a Hugging Face repository, for what its shards may not say.

#include <algorithm>
#include <map>
#include <span>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "formats/own/own_shards.h"
#include "formats/own/text_writers.h"
#include "formats/resolve/dataset_card.h"
#include "formats/resolve/published_layouts.h"

namespace shardfs {
namespace {

// Gives features the form that they have in a shard's metadata. It keeps only what columns depend
// on: the names of classes, the shapes of arrays, and which values are text.
class FeatureReader {
 public:
  explicit FeatureReader(const YamlDocument& card) : card_(card) {}

  Json members(const YamlNode& list, size_t depth = 0) {
    if (depth > kMaxJsonDepth) refuse("its features are nested too deeply");
    Json all = Json::object();
    for (const YamlNode& item : list.items) {
      const YamlNode& entry = counted(item);
      const YamlNode* name = card_.member(entry, "name");
      const YamlNode* inner = card_.member(entry, "struct");
      const YamlNode* type = card_.member(entry, "dtype");
      if (name == nullptr || (inner == nullptr && type == nullptr)) continue;
      Json feature = inner != nullptr ? members(*inner, depth + 1) : feature_of(*type);
      if (!feature.is_null()) add_member(all, counted(*name).text, std::move(feature));
    }
    return all;
  }

 private:
  // The type is a word, or a mapping with one key, such as class_label or array2_d.
  Json feature_of(const YamlNode& type) {
    if (type.text == "string" || type.text == "large_string")
      return {{"dtype", "string"}, {"_type", "Value"}};
    if (type.kind != YamlNode::kMapping || type.items.size() < 2) return {};
    const YamlNode& about = card_.resolve(type.items[1]);
    const YamlNode* names = card_.member(about, "names");
    if (type.items[0].text == "class_label" && names != nullptr)
      return {{"_type", "ClassLabel"}, {"names", class_names(*names)}};
    const YamlNode* shape = card_.member(about, "shape");
    if (shape == nullptr) return {};
    Json lengths = Json::array();
    for (const YamlNode& length : shape->items)
      lengths.push_back(parse_integer(counted(length).text).value_or(-1));
    return {{"shape", lengths}};
  }

  // They are a list, or a mapping from their labels in any order.
  Json class_names(const YamlNode& names) {
    const bool is_list = names.kind == YamlNode::kList;
    std::map<int64_t, std::string> by_label;
    for (size_t i = 0; i < names.items.size(); ++i) {
      const int64_t label = is_list ? i : parse_integer(names.items[i++].text).value_or(-1);
      if (i < names.items.size()) by_label[label] = counted(names.items[i]).text;
    }
    Json list = Json::array();
    for (const auto& [label, name] : by_label) {
      if (label != std::ssize(list)) refuse("the names of a class_label lack {}", list.size());
      list.push_back(name);
    }
    return list;
  }

  // Aliases let a small text stand for very much.
  const YamlNode& counted(const YamlNode& given) {
    constexpr uint64_t kMostBytes = 64 << 20;
    const YamlNode& node = card_.resolve(given);
    bytes_ += sizeof node * (1 + (node.kind == YamlNode::kMapping ? node.items.size() : 0)) +
              node.text.size();
    if (bytes_ > kMostBytes) refuse("its features are past the limit of {}", size_text(kMostBytes));
    return node;
  }

  const YamlDocument& card_;
  uint64_t bytes_ = 0;
};

// `config` is empty if the repository has no `configs:`. Then only a lone description applies.
Json features_in_card(std::string_view yaml, const std::string& config) {
  if (yaml.find("dataset_info") == std::string_view::npos) return {};
  const YamlDocument card(yaml);
  const YamlNode* infos = card.member(card.root(), "dataset_info");
  if (infos == nullptr) return {};
  const auto entries =
      infos->kind == YamlNode::kList ? std::span(infos->items) : std::span(infos, 1);
  for (const YamlNode& entry : entries) {
    const YamlNode* name = card.member(card.resolve(entry), "config_name");
    const YamlNode* features = card.member(card.resolve(entry), "features");
    const bool applies =
        config.empty() ? entries.size() == 1 : config == (name != nullptr ? name->text : "default");
    if (applies && features != nullptr) return FeatureReader(card).members(*features);
  }
  return {};
}

// Before 2023, the same was in dataset_infos.json.
Json features_in_old_infos(std::string_view text, const std::string& config) {
  if (text.empty()) return {};
  const Json infos = parse_json(text);
  if (!infos.is_object()) return {};
  const bool is_lone = infos.size() == 1 && (config.empty() || config == "default");
  const auto info = is_lone ? infos.begin() : infos.find(config);
  return info != infos.end() && info->contains("features") ? info->at("features") : Json();
}

// What our own JSON Lines and CSV do not say themselves: the names of classes for which they have
// no column and, in CSV, which values are text.
Json features_in_own_card(const FolderCard& card, bool is_csv) {
  const auto lists = [&](const std::string& name) {
    return std::ranges::any_of(
        card.features, [&](const Json& entry) { return text_member(entry, "name") == name; });
  };
  Json all = Json::object();
  for (const Json& entry : card.features) {
    const std::string& name = text_member(entry, "name");
    const Json type = entry.value("dtype", Json());
    if (is_csv && type == "string") add_member(all, name, {{"dtype", type}});
    if (type.contains("class_label") && !lists("class_name") && !lists(name + "_class_name"))
      add_member(all, name, type["class_label"]);
  }
  return all;
}

}  // namespace

void add_published_features(const FolderTree& tree, std::string_view readme, FolderChoice& choice) {
  const std::string& config = choice.provenance.config;
  const bool is_own_text =
      choice.card && !choice.files.empty() && is_own_text_shard(choice.files[0].below);
  if (is_own_text) {
    const auto types = std::make_shared<const Schema>(choice.card->schema);
    for (FoundFile& file : choice.files) file.recorded_types = types;
  }
  const char* name = "README.md";
  try {
    Json features = features_in_card(front_matter(readme), config);
    name = "dataset_infos.json";
    if (features.is_null()) features = features_in_old_infos(tree.text_of(name), config);
    name = kCardName;
    if (is_own_text) {
      features = features_in_own_card(
          *choice.card,
          OwnShardName::parse(choice.files[0].below).value().extension == kCsv.extension);
    }
    if (!features.is_object()) return;
    const auto shared = std::make_shared<const Json>(std::move(features));
    for (FoundFile& file : choice.files) file.features = shared;
  } catch (const DataError& error) {
    choice.warnings.push_back(
        fmt::format("{}: its features are not used: {}", tree.file(name).path, error.what()));
  }
}

}  // namespace shardfs
