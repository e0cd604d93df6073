#pragma once

#include "formats/common/format.h"

namespace shardfs {

extern const Format kWebDataset;

}  // namespace shardfs
