#include "tree/layouts/tool_layout.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
void ToolFolder::add(NamedPart part) {
  if (!by_name_.emplace(part.name, parts_.size()).second)
    refuse("two entries of one folder would both be called {}", quote(part.name));
  parts_.push_back(std::move(part));
}

const ToolFolder::NamedPart* ToolFolder::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &parts_[found->second] : nullptr;
}

std::vector<std::string> columns_not_held(const Scope& scope, const std::vector<size_t>& held) {
  std::vector<std::string> names;
  for (const size_t column : scope.view->columns()) {
    if (std::ranges::count(held, column) == 0) names.push_back(scope.column(column).name);
  }
  if (names.empty()) return {};
  return {
      fmt::format("It has no place for {}: {}.", count_of(names.size(), "column"), some_of(names))};
}

}  // namespace shardfs
