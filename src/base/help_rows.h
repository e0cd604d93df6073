#pragma once

#include <string>
#include <vector>

namespace shardfs {

// What a user types, and what that does. --help and a mount's README.txt are made of these.
struct HelpRow {
  std::string form;
  std::string help;
};

// Two indented columns that fit a terminal of 80.
std::string help_text(const std::vector<HelpRow>& rows);

}  // namespace shardfs
