#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/context/context.h"

namespace shardfs {

constexpr size_t kMaxNamedFiles = 100'000;

// Whether it is there, and is no folder. A pipe counts, so that opening it says what is wrong.
bool names_file(const std::string& location, Context& context);
// Numbers compare by value: x9 comes before x10.
void sort_by_numbers(std::vector<std::string>& names);

// Expands what a shell would have: {000..127} and {a,b} anywhere, and * ? [] in the last part. A
// path that names something as it stands is no pattern. URLs come back resolved.
std::vector<std::string> expand_patterns(const std::vector<std::string>& as_typed,
                                         Context& context);

// The path with each number of its last part as one 0: what the shards of a series share.
std::string series_of(std::string_view path);

// The path up to the first dot of its last part.
std::string_view stem_of_shard(std::string_view path);

// Throws if the shards are of two uploads, as x-00000-of-00001 and x-00000-of-00002 are.
void require_one_generation(const std::vector<std::string>& paths);
// Throws if names such as x-00003-of-00016 say that there are more shards, and names the first.
void require_all_shards(const std::vector<std::string>& paths);
// Throws if a series skips a number, and names the first. The paths are in the order of their
// numbers.
void require_no_gaps(const std::vector<std::string>& paths, Context& context);

}  // namespace shardfs
