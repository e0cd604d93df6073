#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "query/boxes/annotated_image.h"
#include "query/boxes/box_classes.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/tool_layout.h"
#include "tree/layouts/view_parts.h"

// What as/yolo, as/coco and as/voc share.
namespace shardfs {

extern const ToolLayout kYoloLayout;
extern const ToolLayout kCocoLayout;
extern const ToolLayout kVocLayout;

std::string detection_lacks(const Scope& scope);

// Counts what a layout cannot hold. The code that writes a sample says so as it goes, so the README
// cannot disagree with the files.
class Losses {
 public:
  // Both texts must be literals. Together they are "3 <noun>s <rest>".
  void add(std::string_view noun, std::string_view rest, uint64_t count = 1) {
    if (count > 0) counts_[{noun, rest}] += count;
  }
  void add(const Losses& other);
  // What of a record only its own layout has a place for.
  void add_details(const ObjectRecord& record);
  // COCO's annotations that have no box, and those of its other files.
  void add_coco_extras(const AnnotationParts& parts);
  // For a layout whose tools disagree about EXIF.
  void add_turned(const AnnotationParts& parts);

  std::vector<std::string> sentences() const;
  uint64_t weight() const { return counts_.size() * 64; }

 private:
  std::map<std::pair<std::string_view, std::string_view>, uint64_t> counts_;
};

enum class SplitUse : uint8_t { kTraining, kValidation, kTest, kUnknown };
// By its name: val2017 and dev are for validation.
SplitUse use_of_split(std::string_view name);

// The samples of a view that have an image and boxes, even if none. It is small enough to capture.
class DetectionView {
 public:
  explicit DetectionView(const Scope& whole);

  const Scope& scope() const { return scope_; }
  size_t image_column() const { return image_; }
  // For an AnnotatedImage.
  const BoxColumns& columns() const { return columns_; }
  RowTraits row_traits() const;
  // None is called `images` or `annotations`.
  std::vector<ViewSplit> splits() const;
  FileNames names_among(const Scope& part) const { return {part, image_}; }
  // Throws if a label has two names. Hold it no longer than one request.
  std::shared_ptr<const BoxClasses> classes() const;

  // Calls `visit` for each of the part's members, on all cores and in the set's order. The calls of
  // one task come from one thread.
  static size_t task_count(const Scope& part);
  using TaskVisitor = std::function<void(size_t task, Cursor&, uint64_t position, Member)>;
  static void visit_members(const Scope& part, const TaskVisitor& visit);

  // Lets `write` count for each sample of each split, and adds what no detection layout holds.
  using LossCounter =
      std::function<void(AnnotatedImage&, const BoxClasses&, std::string_view extension, Losses&)>;
  std::vector<std::string> count_losses(std::string_view layout, const LossCounter& write) const;

 private:
  Scope whole_;
  BoxColumns columns_;
  size_t image_;
  Scope scope_;
};

}  // namespace shardfs
