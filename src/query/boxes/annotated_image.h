#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "query/boxes/object_record.h"
#include "query/boxes/picture_map.h"

namespace shardfs {

struct ImageObject {
  Corners corners = {};  // In pixels from 0, whichever layout it came from.
  int64_t label = 0;
  std::string name = {};  // Empty if the sample does not say. A pending edit may have outdated it.
  ObjectRecord record = {};
  bool is_as_written = false;  // The record has these corners.
};

// A detection sample, whichever layout it came from, and however it was edited since. The columns
// `boxes` and `box_labels` say which objects there are, and `annotations` adds what it knows of
// each.
class AnnotatedImage {
 public:
  // It keeps the references, and reads no column that `columns` lacks. Throws, naming the sample,
  // if a value is damaged or if the boxes and the labels differ in number.
  AnnotatedImage(Cursor& cursor, uint32_t sample, const BoxColumns& columns);
  AnnotatedImage(const AnnotatedImage&) = delete;
  AnnotatedImage& operator=(const AnnotatedImage&) = delete;

  const std::vector<ImageObject>& objects() const { return objects_; }
  // Those of annotations().
  const AnnotationParts& parts() const { return parts_; }
  // That of the picture which the objects are on. Throws if neither a column nor the image tells.
  ImageSize size();

  // If the objects were drawn on pixels that EXIF turns, this moves them to the upright picture.
  // It may read the image's header.
  void turn_upright();
  // Moves them from the picture with this header to an upright copy of this size.
  void fit(const ImageHeader& picture, ImageSize upright);

  // The values of `boxes` and `annotations` for the objects as they are now.
  std::string stored_boxes() const;
  const std::string& annotations() const { return text_; }
  // An object's corners as `boxes` holds them.
  Corners stored_corners(const ImageObject& object) const;

 private:
  std::string_view value_of(std::optional<size_t> column) const;
  const std::optional<ImageHeader>& header();
  void read_objects();
  void follow_scaled_boxes();
  void attach_records();
  void move(const PictureMap& map);
  void replace_text(std::string text);

  Cursor& cursor_;
  uint32_t sample_;
  const BoxColumns& columns_;
  std::optional<ImageSize> size_;
  std::optional<std::optional<ImageHeader>> header_;
  bool is_upright_ = false;
  std::string text_;
  std::optional<std::vector<std::string>> names_;  // Empty if the text is of another make.
  AnnotationParts parts_;
  std::vector<ImageObject> objects_;
};

}  // namespace shardfs
