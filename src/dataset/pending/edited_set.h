#pragma once

#include <map>
#include <memory>

#include "dataset/pending/pending_edits.h"

namespace shardfs {

using EditsBySample = std::map<uint32_t, SampleEdit>;

// The set with pending values in the place of its own. Dropped samples keep their positions, and
// only scan() leaves them out. It is a snapshot for as long as `edits` does not change.
DatasetPtr edited_set(DatasetPtr set, std::shared_ptr<const EditsBySample> edits);

}  // namespace shardfs
