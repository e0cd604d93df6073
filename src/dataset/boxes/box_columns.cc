#include "dataset/boxes/box_columns.h"

#include <algorithm>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/value.h"

namespace shardfs {
namespace {

constexpr std::string_view kFactsStart = "{\"box_classes\":";

}  // namespace

BoxColumns::BoxColumns(const Schema& schema)
    : annotations(find_string_column(schema, "annotations")) {
  const auto find = [&](std::string_view name, bool (*fits)(const Column&)) {
    const auto column = schema.find(name);
    return column && fits(schema.columns[*column]) ? column : std::nullopt;
  };
  const auto is_whole = [](const Column& each) { return each.is_integer() && !each.is_array(); };
  const auto is_bytes = [](const Column& each) { return each.type == Type::kBytes; };
  boxes =
      find("boxes", [](const Column& each) { return each.is_array() && each.shape.back() == 4; });
  labels =
      find("box_labels", [](const Column& each) { return each.is_array() && each.is_integer(); });
  count = find("box_count", is_whole);
  width = find("width", is_whole);
  height = find("height", is_whole);
  image = find("data", is_bytes);
  if (!image) image = find("image", is_bytes);
  const auto first = std::ranges::find_if(schema.columns, is_bytes);
  if (!image && first != schema.columns.end()) image = first - schema.columns.begin();
}

std::vector<int64_t> box_labels_in(Type type, std::string_view elements) {
  std::vector<int64_t> labels(elements.size() / element_size(type));
  for (size_t i = 0; i < labels.size(); ++i)
    labels[i] = std::get<int64_t>(element_at(type, elements, i));
  if (labels.size() == 1 && labels[0] == kNoLabel) labels.clear();
  return labels;
}

void append_no_box(std::string& boxes, std::string& labels) {
  boxes.append(4 * sizeof(float), '\0');
  append_element(labels, Type::kInt32, int64_t{kNoLabel});
}

std::optional<std::vector<std::string>> box_names_in(std::string_view annotations) try {
  const std::string_view list = json_member_text(annotations, "names");
  if (!list.starts_with('[')) return std::nullopt;
  std::vector<std::string> names;
  for (JsonParts items(list); const auto item = items.next();) {
    auto name = json_string_in(item->value);
    if (!name) return std::nullopt;
    names.push_back(std::move(*name));
  }
  return names;
} catch (const DataError&) {
  return std::nullopt;
}

AnnotationParts::AnnotationParts(std::string_view text) {
  for (JsonParts parts(text); const auto part = parts.next();) {
    const auto [key, value] = *part;
    if (key == "objects") objects = value;
    if (key == "image") image = value;
    if (key == "annotations") annotations = value;
    if (key == "categories") categories = value;
    if (key == "license") license = value;
    if (key == "other") other = value;
    if (key == "exif_orientation") exif_orientation = value;
  }
}

std::vector<std::optional<size_t>> match_boxes(
    size_t now, size_t old, const std::function<bool(size_t now, size_t old)>& are_equal) {
  std::vector<std::optional<size_t>> sources(now);
  std::vector<bool> is_taken(old);
  size_t first_free = 0;
  for (size_t i = 0; i < now; ++i) {
    while (first_free < old && is_taken[first_free]) ++first_free;
    for (size_t j = first_free; j < old && !sources[i]; ++j) {
      if (is_taken[j] || !are_equal(i, j)) continue;
      sources[i] = j;
      is_taken[j] = true;
    }
  }
  for (size_t i = 0; now == old && i < now; ++i) {
    if (!sources[i] && !is_taken[i]) sources[i] = i;
  }
  return sources;
}

DetectionFacts DetectionFacts::of(const Schema& schema) {
  const std::string_view text = schema.description;
  DetectionFacts facts;
  if (!text.starts_with(kFactsStart)) return facts;
  const auto string_of = [](std::string_view value) { return json_string_in(value).value_or(""); };
  in_context("the set's description", [&] {
    for (JsonParts named(json_member_text(text, "box_classes")); const auto each = named.next();) {
      if (const auto label = parse_integer(each->key); label && *label >= 0)
        facts.classes.emplace(*label, string_of(each->value));
    }
    for (const std::string_view file : json_items(json_member_text(text, "coco"))) {
      facts.coco_files.push_back({string_of(json_member_text(file, "path")),
                                  string_of(json_member_text(file, "split")),
                                  json_member_text(file, "has_boxes") == "true",
                                  std::string(json_member_text(file, "members"))});
    }
    facts.yolo = json_member_text(text, "yolo");
  });
  return facts;
}

std::string DetectionFacts::description() const {
  if (classes.empty() && coco_files.empty() && yolo.empty()) return "";
  std::string text = std::string(kFactsStart) + '{';
  for (const auto& [label, name] : classes)
    append_json_string(begin_json_member(text, std::to_string(label)), name);
  text += '}';
  if (!coco_files.empty()) {
    begin_json_member(text, "coco") += '[';
    for (const CocoHead& file : coco_files) {
      begin_json_item(text) +=
          fmt::format(R"({{"path":{},"split":{},"has_boxes":{},"members":{}}})",
                      json_text(file.path), json_text(file.split), file.has_boxes, file.members);
    }
    text += ']';
  }
  if (!yolo.empty()) begin_json_member(text, "yolo") += yolo;
  return text + '}';
}

}  // namespace shardfs
