#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ingest/tables/read/line_reader.h"

namespace shardfs {

// What a YOLO folder says of itself, in any one of three kinds of file.
struct YoloConfig {
  std::map<int32_t, std::string> names;
  std::string names_file;  // Darknet keeps them apart.
  // A split's name, and a folder or a list of images, as written.
  std::vector<std::pair<std::string, std::string>> splits;
  size_t keypoint_numbers = 0;  // That follow a box.
  std::string kept;             // A JSON object of kKeptYoloKeys, if it has any.
  bool is_yaml = false;
};

// Ultralytics' data.yaml. Empty for a YAML file of another kind.
YoloConfig read_yolo_yaml(const TextFile& file);
// Darknet's obj.data.
YoloConfig read_darknet_data(const TextFile& file);
// A name on each line.
YoloConfig read_yolo_names(const TextFile& file);

}  // namespace shardfs
