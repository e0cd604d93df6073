#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "cli/command.h"

namespace shardfs {

// All that a command prints goes through here, so that it does not run into the progress line.
void print_text(std::string_view text);
// Escapes control characters, so that a file's name cannot forge a line or steer the terminal.
void print_line(std::string_view text);
void print_json(const Json& value);
// Prints an indented line for each of the first items, and then "and 3 more; --json <verb> all".
void print_some(const Json& items, const std::function<std::string(const Json&)>& describe,
                size_t most = 50, std::string_view verb = "names");
// In columns; 80 if the terminal does not say.
size_t terminal_width(int descriptor);

// Prints what report_json() made, and returns the exit code that goes with it.
ExitCode print_report(const Json& report, bool as_json);

}  // namespace shardfs
