#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "dataset/boxes/box_columns.h"
#include "query/fields/catalog.h"

namespace shardfs {

// The classes and keypoints of a whole detection set, so that all its views number them alike.
struct BoxClasses {
  struct NumberedClass {
    std::string name;     // Its label as text, if nothing names it.
    uint32_t number = 0;  // From 0, as YOLO counts. It may skip some, which are no class.
  };

  // The first call reads the labels and the annotations of all samples, less the damaged ones.
  static std::shared_ptr<const BoxClasses> of(const Catalog& catalog);

  // Throws unless it is a label of the set.
  const NumberedClass& at(int64_t label) const;
  // COCO's own ids stay. Other labels count from 1, as 0 is the background to many trainers.
  int64_t category_id(int64_t label) const;
  uint64_t weight() const;

  DetectionFacts facts;
  std::map<int64_t, NumberedClass> by_label;
  std::map<std::string, std::string> categories;  // COCO's records that samples hold, by name.
  std::set<std::string> other_files;              // The keys of the samples' `other`.
  bool has_category_ids = false;                  // The labels are the ids that COCO's files gave.
  std::string conflict;                           // Says so if a label has two names.
  // Keypoints of an object. It is 0 if none has any, or if their numbers differ.
  size_t point_count = 0;
  size_t numbers_per_point = 3;  // In YOLO's lines.
};

}  // namespace shardfs
