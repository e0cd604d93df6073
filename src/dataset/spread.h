#pragma once

#include <cstdint>
#include <vector>

#include "dataset/dataset.h"

// A few rows that stand for all of them, as when a column's kind of file is guessed.
namespace shardfs {

// At most `count`, rising evenly from the first to the last.
std::vector<uint64_t> spread_evenly(uint64_t rows, uint64_t count);
// The same for a set. In a compressed shard they are drawn towards its start, since reaching one
// means decompressing all that lies before it.
std::vector<uint64_t> spread_samples(const Dataset& set, uint64_t count);

}  // namespace shardfs
