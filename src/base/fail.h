#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "shardfs/error.h"

namespace shardfs {

template <typename... Args>
[[noreturn]] void fail(int code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

// For input that does not fit.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  fail(EINVAL, message, std::forward<Args>(args)...);
}

// For stored bytes that are not what the format says.
template <typename... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> message, Args&&... args) {
  fail(EIO, message, std::forward<Args>(args)...);
}

// Throws "<path>: cannot <action>: <what the code means>".
[[noreturn]] void fail_system(std::string_view path, std::string_view action, int code = errno);

// Returns body(), and puts "<place>: " before the message of an Error from it.
template <typename Body>
auto naming(std::string_view place, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", place, error.what());
  }
}

}  // namespace shardfs
