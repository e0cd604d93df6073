// as/yolo: data.yaml, images/<split>/ and labels/<split>/, as Ultralytics reads them.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/detection/detection_view.h"

namespace shardfs {
namespace {

// Keys that are numbers are written so, as those of kpt_names are.
void append_yaml_value(std::string& out, const Json& value) {
  if (!value.is_structured()) return void(out += escaped_for_yaml(json_text(value)));
  out += value.is_object() ? '{' : '[';
  std::string_view comma;
  for (const auto& item : value.items()) {
    out += std::exchange(comma, ", ");
    if (value.is_object()) {
      out += is_digits(item.key()) ? item.key() : escaped_for_yaml(json_text(item.key()));
      out += ": ";
    }
    append_yaml_value(out, item.value());
  }
  out += value.is_object() ? '}' : ']';
}

// The folders that data.yaml names for each use.
struct YoloSplits {
  explicit YoloSplits(const std::vector<ViewSplit>& splits) {
    for (const ViewSplit& each : splits)
      of(use_of_split(each.name)).push_back("images/" + each.name);
    if (of(SplitUse::kTraining).empty()) std::swap(of(SplitUse::kTraining), of(SplitUse::kUnknown));
    validates_on_training = of(SplitUse::kValidation).empty() && !of(SplitUse::kTraining).empty();
    if (validates_on_training) of(SplitUse::kValidation) = of(SplitUse::kTraining);
  }

  std::vector<std::string>& of(SplitUse use) { return folders[static_cast<size_t>(use)]; }

  std::array<std::vector<std::string>, 4> folders;
  bool validates_on_training = false;
};

constexpr std::string_view kNoValidation =
    "The view has no validation split, so `val` names the training images, and its scores are too "
    "good.";

// It has no `path`, so Ultralytics starts from the file's own folder, wherever that is.
std::string data_yaml(const DetectionView& view) {
  YoloSplits splits(view.splits());
  std::string text = splits.validates_on_training ? fmt::format("# {}\n", kNoValidation) : "";
  const auto add = [&](std::string_view key, const Json& value) {
    append_yaml_value(text.append(key).append(": "), value);
    text += '\n';
  };
  const auto add_split = [&](std::string_view key, SplitUse use) {
    const std::vector<std::string>& folders = splits.of(use);
    add(key, folders.empty() ? Json() : folders.size() == 1 ? Json(folders[0]) : Json(folders));
  };
  add_split("train", SplitUse::kTraining);
  add_split("val", SplitUse::kValidation);
  if (!splits.of(SplitUse::kTest).empty()) add_split("test", SplitUse::kTest);

  const auto classes = view.classes();
  if (classes->point_count > 0)
    add("kpt_shape", Json::array({classes->point_count, classes->numbers_per_point}));
  for (const std::string_view key : kKeptYoloKeys) {
    const std::string_view kept = json_member_text(classes->facts.yolo, key);
    if (!kept.empty() && key != "kpt_shape") add(key, parse_json(kept));
  }
  text += "names:\n";
  uint32_t next = 0;
  for (const auto& [label, each] : classes->by_label) {
    // Ultralytics wants a name for every number.
    for (; next <= each.number; ++next)
      add(fmt::format("  {}", next), next == each.number ? each.name : std::to_string(next));
  }
  return text;
}

// Joins a polygon's parts by lines of no width, there and back, as Ultralytics' converter does.
std::vector<double> as_one_polygon(const std::vector<std::vector<double>>& parts) {
  std::vector<double> whole = parts[0];
  std::vector<double> way_back;
  for (size_t nth = 1; nth < parts.size(); ++nth) {
    const std::vector<double>& last = parts[nth - 1];
    whole.insert(whole.end(), last.begin(), last.begin() + 2);
    whole.insert(whole.end(), parts[nth].begin(), parts[nth].end());
    way_back.insert(way_back.end(), {last[1], last[0]});
  }
  if (parts.size() > 1) whole.insert(whole.end(), parts.back().begin(), parts.back().begin() + 2);
  whole.insert(whole.end(), way_back.rbegin(), way_back.rend());
  return whole;
}

// Writes one image's label file.
class YoloLabels {
 public:
  YoloLabels(AnnotatedImage& image, const BoxClasses& classes, Losses& losses)
      : image_(image), classes_(classes), losses_(losses) {
    const bool is_verbatim = std::ranges::all_of(image.objects(), is_as_it_came);
    // Ultralytics obeys EXIF.
    if (!is_verbatim) image.turn_upright();
    const bool has_outlines = is_verbatim || (classes.point_count == 0 && outline_every_object());
    for (size_t nth = 0; nth < image.objects().size(); ++nth) add_line(nth, has_outlines);
    if (is_refused_) {
      losses.add(
          "image",
          "that Ultralytics will skip, for a box with its centre outside it, one larger than "
          "it, or a line with a number too many.");
    }
  }

  std::string take() { return std::move(text_); }

 private:
  static bool is_as_it_came(const ImageObject& object) {
    return object.is_as_written && object.record.is_of_yolo();
  }

  // A polygon's line has no box but the polygon's bounds, and a file has lines of only one kind.
  bool outline_every_object() {
    constexpr double kOnePixel = 1.001;  // Tools differ on whether a box includes its last.
    for (const ImageObject& object : image_.objects()) {
      const auto parts = object.record.polygons(image_.size());
      outlines_.push_back(parts.empty() ? std::vector<double>() : as_one_polygon(parts));
      if (object.record.is_crowd) continue;
      const Corners bounds = bounds_of(parts);
      for (size_t i = 0; i < bounds.size(); ++i) {
        if (std::abs(bounds[i] - object.corners[i]) > kOnePixel) return false;
      }
    }
    return true;
  }

  void add_line(size_t nth, bool has_outline) {
    const ImageObject& object = image_.objects()[nth];
    const ObjectRecord& record = object.record;
    if (record.is_crowd)
      return losses_.add("crowd", "left out, as YOLO would learn it as one object.");
    text_ += std::to_string(classes_.at(object.label).number);
    const bool is_verbatim = is_as_it_came(object) && (has_outline || record.yolo_polygon.empty());
    if (is_verbatim) {
      add_written(record.yolo_box);
      add_written(record.yolo_polygon);
    } else if (has_outline) {
      for (size_t i = 0; i < outlines_[nth].size(); ++i) add_fraction(outlines_[nth][i], i % 2);
    } else {
      const auto [x1, y1, x2, y2] = object.corners;
      const Corners box = {(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1};
      for (size_t i = 0; i < box.size(); ++i) add_fraction(box[i], i % 2);
    }
    if (record.yolo_polygon.empty() || !has_outline) add_points(record);
    add_written(record.yolo_extra);
    text_ += '\n';
    count_losses(object, has_outline);
  }

  void add_points(const ObjectRecord& record) {
    const size_t each = classes_.numbers_per_point;
    if (record.is_of_yolo() && !record.keypoints.empty()) return add_written(record.keypoints);
    std::vector<double> points = record.points(image_.size(), each);
    if (points.size() != classes_.point_count * 3) {
      if (!points.empty())
        losses_.add("object",
                    "with keypoints that are not as many as all others': here without them.");
      points.assign(classes_.point_count * 3, 0);
    }
    for (size_t at = 0; at < points.size(); at += 3) {
      // Without a visibility, a point that is not there lies just outside the image.
      if (each == 2 && points[at + 2] == 0) {
        text_ += " -0.001 -0.001";
        continue;
      }
      add_fraction(points[at], 0);
      add_fraction(points[at + 1], 1);
      if (each == 3) append_number(text_ += ' ', points[at + 2]);
    }
  }

  void add_written(std::string_view list) {
    for (const double number : json_numbers_in(list)) append_number(text_ += ' ', number);
  }

  double side(size_t axis) {
    return static_cast<double>(axis == 0 ? image_.size().width : image_.size().height);
  }

  void add_fraction(double pixels, size_t axis) {
    constexpr double kFractionSteps = 1e8;
    append_number(text_ += ' ',
                  std::round(pixels / side(axis) * kFractionSteps) / kFractionSteps + 0.0);
  }

  void count_losses(const ImageObject& object, bool has_outline) {
    const ObjectRecord& record = object.record;
    if (record.has_polygons() && !has_outline) {
      losses_.add("polygon",
                  "here as a box: it has keypoints, or not every object of its image has a polygon "
                  "with the bounds of its box.");
    }
    if (record.has_mask()) losses_.add("mask", "here as a box.");
    if (record.is_difficult) losses_.add("difficult object", "here like any other.");
    if (!record.is_of_yolo()) losses_.add_details(record);
    is_refused_ |= !record.yolo_extra.empty();
    for (size_t axis = 0; axis < 2; ++axis) {
      const double centre = (object.corners[axis] + object.corners[axis + 2]) / 2 / side(axis);
      const double length = (object.corners[axis + 2] - object.corners[axis]) / side(axis);
      is_refused_ |= centre < -0.01 || centre > 1.01 || length < 0 || length > 1.01;
    }
  }

  AnnotatedImage& image_;
  const BoxClasses& classes_;
  Losses& losses_;
  std::vector<std::vector<double>> outlines_;
  std::string text_;
  bool is_refused_ = false;
};

void fill_yolo(const Scope& scope, const std::string& /*place*/, ToolFolder& top) {
  const DetectionView view(scope);
  const auto add_splits = [&](std::string name, SampleFile kind) {
    top.add_folder(std::move(name), [view, kind = std::move(kind)](ToolFolder& folder) {
      for (const ViewSplit& each : view.splits()) {
        folder.add_folder(each.name, [view, kind, part = each.scope](ToolFolder& own) {
          own.add_samples({part, view.names_among(part), {kind}});
        });
      }
    });
  };
  const auto labels = [view](Cursor& cursor, Member member) {
    AnnotatedImage image(cursor, member.sample, view.columns());
    Losses uncounted;
    return YoloLabels(image, *view.classes(), uncounted).take();
  };
  top.add_file("data.yaml", [view] { return text_file(data_yaml(view)); });
  add_splits("images", {.column = view.image_column()});
  add_splits("labels", {.text = labels, .ending = ".txt"});
}

void count_yolo_losses(AnnotatedImage& image, const BoxClasses& classes, std::string_view extension,
                       Losses& losses) {
  constexpr auto kTaken =
      std::to_array<std::string_view>({".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg",
                                       ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"});
  constexpr int64_t kShortestSide = 10;
  YoloLabels(image, classes, losses).take();
  losses.add_coco_extras(image.parts());
  if (std::ranges::count(kTaken, lower_case(extension)) == 0)
    losses.add("image", "that Ultralytics will skip, for its extension.");
  if (!image.objects().empty() && std::min(image.size().width, image.size().height) < kShortestSide)
    losses.add("image", "that Ultralytics will skip, for a side below 10 pixels.");
}

std::vector<std::string> yolo_left_out(const Scope& scope) {
  const DetectionView view(scope);
  std::vector<std::string> notes = view.count_losses("yolo", count_yolo_losses);
  YoloSplits splits(view.splits());
  if (splits.validates_on_training) notes.emplace_back(kNoValidation);
  if (const auto& unknown = splits.of(SplitUse::kUnknown); !unknown.empty())
    notes.push_back(fmt::format("data.yaml has no use for {}.", some_of(unknown)));
  const auto classes = view.classes();
  if (const auto& [label, last] = *classes->by_label.rbegin(); label != last.number)
    notes.emplace_back("The classes count from 0 in the order of box_labels, without its gaps.");
  return notes;
}

}  // namespace

const ToolLayout kYoloLayout = {
    "yolo",
    "The images and their boxes, polygons or poses, for Ultralytics: yolo train data=data.yaml.\n"
    "Each class has the same number in every view of the set.",
    detection_lacks, fill_yolo, yolo_left_out};

}  // namespace shardfs
