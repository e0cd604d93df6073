#pragma once

#include <string>
#include <vector>

#include "formats/resolve/folder_shards.h"

namespace shardfs {

// A format whose sets name their own shards, if one claims the spelling.
const Format* claimer_of(const std::string& spelling, Context& context);

// The format of each spelling that `claimer` takes too, and null for the rest.
std::vector<const Format*> claimed_among(const std::vector<std::string>& spellings,
                                         const Format& claimer, Context& context);

// The format of the set that a spelling stands for. It is null for what may have come along with a
// shell's *, and for what is no set: those stay with their neighbours, which leave or refuse them.
const Format* format_of_choice(const std::string& spelling, const FolderChoice& choice,
                               Context& context);

// Where each run of spellings starts that can be opened as one set, given their formats. There is
// one run if the files rather look like one set with its tables.
std::vector<size_t> starts_of_runs(const std::vector<std::string>& spellings,
                                   const std::vector<const Format*>& formats);

}  // namespace shardfs
