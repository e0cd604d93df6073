#pragma once

#include <string>
#include <vector>

#include "formats/resolve/folder_shards.h"

// The files that a user's spellings lead to. Each is a file, a prefix or a folder.
namespace shardfs {

std::vector<FolderChoice> choose_each(const std::vector<std::string>& spellings,
                                      const SettingTexts& settings, Context& context);

// Joins those choices, with each file once. Throws if some are shards that have to be listed for
// their format, and the rest do not go with them.
FolderChoice choose_one_format(const std::vector<std::string>& spellings,
                               std::vector<FolderChoice> each, const SettingTexts& settings,
                               Context& context);

// If the choice has a folder of loose files, makes that its one file.
void take_loose_folder(FolderChoice& choice, Context& context);

}  // namespace shardfs
