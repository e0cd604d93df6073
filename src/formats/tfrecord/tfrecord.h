#pragma once

#include "formats/common/format.h"

namespace shardfs {

extern const Format kTfRecord;

}  // namespace shardfs
