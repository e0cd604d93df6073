#pragma once

#include <memory>

#include "formats/common/shard_writer.h"

namespace shardfs {

std::unique_ptr<ShardWriter> make_tar_writer(const OutputPlan& plan, ByteSink& file);

}  // namespace shardfs
