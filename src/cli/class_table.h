#pragma once

#include "base/json.h"

namespace shardfs {

// Prints the first of `info`'s classes, a line each. On a terminal, each has a bar for its count.
void print_class_table(const Json& classes);

}  // namespace shardfs
