#pragma once

#include "tree/core/node.h"

// The entries of a view's directory. Each is defined in the file of its name, and has a line in
// view_directory.cc.
namespace shardfs {

DirectoryPtr view_directory(const Scope& scope);

Child readme_file(const Scope& scope);
Child by_directory(const Scope& scope);
Child folders_directory(const Scope& scope);
bool has_files_directory(const Scope& scope);
Child files_directory(const Scope& scope);
Child lists_directory(const Scope& scope);
Child bins_directory(const Scope& scope);
Child tables_directory(const Scope& scope);
Child gallery_directory(const Scope& scope);

}  // namespace shardfs
