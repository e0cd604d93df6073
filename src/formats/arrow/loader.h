#pragma once

#include <string>

#include "formats/arrow/module.h"

namespace shardfs::columnar {

// Loads it at the first call. Without it, throws an Error that names `path` and says how to add it.
const Module& arrow_module(const std::string& path);

// For a catch block around a call into the module: throws the exception as an Error about `place`,
// unless it is one of ours.
[[noreturn]] void rethrow_from_module(std::string_view place);

}  // namespace shardfs::columnar
