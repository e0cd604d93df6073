#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/changes.h"
#include "ingest/report.h"
#include "ingest/settings.h"

namespace shardfs {

// What a snapshot says of its classes. Making it scans two columns, so keep it for repeated use.
struct KnownClasses {
  explicit KnownClasses(const Dataset& set);

  ClassCensus census;
  std::optional<ClassList> list;  // That the set was made with, which allows no other class.
};

struct Completion {
  std::vector<LeftOut> refused;  // By the sample's name. Its values have left the changes.
  std::vector<std::string> notes;
};

// Holds each new value against its column, and makes `label` and `class_name` change together,
// whichever is set, unless both are. A new class gets the next label, and a new label is its own
// class's name. Where the set keeps the class only as the folder in `file_name`, a `class_name`
// may be given all the same, and becomes the label.
Completion complete_changes(const Dataset& set, Changes& changes,
                            const KnownClasses* known = nullptr);

}  // namespace shardfs
