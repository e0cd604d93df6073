#pragma once

#include <string>
#include <string_view>

namespace shardfs {

// Lines go to standard error until this is called. The file is rotated, so that it stays small.
void log_to_file(const std::string& path);

// Writes one line, whatever bytes the message holds.
void log_line(std::string_view message);

}  // namespace shardfs
