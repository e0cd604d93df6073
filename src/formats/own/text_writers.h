#pragma once

#include "formats/common/format.h"

namespace shardfs {

// They only write. The shards are read as any other table is.
extern const Format kJsonLines;
extern const Format kCsv;

// What their card records. A list of booleans is read back as JSON text.
Schema schema_of_text(const OutputPlan& plan);

inline bool is_text_format(const Format& format) {
  return &format == &kJsonLines || &format == &kCsv;
}

}  // namespace shardfs
