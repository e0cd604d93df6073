#pragma once

#include <string>
#include <string_view>
#include <thread>

namespace shardfs {

// Lines go to standard error until this is called. The file is rotated, so that it stays small.
void log_to_file(const std::string& path);

// Writes one line, whatever bytes the message holds.
void log_line(std::string_view message);

// Draws a line on standard error, which must be a terminal, in place of the last. An empty one only
// erases that, and so does the next line that is logged.
void set_status_line(std::string_view text);

// Logs its line, once, if it lives for a second: a command that waits says what for.
class WaitNotice {
 public:
  explicit WaitNotice(std::string line);

 private:
  std::jthread timer_;
};

}  // namespace shardfs
