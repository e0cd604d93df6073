#pragma once

#include <memory>

#include "formats/common/shard_writer.h"

namespace shardfs {

// Writes an Example for each sample, with a feature for each value.
std::unique_ptr<ShardWriter> make_record_writer(const OutputPlan& plan, ByteSink& file);

}  // namespace shardfs
