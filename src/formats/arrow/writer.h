#pragma once

#include <memory>

#include "formats/common/shard_writer.h"

namespace shardfs::columnar {

// Each column is a field of the same name. Images, sounds and class labels are stored as Hugging
// Face's `datasets` stores them.
std::unique_ptr<ShardWriter> parquet_writer(const OutputPlan& plan, ByteSink& file);

}  // namespace shardfs::columnar
