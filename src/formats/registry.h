#pragma once

#include <span>

#include "formats/common/format.h"

namespace shardfs {

// The library's own formats. A new set is of the first, unless `--to` names another.
std::span<const Format* const> all_formats();
// Those that `--to` may name.
std::span<const Format* const> written_formats();
// What `--to` names. Throws if no such format is written.
const Format& format_to_write(std::string_view key);
// The format whose new shards have this extension, or null.
const Format* format_with_extension(std::string_view extension);

// The formats that a context opens, in the order in which they are asked about a file. They are the
// library's own at first. Add to them only while no other thread uses the context.
std::vector<const Format*>& formats_of(Context& context);

}  // namespace shardfs
