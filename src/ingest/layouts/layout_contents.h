#pragma once

#include <vector>

#include "ingest/folders/contents.h"

namespace shardfs {

// Reads `files` in the layout that the settings name, and leaves in it those that are samples.
// Returns what makes their drafts. Keeps a reference to `listing`.
std::function<Draft(FileSpan)> read_layout(const Listing& listing, std::vector<uint32_t>& files,
                                           const Dataset& set, const Settings& settings,
                                           Contents& contents);

// Adds a note if the files look like a published layout.
void add_layout_hint(const Listing& listing, FileSpan files, std::vector<std::string>& notes);

// The label of each class that has a box in the set. Empty for a set of another kind.
ClassList box_classes_of(const Dataset& set);

}  // namespace shardfs
