#pragma once

#include "formats/common/format.h"

namespace shardfs {

extern const Format kParquet;
// IPC files, which Feather's are, and IPC streams, which Hugging Face's save_to_disk writes.
extern const Format kArrow;

}  // namespace shardfs
