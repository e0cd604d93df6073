#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/boxes/box_columns.h"
#include "media/image_header.h"

namespace shardfs {

// An entry of `objects` in a sample's annotations: a COCO annotation, a VOC <object> or a YOLO
// line. It points into that text. Whatever it gives is in the pixels of an image of the given size.
struct ObjectRecord {
  ObjectRecord() = default;
  explicit ObjectRecord(std::string_view record);

  bool is_of_yolo() const { return !yolo_box.empty() || !yolo_polygon.empty(); }
  bool has_mask() const { return segmentation.starts_with('{'); }
  bool has_polygons() const;

  // The box that it was written with, as `boxes` would hold that.
  std::optional<Corners> corners(ImageSize size) const;
  // Each is x, y, x, y and so on. Empty if any has no three whole points.
  std::vector<std::vector<double>> polygons(ImageSize size) const;
  // Each point is x, y and its visibility. YOLO's lines may have `numbers_each` 2, and so lack
  // that.
  std::vector<double> points(ImageSize size, size_t numbers_each) const;

  std::string_view text;
  std::string_view id;
  std::string_view bbox;
  std::string_view area;
  std::string_view segmentation;
  std::string_view keypoints;
  std::string_view bndbox;
  std::string_view yolo_box;
  std::string_view yolo_polygon;
  std::string_view yolo_extra;
  bool is_crowd = false;
  bool is_difficult = false;
  bool has_more = false;  // It says something that only its own layout has a place for.
};

Corners bounds_of(const std::vector<std::vector<double>>& polygons);

// VOC counts pixels from 1, and a box includes its last. A start below 1 was not counted so, and
// stays as it is.
Corners from_voc_origin(Corners corners);
Corners to_voc_origin(Corners corners);
// Empty unless the <bndbox> has its four numbers.
std::optional<Corners> voc_corners_in(std::string_view bndbox);
constexpr auto kVocCorners = std::to_array<const char*>({"xmin", "ymin", "xmax", "ymax"});

// To a ten-thousandth of a pixel, which hides the noise of float32 and of fractions.
void append_pixels(std::string& out, double pixels);
void append_pixel_list(std::string& out, std::span<const double> pixels);
// [x, y, width, height].
void append_coco_bbox(std::string& out, const Corners& corners);

}  // namespace shardfs
