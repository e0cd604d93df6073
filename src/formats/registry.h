#pragma once

#include <span>

#include "formats/common/format.h"

namespace shardfs {

// The formats other than MindRecord, in the order in which they are asked about a file.
std::span<const Format* const> other_formats();

}  // namespace shardfs
