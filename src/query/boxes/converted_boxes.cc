#include "query/boxes/converted_boxes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/typed/column_source.h"
#include "dataset/wrappers/with_columns.h"
#include "query/boxes/annotated_image.h"

namespace shardfs {
namespace {

// In the order in which they are preferred.
constexpr auto kBoxKeys = std::to_array<std::string_view>({"bbox", "bboxes", "boxes", "box"});
constexpr auto kClassKeys =
    std::to_array<std::string_view>({"category", "category_id", "categories", "box_labels", "label",
                                     "labels", "class_id", "class", "classes"});

// The names are torchvision's, but for the last, which is TensorFlow's order.
struct BoxConvention {
  explicit BoxConvention(std::string_view text)
      : order(text.substr(0, text.find(':'))), is_in_fractions(text != order) {
    const bool is_known =
        order == "xywh" || order == "xyxy" || order == "cxcywh" || order == "yxyx";
    if (!is_known || (is_in_fractions && text.substr(order.size()) != ":fractions"))
      refuse("write xywh, xyxy, cxcywh or yxyx, with :fractions after it if they are not pixels");
  }

  // Refuses numbers that show that the set has another convention.
  Corners corners(const std::vector<double>& at, AnnotatedImage& image) const {
    if (at.size() != 4) refuse("a box is not four numbers");
    const double most = std::ranges::max(at);
    const auto has_fraction = [](double number) { return number != std::floor(number); };
    Corners corners = {at[0], at[1], at[2], at[3]};
    if (order == "yxyx") corners = {at[1], at[0], at[3], at[2]};
    if (order == "xywh") corners = {at[0], at[1], at[0] + at[2], at[1] + at[3]};
    if (order == "cxcywh")
      corners = {at[0] - at[2] / 2, at[1] - at[3] / 2, at[0] + at[2] / 2, at[1] + at[3] / 2};
    std::string_view fault;
    if (corners[2] < corners[0] || corners[3] < corners[1]) fault = "it would end before it starts";
    if (is_in_fractions && most > 2) fault = "those are pixels";
    if (!is_in_fractions && most <= 1 && std::ranges::any_of(at, has_fraction))
      fault = "those are fractions";
    if (!fault.empty()) {
      refuse("the box [{}, {}, {}, {}] is not {}{}: {}", at[0], at[1], at[2], at[3], order,
             is_in_fractions ? ":fractions" : "", fault);
    }
    return is_in_fractions ? PictureMap{{1, 1}, image.size()}.moved(corners) : corners;
  }

  std::string order;
  bool is_in_fractions;
};

// An object's members, as JSON texts.
using ForeignObject = std::vector<std::pair<std::string, std::string>>;

template <size_t kCount>
ForeignObject::const_iterator find_member(const ForeignObject& object,
                                          const std::array<std::string_view, kCount>& keys) {
  for (const std::string_view key : keys) {
    const auto found = std::ranges::find(object, key, &ForeignObject::value_type::first);
    if (found != object.end()) return found;
  }
  return object.end();
}

// What the names of the columns of lists start with. Empty if the column is none of boxes.
std::optional<std::string> prefix_of_boxes(const Column& column) {
  if (!column.is_array() && column.type != Type::kString) return std::nullopt;
  for (const std::string_view key : kBoxKeys) {
    if (column.name == key || column.name.ends_with(fmt::format("_{}", key)))
      return column.name.substr(0, column.name.size() - key.size());
  }
  return std::nullopt;
}

// Reads the objects of a sample, in any of their forms. Thread-safe.
class ForeignObjects {
 public:
  explicit ForeignObjects(const Dataset& set)
      : set_(set), columns_(foreign_box_columns(set.schema())) {
    if (columns_.empty())
      refuse(
          "the set has no column such as objects_bbox, bbox or objects; @rename gives one that "
          "name");
    prefix_ = prefix_of_boxes(set.schema().columns[columns_[0]]);
  }

  const std::vector<size_t>& columns() const { return columns_; }

  // A table's gap may be stored as empty text, or as JSON's null.
  bool has(Cursor& cursor, uint32_t sample) const {
    if (!cursor.has(sample, columns_[0])) return false;
    if (set_.schema().columns[columns_[0]].is_array()) return true;
    const std::string_view text =
        trim(std::get<std::string_view>(cursor.value(sample, columns_[0])));
    return !text.empty() && text != "null";
  }

  std::vector<ForeignObject> read(Cursor& cursor, uint32_t sample) const {
    std::vector<ForeignObject> objects;
    if (!prefix_) return in_json(std::get<std::string_view>(cursor.value(sample, columns_[0])));
    for (const size_t position : columns_) {
      if (!cursor.has(sample, position)) continue;
      Column column = set_.schema().columns[position];
      const auto value = std::get<std::string_view>(cursor.value(sample, position));
      // A TFRecord has all the boxes' numbers in one list.
      if (position == columns_[0] && column.is_array()) column.shape = {-1, 4};
      std::string list(column.is_array() ? "" : value);
      if (column.is_array()) append_json_array(list, column, value, append_json_value);
      add_list(column.name.substr(prefix_->size()), list, position == columns_[0], objects);
    }
    return objects;
  }

  // Classes that are only named are numbered in the order of all the set's names.
  int64_t label_of(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    if (labels_.empty()) labels_ = number_names();
    const auto found = labels_.find(name);
    if (found == labels_.end()) damaged("{}: rows have changed", set_.path());
    return found->second;
  }

 private:
  static void add_list(std::string key, std::string_view list, bool is_of_boxes,
                       std::vector<ForeignObject>& objects) {
    const std::vector<std::string_view> items = json_items(trim(list));
    if (is_of_boxes && !trim(list).starts_with('[')) refuse("{} is not a list of boxes", key);
    if (is_of_boxes) objects.resize(items.size());
    if (items.size() != objects.size()) {
      if (items.empty()) return;
      refuse("{} has {}, but its boxes are {}", key, count_of(items.size(), "item"),
             objects.size());
    }
    for (size_t i = 0; i < items.size(); ++i) objects[i].emplace_back(key, items[i]);
  }

  // A list of objects, or an object of lists.
  static std::vector<ForeignObject> in_json(std::string_view text) {
    const auto members_of = [](std::string_view object) {
      ForeignObject members;
      for (JsonParts parts(object); const auto part = parts.next();)
        members.emplace_back(part->key, part->value);
      return members;
    };
    std::vector<ForeignObject> objects;
    if (trim(text).starts_with('[')) {
      for (const std::string_view item : json_items(trim(text)))
        objects.push_back(members_of(item));
      return objects;
    }
    const ForeignObject lists = members_of(text);
    const auto boxes = find_member(lists, kBoxKeys);
    if (boxes == lists.end()) refuse("its objects have no list `bbox`");
    add_list(boxes->first, boxes->second, true, objects);
    for (auto list = lists.begin(); list != lists.end(); ++list) {
      if (list != boxes) add_list(list->first, list->second, false, objects);
    }
    return objects;
  }

  std::map<std::string, int64_t> number_names() const {
    std::map<std::string, int64_t> labels;
    const auto cursor = set_.cursor();
    for (uint32_t sample = 0; sample < set_.size(); ++sample) {
      check_interrupt();
      try {
        if (!has(*cursor, sample)) continue;
        for (const ForeignObject& object : read(*cursor, sample)) {
          const auto own = find_member(object, kClassKeys);
          if (auto name = own != object.end() ? json_string_in(own->second) : std::nullopt)
            labels.emplace(std::move(*name), 0);
        }
      } catch (const DataError&) {
        // That sample fails when it is read.
      }
    }
    int64_t next = 0;
    for (auto& [name, label] : labels) label = next++;
    return labels;
  }

  const Dataset& set_;
  std::vector<size_t> columns_;
  std::optional<std::string> prefix_;  // Empty if one column holds all, as JSON.
  mutable std::mutex mutex_;
  mutable std::map<std::string, int64_t> labels_;
};

struct BoxConversion {
  BoxConversion(const Dataset& set, std::string_view typed)
      : convention(typed), objects(set), picture(set.schema()) {
    picture.boxes = picture.labels = picture.annotations = std::nullopt;
  }

  BoxConvention convention;
  ForeignObjects objects;
  BoxColumns picture;  // Those that tell its size.
  DetectionFacts facts;
  size_t first_made = 0;
};

const std::array<Column, 4>& made_box_columns() {
  static const std::array<Column, 4> columns = {{{"boxes", Type::kFloat32, {-1, 4}},
                                                 {"box_labels", Type::kInt32, {-1}},
                                                 {"box_count", Type::kInt32},
                                                 {"annotations", Type::kString}}};
  return columns;
}

class ConvertedBoxes final : public OwnValues {
 public:
  ConvertedBoxes(std::shared_ptr<const BoxConversion> conversion, Cursor& base)
      : conversion_(std::move(conversion)), base_(base) {}

  bool has(uint32_t sample, size_t /*column*/) override {
    return conversion_->objects.has(base_, sample);
  }

  ValueView value(uint32_t sample, size_t column) override {
    if (sample != sample_) {
      sample_.reset();
      in_context(fmt::format("@boxes: sample {:08}", base_.set().name_of(sample)),
                 [&] { convert(sample); });
      sample_ = sample;
    }
    return view_of(values_[column - conversion_->first_made]);
  }

 private:
  void convert(uint32_t sample) {
    const std::vector<ForeignObject> objects = conversion_->objects.read(base_, sample);
    AnnotatedImage image(base_, sample, conversion_->picture);
    std::string boxes;
    std::string labels;
    std::string names = "[";
    std::string records = "[";
    for (const ForeignObject& object : objects) {
      const auto box = find_member(object, kBoxKeys);
      const auto own_class = find_member(object, kClassKeys);
      if (box == object.end() || own_class == object.end())
        refuse("an object lacks `bbox`, or a class such as `category` or `label`");
      const Corners corners = conversion_->convention.corners(json_numbers_in(box->second), image);
      for (const double corner : corners)
        append_element(boxes, Type::kFloat32, convert_number(corner, Type::kFloat32));
      const auto [label, name] = class_of(own_class->second);
      append_element(labels, Type::kInt32, label);
      append_json_string(begin_json_item(names), name);
      append_coco_bbox(begin_json_item(records) += "{\"bbox\":", corners);
      for (auto member = object.begin(); member != object.end(); ++member) {
        if (member != box && member != own_class && member->second != "null")
          begin_json_member(records, key_for(member->first)) += member->second;
      }
      records += '}';
    }
    if (objects.empty()) append_no_box(boxes, labels);
    values_ = {std::move(boxes), std::move(labels), std::ssize(objects),
               fmt::format(R"({{"names":{}],"objects":{}]}})", names, records)};
  }

  std::pair<int64_t, std::string> class_of(std::string_view value) const {
    if (auto name = json_string_in(value)) return {conversion_->objects.label_of(*name), *name};
    const double number = json_number_in(value).value_or(-1);
    if (number < 0 || number > INT32_MAX || number != std::floor(number))
      refuse("{} is neither a class's number nor its name", quote(value));
    const auto label = static_cast<int64_t>(number);
    const auto named = conversion_->facts.classes.find(label);
    return {label,
            named != conversion_->facts.classes.end() ? named->second : std::to_string(label)};
  }

  // Beside boxes in fractions, nothing tells the unit of other shapes.
  std::string key_for(const std::string& key) const {
    if (key == "is_crowd") return "iscrowd";
    if (key == "is_difficult") return "difficult";
    const bool is_shape = key == "area" || key == "segmentation" || key == "keypoints";
    return is_shape && conversion_->convention.is_in_fractions ? "source_" + key : key;
  }

  std::shared_ptr<const BoxConversion> conversion_;
  Cursor& base_;
  std::optional<uint32_t> sample_;
  std::array<Value, 4> values_;
};

// What Hugging Face's List or Sequence holds. Any other feature is returned as it is.
std::string_view item_feature(std::string_view feature) {
  const std::string_view inner = json_member_text(feature, "feature");
  const std::vector<std::string_view> items = json_items(feature);
  return !inner.empty() ? inner : items.size() == 1 ? items[0] : feature;
}

// The names of the ClassLabel that the objects' classes are.
std::map<int64_t, std::string> listed_box_classes(const Dataset& set,
                                                  const std::vector<size_t>& columns) {
  std::map<int64_t, std::string> names;
  for (const size_t column : columns) {
    const auto& sources = set.provenance().features.columns;
    const auto source = sources.find(set.schema().columns[column].name);
    if (source == sources.end() || !source->second->feature) continue;
    std::string_view feature = item_feature(*source->second->feature);
    for (const std::string_view key : kClassKeys) {
      if (const auto member = json_member_text(feature, key); !member.empty()) {
        feature = item_feature(member);
        break;
      }
    }
    for (const std::string_view name : json_items(json_member_text(feature, "names")))
      names.emplace(names.size(), json_string_in(name).value_or(std::string(name)));
    if (!names.empty()) break;
  }
  return names;
}

WithColumns::Columns converted_columns(const Dataset& base, std::string_view convention) {
  const auto conversion = std::make_shared<BoxConversion>(base, convention);
  std::vector<size_t> kept;
  for (size_t column = 0; column < base.schema().columns.size(); ++column) {
    if (std::ranges::count(conversion->objects.columns(), column) == 0) kept.push_back(column);
  }
  WithColumns::Columns columns{
      with_columns(base.schema(), kept), {}, {}, fmt::format("boxes {}", convention)};
  conversion->first_made = kept.size();
  for (const Column& made : made_box_columns()) {
    if (columns.schema.find(made.name))
      refuse("the set has a column {0} already; rename that first, as in @rename={0}:old_{0}",
             made.name);
    columns.made.push_back(columns.schema.columns.size());
    columns.schema.columns.push_back(made);
  }
  conversion->facts.classes = listed_box_classes(base, conversion->objects.columns());
  if (!conversion->facts.classes.empty())
    columns.schema.description = conversion->facts.description();
  columns.open = [conversion](const WithColumns&, Cursor& cursor) {
    return std::make_unique<ConvertedBoxes>(conversion, cursor);
  };
  return columns;
}

}  // namespace

std::vector<size_t> foreign_box_columns(const Schema& schema) {
  const std::vector<Column>& all = schema.columns;
  const auto is_list = [](const Column& each) {
    return each.is_array() || each.type == Type::kString;
  };
  for (size_t first = 0; first < all.size(); ++first) {
    const auto prefix = prefix_of_boxes(all[first]);
    if (!prefix) continue;
    std::vector<size_t> columns = {first};
    for (size_t other = 0; other < all.size(); ++other) {
      const std::string& name = all[other].name;
      const bool belongs =
          prefix->empty() ? std::ranges::count(kClassKeys, name) > 0 : name.starts_with(*prefix);
      if (other != first && belongs && is_list(all[other])) columns.push_back(other);
    }
    return columns;
  }
  const auto json = find_string_column(schema, "objects");
  return json ? std::vector{*json} : std::vector<size_t>();
}

std::shared_ptr<const Wrapper> with_converted_boxes(const DatasetPtr& set,
                                                    std::string_view convention) {
  const BoxColumns own(set->schema());
  if (own.boxes && own.labels && own.annotations)
    refuse("the set's boxes are x1, y1, x2, y2 in pixels already, and need no such step");
  return std::make_shared<WithColumns>(set,
                                       [convention = std::string(convention)](const Dataset& base) {
                                         return converted_columns(base, convention);
                                       });
}

}  // namespace shardfs
