#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/value.h"

namespace shardfs {

// Keys of objects and positions in lists, from the outermost.
using JsonPath = std::vector<std::string>;

// The scalar at the path. A boolean is 1 or 0, and an integer past int64 is its digits. It is empty
// for null, a list or an object, where the path leads nowhere, and if the text is no JSON. With
// `is_as_written`, a number or a boolean is its text.
std::optional<Value> json_scalar_at(std::string_view text, const JsonPath& path,
                                    bool is_as_written);

// Whether the text starts like a list or an object.
bool looks_like_json(std::string_view text);

}  // namespace shardfs
