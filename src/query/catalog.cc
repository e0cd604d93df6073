#include "query/catalog.h"

#include <algorithm>

namespace shardfs {
namespace {

constexpr uint64_t kBaseBudget = 64 << 20;
constexpr uint64_t kBudgetPerSample = 48;
// More than any one request uses together.
constexpr size_t kAlwaysKept = 8;

}  // namespace

Catalog::Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size)
    : Catalog(set,
              std::make_shared<Cache>(
                  cache_size.value_or(kBaseBudget + kBudgetPerSample * set->size()), kAlwaysKept),
              std::nullopt) {}

Catalog::Catalog(DatasetPtr set, std::shared_ptr<Cache> cache, std::optional<uint64_t> commit)
    : set_(std::move(set)), cache_(std::move(cache)), commit_(commit) {
  for (const Column& each : set_->schema().columns) columns_.emplace(each.name, columns_.size());
}

std::shared_ptr<const Catalog> Catalog::at_commit(uint64_t commit) const {
  return std::make_shared<Catalog>(Catalog(set_->at_commit(commit), cache_, commit));
}

std::optional<size_t> Catalog::find_column(std::string_view name) const {
  const auto found = columns_.find(name);
  if (found == columns_.end()) return std::nullopt;
  return found->second;
}

bool Catalog::is_indexed(size_t column) const {
  return std::ranges::count(set_->schema().index, this->column(column).name) > 0;
}

std::shared_ptr<const CodedColumn> Catalog::field(size_t column) const {
  return cached<CodedColumn>("field " + std::to_string(column),
                             [&] { return CodedColumn(*set_, column); });
}

}  // namespace shardfs
