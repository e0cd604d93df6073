#pragma once

#include <string>
#include <string_view>

namespace shardfs {

// Whether the file is a lossless picture of a few grey levels or palette indexes. A viewer shows
// most such masks as black.
bool is_index_mask(std::string_view file);
// A PNG in which 0 is transparent, and each other value has a colour that is the same in all masks.
// Throws a DataError if the file is no picture that can be read.
std::string coloured_mask(std::string_view file);

}  // namespace shardfs
