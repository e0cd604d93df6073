#pragma once

#include "formats/streams/shard_scan.h"

namespace shardfs {

// Makes samples of the members that share a key.
void scan_tar(ShardScan& scan);

}  // namespace shardfs
