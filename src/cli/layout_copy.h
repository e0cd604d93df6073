#pragma once

#include "cli/command.h"

// `copy --to LAYOUT` and `copy --to files`, which write loose files instead of a set.
namespace shardfs {

// What `--to` may name besides the formats.
std::vector<HelpRow> layout_help();
// Moves `to` from the settings to `layout` if it names one of those. Refuses a word that names no
// format either.
void take_layout(Arguments& arguments);
// Refuses what only a new set can take.
void check_layout_copy(const Arguments& arguments);
ExitCode run_layout_copy(const Arguments& arguments);

}  // namespace shardfs
