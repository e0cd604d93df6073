#pragma once

#include "dataset/wrappers/wrapper.h"

namespace shardfs {

// The base's samples with other columns: some left out, and some added or replaced by ones that are
// worked out from each sample.
class WithColumns final : public Wrapper {
 public:
  struct Columns {
    Schema schema;
    std::vector<size_t> made;  // The others are the base's columns of the same name and type.
    std::function<std::unique_ptr<OwnValues>(const WithColumns& set, Cursor& base)> open;
    // With the base's values, this decides the made ones. If it is empty, there is no fingerprint.
    std::string fingerprint = {};
    // Adds to what `info` says of each shard.
    std::function<void(size_t shard, ShardFacts& facts)> describe = {};
  };
  // It is also applied to the base's earlier commits, whose columns may differ.
  using Recipe = std::function<Columns(const Dataset& base)>;

  WithColumns(const DatasetPtr& base, const Recipe& recipe)
      : WithColumns(base, recipe, recipe(*base)) {}
  // For a base that has the same columns at each commit.
  WithColumns(const DatasetPtr& base, const Columns& columns)
      : WithColumns(base, [columns](const Dataset&) { return columns; }) {}

  std::vector<ShardFacts> shard_facts() const override;
  std::string fingerprint() const override;
  DatasetPtr at_commit(uint64_t commit) const override;

 private:
  WithColumns(DatasetPtr base, Recipe recipe, Columns columns);
  std::unique_ptr<OwnValues> own_values(Cursor& base) const override;

  Recipe recipe_;
  Columns recipe_columns_;  // Without the schema, which Wrapper has.
};

}  // namespace shardfs
