#pragma once

#include "formats/mindrecord/write/check.h"

namespace shardfs {

// Reads every value of a set in any format, and names what is lost or damaged.
CheckResult check_values(const Dataset& set, const Progress& progress);

}  // namespace shardfs
