#pragma once

#include <string>
#include <vector>

#include "formats/common/format.h"
#include "ingest/copy.h"

namespace shardfs {

struct ConvertTarget {
  std::string path;  // A directory, as it was typed.
  const Format* format;
  bool overwrites = false;
  std::vector<std::string> extensions = {};  // As in OutputPlan, for the request's columns.
};

// Does what copy_set does, in another format.
Report convert_set(const ConvertTarget& target, const Dataset& source, CopyRequest request);

}  // namespace shardfs
