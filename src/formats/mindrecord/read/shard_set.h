#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cache.h"
#include "base/context/context.h"
#include "dataset/dataset.h"
#include "formats/mindrecord/codec/records.h"
#include "formats/mindrecord/read/shard.h"
#include "formats/stored/stored_set.h"

namespace shardfs {

struct History;
class ShardSet;
using SharedSet = std::shared_ptr<const ShardSet>;

// A MindRecord set, or a union of them. RowReader is its cursor.
class ShardSet final : public StoredSet, public std::enable_shared_from_this<ShardSet> {
 public:
  // Each spelling is a shard, a common prefix or a directory.
  static SharedSet open(const std::vector<std::string>& as_typed,
                        IfCutShort if_cut_short = IfCutShort::kRefuse,
                        Context& context = default_context());
  // A set that does not exist yet has no shards, no columns and the name as it was spelled. A
  // writer gives the shards of its `earlier` snapshot, and gets those again that have not changed.
  static SharedSet open_or_empty(const std::string& as_typed, Context& context = default_context(),
                                 const SharedShards* earlier = nullptr);
  static SharedSet empty(SetName name);

  ShardSet(SetName name, SharedShards shards);

  const SetName& name() const override { return name_; }
  std::string path() const override { return name_.path(); }
  std::string format() const override;
  std::vector<ShardFacts> shard_facts() const override;
  std::vector<std::string> warnings() const override;
  const Schema& schema() const override { return schema_; }
  uint64_t size() const override { return first_samples_.total(); }
  std::string fingerprint() const override;
  uint32_t name_of(uint32_t sample) const override;
  std::optional<uint32_t> find(uint32_t name) const override;
  uint64_t names_given() const override;
  timespec modified(uint64_t sample) const override;
  DatasetPtr at_commit(uint64_t commit) const override;
  uint64_t history_bytes() const override;
  // It also holds every row against the index, and the history against the shards.
  CheckResult check(const Progress& progress) const override;
  std::unique_ptr<Cursor> cursor() const override;
  // A stretch of one column comes from the pages, or from the index where that is exact and faster.
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

  size_t shard_count() const override { return shards_.size(); }
  bool starts_member(size_t shard) const override;
  std::vector<uint32_t> first_names_of_members() const override;
  std::string read_only_reason() const override;
  std::optional<uint64_t> page_size() const override;
  RowMeter meter(const Schema& schema) const override;
  std::vector<std::string> remembered_settings() const override;
  std::vector<ClassCount> classes_in(size_t shard, IfDamaged if_damaged) const override;
  std::vector<uint64_t> samples_holding(
      size_t column, const std::unordered_set<std::string_view>& texts) const override;
  std::vector<std::pair<std::string, StoredSetPtr>> other_partitions() const override;
  CommitLog log() const override;
  uint64_t last_commit() const override;
  bool was_renumbered() const override;
  bool has_past() const override;
  NameRuns names_touched(uint64_t after, uint64_t last) const override;
  NameRuns names_changed_in(const Column& column, uint64_t after) const override;
  void visit_former_samples(const FormerSampleVisitor& visit) const override;
  ReplacementFinder replacement_finder() const override;

  const SharedShards& shards() const { return shards_; }
  const History& history() const { return *history_; }
  uint64_t first_sample(size_t shard) const { return first_samples_[shard]; }
  size_t shard_of(uint64_t sample) const { return first_samples_.part_of(sample); }
  // Of ChecksumFinder. It goes with the snapshot.
  Cache& recent_checksums() const { return checksums_; }
  const RawCodec& raw_codec() const { return raw_codec_; }
  const BlobCodec& blob_codec(const Shard& shard) const;
  // What `shardfs repair` would mend, with that advice; empty if nothing.
  std::string repair_advice() const;

 private:
  SetName name_;
  SharedShards shards_;
  PartStarts first_samples_;
  Schema schema_;
  std::shared_ptr<const History> history_;
  mutable Cache checksums_{context().memory().share(MemoryUse::kChecksums)};
  RawCodec raw_codec_{schema_};
  BlobCodec plain_codec_{schema_, false};
  BlobCodec packing_codec_{schema_, true};
};

}  // namespace shardfs
