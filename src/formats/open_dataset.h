#pragma once

#include "base/progress.h"
#include "dataset/dataset.h"

namespace shardfs {

// What opening does with a shard that ends before it should.
enum class IfCutShort : uint8_t { kRefuse, kSalvage };

// Opens what a user's SET... names, in whichever format it is.
DatasetPtr open_dataset(const std::vector<std::string>& as_typed,
                        IfCutShort if_cut_short = IfCutShort::kRefuse,
                        const Progress& progress = {});

}  // namespace shardfs
