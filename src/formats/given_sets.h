#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/common/format.h"

namespace shardfs {

// If a set was opened from several, lets its Provenance tell which of them each sample is from.
// `typed_at` says which name each spelling was expanded from. No other thread may have the set yet.
void note_given_sets(const DatasetPtr& set, const std::vector<std::string>& spellings,
                     const std::vector<uint32_t>& typed_at, const OpenOptions& options);

}  // namespace shardfs
