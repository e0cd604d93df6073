#include "ingest/layouts/yolo_config.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "dataset/boxes/box_columns.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/tables/read/line_reader.h"

namespace shardfs {
namespace {

// The 21,000 names of ImageNet take 500 KiB.
constexpr uint64_t kMaxYamlBytes = 1 << 20;

bool is_split_key(std::string_view key) {
  return key == "train" || key == "val" || key == "valid" || key == "validation" || key == "test";
}

void read_yaml_names(const YamlNode& names, YoloConfig& config) {
  const bool is_mapping = names.kind == YamlNode::kMapping;
  if (names.kind == YamlNode::kAlias) refuse("names: write them out in place of an alias");
  config.names_file = names.text;
  for (size_t i = is_mapping ? 1 : 0; i < names.items.size(); i += is_mapping ? 2 : 1) {
    const auto id =
        is_mapping ? parse_integer<int32_t>(names.items[i - 1].text) : static_cast<int32_t>(i);
    if (!id || *id < 0) refuse("names: {} is not a class's number", quote(names.items[i - 1].text));
    if (names.items[i].text.empty()) refuse("names: class {} has no plain name", *id);
    if (!config.names.emplace(*id, names.items[i].text).second)
      refuse("names: {} appears twice", *id);
  }
}

size_t keypoint_numbers_of(const YamlNode& shape) {
  const auto number = [&](size_t i) {
    return shape.items.size() == 2 ? parse_integer<uint16_t>(shape.items[i].text).value_or(0) : 0;
  };
  if (number(0) == 0 || (number(1) != 2 && number(1) != 3))
    refuse("kpt_shape: write the number of keypoints and then 2 or 3, as in [17, 3]");
  return static_cast<size_t>(number(0)) * number(1);
}

Json yaml_as_json(const YamlNode& node) {
  if (node.kind == YamlNode::kScalar) {
    if (const auto whole = parse_integer(node.text)) return *whole;
    const auto real = parse_double(node.text);
    return real && std::isfinite(*real) ? Json(*real) : Json(node.text);
  }
  if (node.kind != YamlNode::kList && node.kind != YamlNode::kMapping) return nullptr;
  const bool is_mapping = node.kind == YamlNode::kMapping;
  Json all = is_mapping ? Json::object() : Json::array();
  for (size_t i = is_mapping ? 1 : 0; i < node.items.size(); i += is_mapping ? 2 : 1) {
    if (is_mapping) add_member(all, node.items[i - 1].text, yaml_as_json(node.items[i]));
    if (!is_mapping) all.push_back(yaml_as_json(node.items[i]));
  }
  return all;
}

// Web pages put these in, and YAML takes them for letters.
void refuse_no_break_spaces(const TextFile& file) {
  for (LineReader lines(file); const auto line = lines.next();) {
    if (line->substr(0, line->find('#')).find("\u00a0") != std::string_view::npos)
      refuse("line {} has a no-break space; write a plain space", lines.number());
  }
}

}  // namespace

YoloConfig read_yolo_yaml(const TextFile& file) {
  const std::string text = read_text(file, kMaxYamlBytes);
  if (!is_utf8(text)) refuse("it is not UTF-8; name its encoding, as in --encoding windows-1252");
  refuse_no_break_spaces(file);
  const YamlDocument document(text);
  const YamlNode& root = document.root();
  if (root.kind == YamlNode::kScalar && root.text.find("names:") != std::string::npos)
    refuse("names: write a space after each colon");
  YoloConfig config;
  config.is_yaml = true;
  std::optional<size_t> class_count;
  Json kept;
  for (size_t i = 1; root.kind == YamlNode::kMapping && i < root.items.size(); i += 2) {
    const std::string& key = root.items[i - 1].text;
    const YamlNode& value = root.items[i];
    if (key == "names") read_yaml_names(value, config);
    if (key == "nc") class_count = parse_integer<size_t>(value.text);
    if (key == "kpt_shape") config.keypoint_numbers = keypoint_numbers_of(value);
    if (std::ranges::count(kKeptYoloKeys, key) > 0) kept[key] = yaml_as_json(value);
    for (const auto& place : value.items.empty() ? std::span(&value, 1) : std::span(value.items)) {
      if (is_split_key(key) && !place.text.empty()) config.splits.emplace_back(key, place.text);
    }
  }
  if (!kept.is_null()) config.kept = json_text(kept);
  if (class_count && !config.names.empty() && *class_count != config.names.size())
    refuse("nc is {}, but the file gives {}", *class_count, count_of(config.names.size(), "name"));
  return config;
}

YoloConfig read_darknet_data(const TextFile& file) {
  YoloConfig config;
  for (LineReader lines(file); const auto line = lines.next_filled();) {
    const auto parts = split(line->substr(0, line->find('#')), '=');
    if (parts.size() != 2) continue;
    if (trim(parts[0]) == "names") config.names_file = trim(parts[1]);
    if (is_split_key(trim(parts[0]))) config.splits.emplace_back(trim(parts[0]), trim(parts[1]));
  }
  return config;
}

YoloConfig read_yolo_names(const TextFile& file) {
  YoloConfig config;
  for (LineReader lines(file); const auto line = lines.next_filled();) {
    if (config.names.empty()) refuse_heading(*line, lines.number());
    // Some tools count a blank line as a class, and some do not.
    if (lines.number() != config.names.size() + 1)
      refuse("line {} is blank, which may shift the classes after it; remove it",
             config.names.size() + 1);
    config.names.emplace(static_cast<int32_t>(config.names.size()), *line);
  }
  return config;
}

}  // namespace shardfs
