#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tree/layouts/tool_layout.h"

namespace shardfs {

std::span<const ToolLayout* const> tool_layouts();
// Null if there is none of that name.
const ToolLayout* find_tool_layout(std::string_view name);

// The layout's top folder, which is to lie at `place`. Refuses a view that lacks a column.
DirectoryPtr layout_directory(const Scope& scope, const ToolLayout& layout, std::string place);

// as/, which has a folder for each layout that the view's columns allow.
Child as_directory(const Scope& scope);

}  // namespace shardfs
