#pragma once

#include <optional>

#include "formats/common/format.h"
#include "formats/own/folder_card.h"
#include "formats/stored/stored_set.h"

namespace shardfs {

// A folder of our own shards, as its writer sees it. The samples are those that any reader finds.
class WrittenFolder final : public StoredSet {
 public:
  // A folder that is yet to be created.
  explicit WrittenFolder(SetName name);
  // Opens the shards that are there.
  WrittenFolder(SetName name, const std::vector<std::string>& shard_names);

  // Null if it is yet to be created.
  const Format* written_format() const { return format_; }
  const std::optional<FolderCard>& card() const { return card_; }
  bool has_splits() const { return has_splits_; }
  // As OwnShardName's.
  const std::string& suffix() const { return suffix_; }

  std::string path() const override { return name_.path(); }
  std::string format() const override { return samples_ ? samples_->format() : "none"; }
  std::vector<ShardFacts> shard_facts() const override { return shards_; }
  std::vector<std::string> warnings() const override;
  const Schema& schema() const override;
  uint64_t size() const override { return starts_.total(); }
  std::string fingerprint() const override { return samples_ ? samples_->fingerprint() : ""; }
  timespec modified(uint64_t sample) const override { return samples_->modified(sample); }
  std::unique_ptr<Cursor> cursor() const override;
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  bool prefers_batches() const override { return samples_ && samples_->prefers_batches(); }
  ValueBounds bounds(uint32_t sample, size_t column) const override {
    return samples_->bounds(sample, column);
  }
  std::function<void()> will_read(std::span<const Cell> cells) const override;

  const SetName& name() const override { return name_; }
  std::string spelling() const override { return path(); }
  size_t shard_count() const override { return shards_.size(); }
  std::string read_only_reason() const override { return read_only_reason_; }
  std::optional<uint64_t> page_size() const override { return {}; }
  RowMeter meter(const Schema& schema) const override {
    return plain_meter(schema, {kLengthSize, kLengthSize});
  }
  std::vector<std::string> remembered_settings() const override;
  std::vector<ClassCount> classes_in(size_t shard, IfDamaged if_damaged) const override;
  CommitLog log() const override { return {{{.number = last_part_, .samples = size()}}}; }
  uint64_t last_commit() const override { return last_part_; }
  // The files that start a set have to agree on their columns, as for any format.
  bool has_absent_values() const override { return exists(); }
  bool has_past() const override { return false; }
  void visit_former_samples(const FormerSampleVisitor& /*visit*/) const override {}
  ReplacementFinder replacement_finder() const override { return {}; }

 private:
  SetName name_;
  DatasetPtr samples_;
  const Format* format_ = nullptr;
  std::optional<FolderCard> card_;
  std::vector<ShardFacts> shards_;
  PartStarts starts_;
  uint64_t last_part_ = 0;
  bool has_splits_ = false;
  std::string suffix_;
  std::string read_only_reason_;
};

// Why no shards are added to a folder, with the way round that.
std::string advice_to_fork(const std::string& folder, std::string_view cause);

}  // namespace shardfs
