#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tree/layouts/detection/detection_view.h"

namespace shardfs {

// One kind of JSON file, which each split has.
struct CocoKind {
  // The boxes' own first, and then those that the samples have under `other`.
  static std::vector<CocoKind> all_of(const BoxClasses& classes);

  bool has_boxes() const { return paths.empty(); }

  std::string name;                     // Such as instances or captions.
  std::vector<std::string> paths = {};  // The keys of `other`.
};

// What one sample gives to one file.
struct CocoEntries {
  CocoEntries(const AnnotatedImage& image, const CocoKind& kind);

  size_t size() const { return objects.size() + records.size(); }
  // The objects come first. It is empty for one whose id pycocotools could not use.
  std::optional<int64_t> own_id(size_t nth) const;

  std::span<const ImageObject> objects;
  std::vector<std::string_view> records;     // Annotations that go out as they came.
  std::vector<std::string_view> categories;  // Those that they all refer to.
};

// What must be known of all of a file's samples before any is written. Ids stay as they came,
// unless they are missing or taken by an earlier sample of the set.
class CocoPlan {
 public:
  CocoPlan(const DetectionView& view, const Scope& part, const CocoKind& kind);

  // As JSON text.
  std::string image_id(uint64_t position, const AnnotationParts& parts, uint32_t name) const;
  std::vector<int64_t> annotation_ids(uint64_t position, const CocoEntries& entries) const;
  uint64_t weight() const;

  uint64_t first_annotated = UINT64_MAX;  // A position.
  uint64_t renumbered = 0;                // Images and annotations that came with another id.
  // The records that the samples refer to, by the text of their ids.
  std::map<std::string, std::string> licenses;
  std::map<std::string, std::string> categories;

 private:
  using AnnotationPlace = std::pair<uint64_t, uint64_t>;  // A position, and an entry there.
  struct IdClaims;

  void settle_images(IdClaims& claims);
  void settle_annotations(IdClaims& claims);

  bool has_text_ids_ = false;
  std::map<uint64_t, int64_t> new_image_ids_;  // By position.
  std::vector<AnnotationPlace> taken_ids_;     // Sorted.
  std::vector<int64_t> first_new_ids_;         // By position.
};

}  // namespace shardfs
