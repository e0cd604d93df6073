#pragma once

#include "dataset/dataset.h"

namespace shardfs {

// The parts one after another, as the set at `set_path`, with `lines` before their own warnings.
// Each part's names follow the last that the part before it ever gave. A part has no value in a
// column that it lacks. Where parts give a column different types, it gets one that holds all their
// values unchanged; if there is none, each type is a column. Both are warned of.
class Concat final : public Dataset {
 public:
  Concat(std::string set_path, std::vector<DatasetPtr> parts, std::vector<std::string> lines);

  std::string path() const override { return path_; }
  bool is_remote() const override;
  std::string format() const override;
  std::vector<ShardFacts> shard_facts() const override;
  std::vector<std::string> warnings() const override { return warnings_; }
  const Schema& schema() const override { return schema_; }
  uint64_t size() const override { return first_samples_.total(); }
  std::string fingerprint() const override;
  uint32_t name_of(uint32_t sample) const override;
  std::optional<uint32_t> find(uint32_t name) const override;
  uint64_t names_given() const override { return first_names_.total(); }
  timespec modified(uint64_t sample) const override;
  DatasetPtr at_commit(uint64_t commit) const override { refuse_commit(commit); }
  uint64_t history_bytes() const override;
  std::vector<const Dataset*> origins() const override;
  std::unique_ptr<Cursor> cursor() const override;
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  bool prefers_batches() const override;
  ValueBounds bounds(uint32_t sample, size_t column) const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

 private:
  class PartCursor;

  std::string path_;
  std::vector<DatasetPtr> parts_;  // With their columns in the types of `schema_`.
  std::vector<std::string> warnings_;
  PartStarts first_samples_;
  PartStarts first_names_;
  Schema schema_;
  // For each part, where it has each of the columns, if it does.
  std::vector<std::vector<std::optional<uint32_t>>> own_columns_;
};

// A Concat of the parts, or the only part if that would be the same.
DatasetPtr unite(std::string path, std::vector<DatasetPtr> parts,
                 std::vector<std::string> warnings = {});

}  // namespace shardfs
