#include "tree/layouts/tool_layout.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

class JoinedFile final : public GeneratedFile {
 public:
  explicit JoinedFile(std::vector<FilePtr> parts) : parts_(std::move(parts)) {
    for (const FilePtr& part : parts_) starts_.add(part->size());
  }

  uint64_t size() const override { return starts_.total(); }

  std::string read(uint64_t offset, uint64_t length) const override {
    std::string bytes;
    for (size_t nth = 0; nth < parts_.size() && bytes.size() < length; ++nth) {
      const uint64_t at = offset + bytes.size();
      if (at < starts_[nth + 1])
        bytes += parts_[nth]->read(at - starts_[nth], length - bytes.size());
    }
    return bytes;
  }

 private:
  std::vector<FilePtr> parts_;
  PartStarts starts_;
};

}  // namespace

void ToolFolder::add(NamedPart part) {
  if (!by_name_.emplace(part.name, parts_.size()).second)
    refuse("two entries of one folder would both be called {}", quote(part.name));
  parts_.push_back(std::move(part));
}

const ToolFolder::NamedPart* ToolFolder::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &parts_[found->second] : nullptr;
}

FilePtr joined_file(std::vector<FilePtr> parts) {
  return std::make_shared<JoinedFile>(std::move(parts));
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
