#include "ingest/edits/changed_rows.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "ingest/classes/class_census.h"
#include "ingest/folders/listing.h"
#include "media/image_header.h"

namespace shardfs {
namespace {

constexpr size_t kCorners = 4;

// A sample's objects. The one box with the label -1 that stands for none is not among them.
struct SampleBoxes {
  std::vector<std::string> corners;  // As they are stored.
  std::vector<int64_t> labels;
};

// For each box, what `objects` said of it. A box that was only moved keeps its place in the list.
Json objects_for(const SampleBoxes& now, const SampleBoxes& old, const Json& objects) {
  const auto are_equal = [&](size_t i, size_t j) { return now.corners[i] == old.corners[j]; };
  Json kept = Json::array();
  for (const auto found : match_boxes(now.corners.size(), old.corners.size(), are_equal)) {
    const size_t source = found.value_or(objects.size());
    kept.push_back(source < objects.size() ? objects[source] : Json::object());
  }
  return kept;
}

class BoxCompleter {
 public:
  BoxCompleter(ChangedRows& rows, size_t boxes, size_t labels)
      : rows_(rows),
        boxes_(boxes),
        labels_(labels),
        count_(integer_column("box_count")),
        width_(integer_column("width")),
        height_(integer_column("height")),
        annotations_(column_of_type("annotations", Type::kString)),
        data_(column_of_type("data", Type::kBytes)) {}

  void complete(uint32_t sample) {
    require_same_size(sample);
    const auto is_changed = [&](std::optional<size_t> column) {
      return column && rows_.changed(sample, *column);
    };
    if (std::ranges::none_of(
            std::vector<std::optional<size_t>>{boxes_, labels_, count_, annotations_},
            is_changed)) {
      return;
    }
    const SampleBoxes now = boxes_in(rows_.after(sample, boxes_), rows_.after(sample, labels_));
    if (now.corners.size() != now.labels.size()) {
      refuse("boxes would have {} and box_labels {}; set both together",
             count_of(now.corners.size(), "row"), count_of(now.labels.size(), "label"));
    }
    if (count_) follow_count(sample, *count_, std::ssize(now.labels));
    if (annotations_) follow_annotations(sample, *annotations_, now);
  }

 private:
  std::optional<size_t> column_of_type(std::string_view name, Type type) const {
    const auto column = rows_.find_column(name);
    if (!column || rows_.described(*column).is_array()) return std::nullopt;
    return rows_.described(*column).type == type ? column : std::nullopt;
  }

  std::optional<size_t> integer_column(std::string_view name) const {
    const auto narrow = column_of_type(name, Type::kInt32);
    return narrow ? narrow : column_of_type(name, Type::kInt64);
  }

  SampleBoxes boxes_in(const std::optional<Value>& boxes,
                       const std::optional<Value>& labels) const {
    SampleBoxes found;
    if (labels)
      found.labels = box_labels_in(rows_.described(labels_).type, std::get<std::string>(*labels));
    const std::string_view all = boxes ? std::get<std::string>(*boxes) : std::string_view();
    const size_t size = kCorners * element_size(rows_.described(boxes_).type);
    for (size_t at = 0; at < all.size(); at += size)
      found.corners.emplace_back(all.substr(at, size));
    const bool says_none =
        labels && found.labels.empty() && !std::get<std::string>(*labels).empty();
    return says_none && found.corners.size() == 1 ? SampleBoxes{} : found;
  }

  // Boxes are in pixels, so they do not fit a picture of another size.
  void require_same_size(uint32_t sample) {
    if (!data_ || !width_ || !height_) return;
    const auto image = rows_.changed(sample, *data_);
    if (!image) return;
    const auto header = read_image_header(
        [&](size_t bytes) { return std::get<std::string>(*image).substr(0, bytes); });
    const auto side = [&](size_t column) {
      return std::get<int64_t>(rows_.after(sample, column).value_or(int64_t{0}));
    };
    const ImageSize stated{side(*width_), side(*height_)};
    if (!header || header->size == stated || header->upright() == stated) return;
    refuse(
        "the new image is {} by {}, and its boxes are for {} by {}; set width, height and boxes "
        "too",
        header->upright().width, header->upright().height, stated.width, stated.height);
  }

  void follow_count(uint32_t sample, size_t column, int64_t count) {
    const auto given = rows_.changed(sample, column);
    if (given && *given != Value(count)) {
      refuse("box_count would be {}, but box_labels has {}; set the boxes, and the count follows",
             std::get<int64_t>(*given), count);
    }
    rows_.give(sample, "box_count", count);
  }

  void follow_annotations(uint32_t sample, size_t column, const SampleBoxes& now) {
    const Value old = rows_.before(sample, column).value_or(std::string());
    const auto old_names = box_names_in(std::get<std::string>(old));
    if (!old_names || refusal_of([&] { parse_json(std::get<std::string>(old)); })) return;
    const Value text = rows_.after(sample, column).value_or(old);
    const auto names = box_names_in(std::get<std::string>(text));
    if (!names || refusal_of([&] { parse_json(std::get<std::string>(text)); }))
      refuse("annotations must stay JSON, with the list `names`");
    if (names != old_names) return take_names(*names, now.labels);

    const SampleBoxes was = boxes_in(rows_.before(sample, boxes_), rows_.before(sample, labels_));
    if (was.labels == now.labels && was.corners == now.corners) return;
    Json annotations = parse_json(std::get<std::string>(text));
    if (was.labels != now.labels) {
      annotations["names"] = Json::array();
      for (const int64_t label : now.labels) annotations["names"].push_back(name_of(label));
    }
    const Json objects = parse_json(std::get<std::string>(old)).value("objects", Json());
    if (objects.is_array() && annotations.value("objects", Json()) == objects)
      annotations["objects"] = objects_for(now, was, objects);
    rows_.give(sample, "annotations", json_text(annotations));
  }

  // Names that the user has set must agree with the other samples'.
  void take_names(const std::vector<std::string>& names, const std::vector<int64_t>& labels) {
    if (names.size() != labels.size()) {
      refuse("annotations would have {} and box_labels {}; set the boxes, and the names follow",
             count_of(names.size(), "name"), count_of(labels.size(), "label"));
    }
    survey();
    for (size_t i = 0; i < names.size(); ++i) {
      if (is_unnamed_class(names[i], labels[i])) continue;
      if (const std::string clash = pairs_.clash(names[i], labels[i]); !clash.empty())
        refuse("among boxes, {}; set box_labels, and the names follow", clash);
      pairs_.add(names[i], labels[i]);
      names_.try_emplace(labels[i], names[i]);
    }
  }

  // A label that nothing names is its own class's name, as in a numbered folder.
  std::string name_of(int64_t label) {
    survey();
    for (const auto* known : {&names_, &old_names_}) {
      if (const auto found = known->find(label); found != known->end()) return found->second;
    }
    const ClassList list = settings_for(rows_.set(), {}).class_list.value_or(ClassList());
    for (const auto& [name, listed] : list) {
      if (listed == label) return names_[label] = name;
    }
    const DetectionFacts facts = DetectionFacts::of(rows_.set().schema());
    const auto unused = facts.classes.find(label);
    if (unused != facts.classes.end() && pairs_.clash(unused->second, label).empty())
      return names_[label] = unused->second;
    return names_[label] = std::to_string(label);
  }

  // Finds what the set will call its labels, less the names that the user is setting.
  void survey() {
    if (std::exchange(has_surveyed_, true)) return;
    const auto stays = [&](uint32_t sample) {
      return rows_.keeps_sample(sample) && !rows_.changed(sample, annotations_.value_or(0));
    };
    for (uint32_t first = 0, end = 0; first < rows_.set().size(); first = end) {
      const bool is_staying = stays(first);
      for (++end; end < rows_.set().size() && stays(end) == is_staying;) ++end;
      const auto learn = [&] {
        for (const auto& [name, label] : box_classes_of(rows_.set(), first, end)) {
          if (is_unnamed_class(name, label)) continue;
          (is_staying ? names_ : old_names_).try_emplace(label, name);
          if (is_staying) pairs_.add(name, label);
        }
      };
      // A sample may be dropped because it is damaged.
      if (is_staying) {
        learn();
      } else {
        refusal_of(learn);
      }
    }
  }

  ChangedRows& rows_;
  const size_t boxes_;
  const size_t labels_;
  const std::optional<size_t> count_;
  const std::optional<size_t> width_;
  const std::optional<size_t> height_;
  const std::optional<size_t> annotations_;
  const std::optional<size_t> data_;
  bool has_surveyed_ = false;
  std::map<int64_t, std::string> names_;      // As the changes leave them.
  std::map<int64_t, std::string> old_names_;  // Of the samples that go, or get new annotations.
  ClassPairs pairs_;
};

}  // namespace

void complete_boxes(ChangedRows& rows) {
  const auto boxes = rows.find_column("boxes");
  const auto labels = rows.find_column("box_labels");
  if (!boxes || !labels || rows.described(*boxes).shape != std::vector<int64_t>{-1, kCorners} ||
      !rows.described(*labels).is_array() || !rows.described(*labels).is_integer()) {
    return;
  }
  BoxCompleter completer(rows, *boxes, *labels);
  rows.for_each([&](uint32_t sample) { completer.complete(sample); });
}

}  // namespace shardfs
