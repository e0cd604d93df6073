#pragma once

#include <span>

#include "formats/common/format.h"

namespace shardfs {

// The formats other than MindRecord, in the order in which they are asked about a file.
std::span<const Format* const> other_formats();
// What `--to` names; null for MindRecord. Throws if no such format is written.
const Format* format_to_write(std::string_view key);

}  // namespace shardfs
