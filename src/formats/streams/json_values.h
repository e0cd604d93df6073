#pragma once

#include <string>

#include "dataset/value.h"

namespace shardfs {

// Appends a number or a UTF-8 string as Python's `json` reads it back: a float stays a float, and
// may be NaN or Infinity.
void append_json_value(std::string& out, Type type, const ValueView& value);

}  // namespace shardfs
