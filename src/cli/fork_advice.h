#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/context/setting_texts.h"
#include "formats/open_dataset.h"

// What to tell someone who wants to edit a set that cannot be changed.
namespace shardfs {

// The command that forks these sets as this process has opened them. It works from any directory,
// and holds no secret.
std::string command_to_fork(const std::vector<std::string>& as_typed, const SettingTexts& settings);

// Throws EROFS with the reason, and with that command.
[[noreturn]] void advise_fork(std::string_view reason, const std::vector<std::string>& as_typed,
                              const SettingTexts& settings);
// The same if the set's format takes no edits.
void require_editable_format(const FoundSet& found, const std::vector<std::string>& as_typed,
                             const SettingTexts& settings);

}  // namespace shardfs
