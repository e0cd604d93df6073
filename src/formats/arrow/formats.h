#pragma once

#include "formats/common/format.h"

namespace shardfs {

extern const Format kParquet;
// IPC files, which Feather's are, and IPC streams, which Hugging Face's save_to_disk writes.
extern const Format kArrow;

// Each column is the field that it was in its source, or else one of its name. Images, sounds and
// class labels are stored as Hugging Face's `datasets` stores them.
std::unique_ptr<ShardWriter> parquet_writer(const OutputPlan& plan, ByteSink& file);

}  // namespace shardfs
