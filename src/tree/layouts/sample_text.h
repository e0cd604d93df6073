#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tree/core/snapshot.h"

// What goes with a sample's picture or recording.
namespace shardfs {

// The view's column of captions or transcripts, which holds strings or bytes.
std::optional<size_t> caption_column(const Scope& scope);
// For ToolLayout::lacks, if there is none.
constexpr const char* kLacksCaption =
    "a column `text`, `txt`, `caption`, `sentence` or `transcription`, which @rename=COLUMN:text "
    "gives";

// The view's numbers and strings, but for these.
std::vector<size_t> other_scalars(const Scope& scope, const std::vector<std::string>& names);
// Appends `"name":value` for each that the sample has, after a comma unless `out` ends in `{`.
void append_json_members(std::string& out, Cursor& cursor, uint32_t sample,
                         const std::vector<size_t>& columns);

}  // namespace shardfs
