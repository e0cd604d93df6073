#pragma once

#include <string>
#include <string_view>

namespace shardfs {

// The folder of the program, or of the Python extension, that this code is part of.
std::string code_folder();

// The folder of a package that the Python package depends on. Empty outside Python, and if it is
// not installed.
std::string python_package(std::string_view name);

}  // namespace shardfs
