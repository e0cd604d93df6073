#include "query/boxes/object_record.h"

#include <algorithm>
#include <cmath>

#include "base/json_parts.h"
#include "base/text.h"

namespace shardfs {
namespace {

bool is_flag_set(std::string_view value) {
  return value == "true" || (value != "0" && json_number_in(value).value_or(0) != 0);
}

// Whether every layout's writer has the member from elsewhere, or it says nothing.
bool is_implied(std::string_view key, std::string_view value) {
  return key == "image_id" || key == "category_id" || key == "name" || key == "num_keypoints" ||
         value == "0" || value == "\"Unspecified\"";
}

std::vector<double> in_pixels(std::vector<double> fractions, ImageSize size) {
  for (size_t i = 0; i < fractions.size(); ++i)
    fractions[i] *= static_cast<double>(i % 2 == 0 ? size.width : size.height);
  return fractions;
}

}  // namespace

ObjectRecord::ObjectRecord(std::string_view record) : text(record) {
  for (JsonParts parts(record); const auto part = parts.next();) {
    const auto [key, value] = *part;
    if (key == "id") {
      id = value;
    } else if (key == "bbox") {
      bbox = value;
    } else if (key == "area") {
      area = value;
    } else if (key == "segmentation") {
      segmentation = value;
    } else if (key == "iscrowd") {
      is_crowd = is_flag_set(value);
    } else if (key == "keypoints") {
      keypoints = value;
    } else if (key == "bndbox") {
      bndbox = value;
    } else if (key == "difficult") {
      is_difficult = is_flag_set(value);
    } else if (key == "box") {
      yolo_box = value;
    } else if (key == "polygon") {
      yolo_polygon = value;
    } else if (key == "extra") {
      yolo_extra = value;
    } else {
      has_more = has_more || !is_implied(key, value);
    }
  }
  if (!bbox.empty() || !bndbox.empty() || !id.empty()) {
    // Those are then only members that a tool has added.
    has_more = has_more || is_of_yolo() || !yolo_extra.empty();
    yolo_box = yolo_polygon = yolo_extra = {};
  }
}

bool ObjectRecord::has_polygons() const {
  return !yolo_polygon.empty() ||
         (!has_mask() && segmentation.find_first_of("0123456789") != std::string_view::npos);
}

std::optional<Corners> ObjectRecord::corners(ImageSize size) const {
  if (!bndbox.empty()) return voc_corners_in(bndbox);
  if (const auto at = json_numbers_in(bbox); at.size() == 4)
    return Corners{at[0], at[1], at[0] + at[2], at[1] + at[3]};
  if (const auto at = in_pixels(json_numbers_in(yolo_box), size); at.size() == 4)
    return Corners{at[0] - at[2] / 2, at[1] - at[3] / 2, at[0] + at[2] / 2, at[1] + at[3] / 2};
  const auto outlines = polygons(size);
  return outlines.empty() ? std::nullopt : std::optional(bounds_of(outlines));
}

std::vector<std::vector<double>> ObjectRecord::polygons(ImageSize size) const {
  std::vector<std::vector<double>> all;
  if (!yolo_polygon.empty()) all.push_back(in_pixels(json_numbers_in(yolo_polygon), size));
  for (const std::string_view part : json_items(segmentation)) all.push_back(json_numbers_in(part));
  const auto is_whole = [](const auto& each) { return each.size() >= 6 && each.size() % 2 == 0; };
  if (!std::ranges::all_of(all, is_whole)) all.clear();
  return all;
}

std::vector<double> ObjectRecord::points(ImageSize size, size_t numbers_each) const {
  std::vector<double> written = json_numbers_in(keypoints);
  if (!is_of_yolo()) return written.size() % 3 == 0 ? written : std::vector<double>();
  std::vector<double> all;
  for (size_t at = 0; at + numbers_each <= written.size(); at += numbers_each) {
    const double x = written[at] * static_cast<double>(size.width);
    const double y = written[at + 1] * static_cast<double>(size.height);
    // Ultralytics takes a point outside the image for one that is not there.
    const double visibility = numbers_each == 3 ? written[at + 2] : (x < 0 || y < 0 ? 0 : 2);
    all.insert(all.end(), {x, y, visibility});
  }
  return all;
}

Corners bounds_of(const std::vector<std::vector<double>>& polygons) {
  Corners bounds = {HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (const std::vector<double>& polygon : polygons) {
    for (size_t i = 0; i < polygon.size(); ++i) {
      bounds[i % 2] = std::min(bounds[i % 2], polygon[i]);
      bounds[i % 2 + 2] = std::max(bounds[i % 2 + 2], polygon[i]);
    }
  }
  return bounds;
}

Corners from_voc_origin(Corners corners) {
  for (const size_t i : {0, 1}) corners[i] -= corners[i] >= 1 ? 1 : 0;
  return corners;
}

Corners to_voc_origin(Corners corners) {
  // Rounded fractions put many a start just before the edge.
  constexpr double kNearlyZero = -0.01;
  for (const size_t i : {0, 1}) {
    if (corners[i] > kNearlyZero) corners[i] = std::max(corners[i], 0.0) + 1;
  }
  return corners;
}

std::optional<Corners> voc_corners_in(std::string_view bndbox) {
  Corners corners{};
  for (size_t i = 0; i < corners.size(); ++i) {
    const auto number = json_number_in(json_member_text(bndbox, kVocCorners[i]));
    if (!number) return std::nullopt;
    corners[i] = *number;
  }
  return corners;
}

void append_pixels(std::string& out, double pixels) {
  constexpr double kSteps = 1e4;
  append_number(out, std::round(pixels * kSteps) / kSteps + 0.0);  // The sum is never -0.
}

void append_pixel_list(std::string& out, std::span<const double> pixels) {
  out += '[';
  for (const double each : pixels) append_pixels(begin_json_item(out), each);
  out += ']';
}

void append_coco_bbox(std::string& out, const Corners& corners) {
  append_pixel_list(
      out, Corners{corners[0], corners[1], corners[2] - corners[0], corners[3] - corners[1]});
}

}  // namespace shardfs
