#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/context/disk_cache.h"
#include "io/remote/cache/block.h"

namespace shardfs {

// Blocks of remote objects in the disk cache, by RemoteObject::key() and in rising order. A file
// holds some of 64 neighbouring blocks: a table of their places and checksums, and then the blocks
// as they came. A fault of the disk is no error: the blocks are then not found, or not kept.

// Those of the blocks that are there and whole.
std::vector<BlockPtr> load_blocks(const DiskCache& cache, const std::string& key,
                                  const BlockGrid& grid, std::span<const uint64_t> numbers);
void store_blocks(DiskCache& cache, const std::string& key, std::span<const BlockPtr> blocks);
void forget_blocks(const DiskCache& cache, const std::string& key);

}  // namespace shardfs
