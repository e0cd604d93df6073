#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

// What --help prints. The man page and the completions are made from that, so they rely on its
// form: a heading, and then rows that are indented by two spaces.
namespace shardfs {

struct CommandGroup {
  const char* heading;
  std::vector<Command> commands;
};

std::string program_help(const std::vector<CommandGroup>& groups);
std::string command_help(const Command& command);

// The settings that the command takes as flags, each once.
std::vector<const Setting*> flag_settings(const Command& command);
// "--page-size" for page_size.
std::string flag_of(const Setting& setting);

}  // namespace shardfs
