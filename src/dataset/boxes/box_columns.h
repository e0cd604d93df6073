#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardfs/schema.h"

// How a detection set is stored. docs/folders.md describes the columns.
namespace shardfs {

using Corners = std::array<double, 4>;  // x1, y1, x2, y2.

// MindSpore misreads an empty array, so an image with no object has one box of zeros and this
// label.
constexpr int32_t kNoLabel = -1;

// Positions in a schema. A column of the right name and another type does not count.
struct BoxColumns {
  explicit BoxColumns(const Schema& schema);

  std::optional<size_t> boxes;
  std::optional<size_t> labels;
  std::optional<size_t> count;
  std::optional<size_t> annotations;
  std::optional<size_t> width;
  std::optional<size_t> height;
  std::optional<size_t> image;  // `data`, `image`, or else the first bytes column.
};

// The labels in a value of `box_labels`. There are none for an image with no object.
std::vector<int64_t> box_labels_in(Type type, std::string_view elements);

// Appends what stands for no object to the empty values of a float32 `boxes` and int32
// `box_labels`.
void append_no_box(std::string& boxes, std::string& labels);

// A class for which no name was found goes by its number.
inline bool is_unnamed_class(const std::string& name, int64_t label) {
  return name == std::to_string(label);
}

// The class of each box, from a value of `annotations`. Empty if the text is of another make.
std::optional<std::vector<std::string>> box_names_in(std::string_view annotations);

// The members of a value of `annotations`, or of one of its `other`, as JSON texts.
struct AnnotationParts {
  AnnotationParts() = default;
  explicit AnnotationParts(std::string_view text);

  bool is_of_coco() const { return !categories.empty(); }
  bool is_of_voc() const { return categories.empty() && !image.empty(); }

  std::string_view objects;
  std::string_view image;
  std::string_view annotations;
  std::string_view categories;
  std::string_view license;
  std::string_view other;
  std::string_view exif_orientation;
};

// For each of `now` boxes, which of `old` ones it was: an equal one, or else the one in its place,
// if there are as many as before.
std::vector<std::optional<size_t>> match_boxes(
    size_t now, size_t old, const std::function<bool(size_t now, size_t old)>& are_equal);

// The keys of an Ultralytics YAML file that a set keeps. The others name places or run commands.
constexpr auto kKeptYoloKeys = std::to_array<std::string_view>(
    {"kpt_shape", "flip_idx", "kpt_names", "kpt_oks_sigmas", "channels", "roboflow"});

// What the folder that a set was made of said besides its images. The set's description holds it,
// which appends, edits, forks and copies keep.
struct DetectionFacts {
  struct CocoHead {
    std::string path;
    std::string split;
    bool has_boxes = false;
    std::string members;  // A JSON object: all but its images and annotations.
  };

  // It is empty if the description is about something else.
  static DetectionFacts of(const Schema& schema);
  // Empty if there is nothing to say.
  std::string description() const;

  std::map<int64_t, std::string> classes;  // By label. Some may have no box.
  std::vector<CocoHead> coco_files;
  std::string yolo;  // A JSON object of kKeptYoloKeys.
};

}  // namespace shardfs
