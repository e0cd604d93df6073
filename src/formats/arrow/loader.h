#pragma once

#include <exception>
#include <string>

#include "formats/arrow/module.h"
#include "io/byte_source.h"

namespace shardfs::columnar {

// Loads it at the first call. Without it, throws an Error that names `path` and says how to add it.
const Module& arrow_module(const std::string& path);

// Fills the buffer, as an Input must.
void read_whole(const ByteSource& file, uint64_t offset, std::span<char> buffer);

// For a catch block around a call into the module: the exception, if the module itself threw it.
// Any other is thrown on.
std::exception_ptr caught_from_module();
// For the same place: throws what the module threw as an Error about `place`.
[[noreturn]] void rethrow_from_module(std::string_view place);

// Returns body(), which calls the module.
template <typename Body>
auto through_module(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (...) {
    rethrow_from_module(place);
  }
}

}  // namespace shardfs::columnar
