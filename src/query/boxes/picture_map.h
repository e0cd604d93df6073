#pragma once

#include <string>
#include <string_view>

#include "dataset/boxes/box_columns.h"
#include "media/image_header.h"

namespace shardfs {

// Takes places on one picture to the same places on a turned or resized copy.
struct PictureMap {
  void move(double& x, double& y) const;
  Corners moved(Corners corners) const;
  // A value of `annotations` with all its boxes, polygons, masks, keypoints, areas and sizes moved.
  // YOLO's fractions stay.
  std::string moved_annotations(std::string_view text) const;

  ImageSize from;
  ImageSize to;
  Turn turn = {};
};

}  // namespace shardfs
