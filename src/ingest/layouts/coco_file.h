#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ingest/layouts/detection/detection.h"

namespace shardfs {

// Where a JSON object lies in its file.
struct JsonSpan {
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct CocoAnnotation {
  JsonSpan span;
  std::optional<Corners> corners;  // Of its bbox, or else of its polygons.
  std::optional<int32_t> category;
  bool has_mask = false;
};

struct CocoImage {
  std::string id;
  std::optional<JsonSpan> span;  // Empty if only annotations mention the id.
  std::string file_name;
  std::string license;
  std::optional<ImageSize> size;
  std::vector<CocoAnnotation> annotations;
  std::string fault;  // The first thing wrong with it or with one of them.
};

struct CocoCategory {
  std::string name;
  std::string text;
};

// A COCO file without its bulk: masks, keypoints and captions stay where they are.
struct CocoFile {
  bool is_coco = false;
  bool has_boxes = false;
  bool is_indented = false;
  std::vector<CocoImage> images;
  std::unordered_map<int32_t, CocoCategory> categories;
  std::unordered_map<std::string, std::string> licenses;  // Each one's text, by id.
  std::string head;  // A JSON object of all its members but the images and the annotations.

  // An object's text, on one line.
  std::string text_of(const ByteSource& file, const JsonSpan& span) const;
};

// Streams the file once. Throws if it is not JSON.
CocoFile read_coco_file(const ByteSource& file);

}  // namespace shardfs
