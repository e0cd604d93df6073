#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "shardfs/error.h"

namespace shardfs {

// Each target defines this. An Error is a refusal, which is fine; any other exception is a finding.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

// For the steps that follow once an input has been accepted.
template <typename Body>
void require_no_error(const Body& body) {
  try {
    body();
  } catch (const Error&) {
    std::abort();
  }
}

// The parts of an input that stands for several files, as make_seeds.py joins them.
inline std::vector<std::string_view> parts_of(std::string_view input) {
  constexpr std::string_view kSeparator = "<PART>";
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = input.find(kSeparator)) != std::string_view::npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + kSeparator.size());
  }
  parts.push_back(input);
  return parts;
}

}  // namespace shardfs

// A target is one source file, so this is defined once.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    shardfs::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const shardfs::Error& error) {
    shardfs::require(error.code() != 0 && *error.what() != '\0');
  }
  return 0;
}
