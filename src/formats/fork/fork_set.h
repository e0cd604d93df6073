#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dataset/wrappers/overlay.h"
#include "formats/fork/base/fork_base.h"
#include "formats/fork/dropped_slots.h"
#include "formats/fork/fork_state.h"

namespace shardfs {

// Turns a fork's positions, slots and names into each other. It keeps the references.
class ForkOrder final : public SampleOrder {
 public:
  ForkOrder(const ForkFile& file, const ForkState& state, const Dataset& base);

  const DroppedSlots& dropped() const { return dropped_; }
  // These two do not ask whether the sample was dropped.
  uint32_t name_of_slot(uint32_t slot) const;
  std::optional<uint32_t> slot_named(uint32_t name) const;
  uint64_t names_given() const { return first_added_name_ + (slots_ - base_size_); }

  uint64_t size() const override { return dropped_.kept_count(); }
  uint32_t name_of(uint32_t sample) const override;
  std::optional<uint32_t> find(uint32_t name) const override;
  BaseRun base_run(uint32_t sample) const override;
  DroppedSlots::KeptRun slots_from(uint32_t sample) const;

 private:
  const Dataset& base_;
  uint64_t base_size_;
  uint64_t first_added_name_;
  uint64_t slots_;
  DroppedSlots dropped_;
};

// Follows any link, as a fork's base, lock and staging are beside the file itself.
ForkFilePtr open_fork_file(const std::string& as_typed, Context& context);
BaseRecord read_base_record(const ForkFile& file, const ForkState& state);
// A view takes memory for each sample, so a small file may not claim billions. Readers and writers
// both ask.
void require_backed_samples(const std::string& path, uint64_t samples, uint64_t base_samples,
                            uint64_t file_bytes);

class ForkSet;
using ForkSetPtr = std::shared_ptr<const ForkSet>;

// A fork as one commit left it: an Overlay on its base. Its shards are the base's, and then its own
// file, which has the added samples.
class ForkSet final : public StoredSet, public std::enable_shared_from_this<ForkSet> {
 public:
  // Opens the latest commit. It shares the base with `earlier`, if that has the same.
  static ForkSetPtr open(const std::string& as_typed, const OpenOptions& options, Context& context,
                         const ForkSet* earlier = nullptr);
  ForkSet(ForkFilePtr file, ForkState state, std::shared_ptr<const ForkBase> base);

  const ForkFile& file() const { return *file_; }
  const ForkState& state() const { return state_; }
  const ForkOrder& order() const { return *order_; }
  // The base, as it was found now.
  const ForkBase& found_base() const { return *base_; }
  // Throws if the commit is not kept.
  ForkState state_at(uint64_t commit) const;

  std::string path() const override { return file_->path(); }
  bool is_remote() const override;
  std::string format() const override;
  std::vector<ShardFacts> shard_facts() const override;
  std::vector<std::string> warnings() const override { return overlay_->warnings(); }
  const Schema& schema() const override { return overlay_->schema(); }
  uint64_t size() const override { return order_->size(); }
  std::string fingerprint() const override;
  uint32_t name_of(uint32_t sample) const override { return order_->name_of(sample); }
  std::optional<uint32_t> find(uint32_t name) const override { return order_->find(name); }
  uint64_t names_given() const override { return order_->names_given(); }
  timespec modified(uint64_t sample) const override { return overlay_->modified(sample); }
  DatasetPtr at_commit(uint64_t commit) const override;
  uint64_t history_bytes() const override;
  CheckResult check(const Progress& progress) const override;
  std::unique_ptr<Cursor> cursor() const override { return overlay_->cursor(); }
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override {
    overlay_->read_values(samples, columns, on_damage);
  }
  bool prefers_batches() const override { return overlay_->prefers_batches(); }
  ValueBounds bounds(uint32_t sample, size_t column) const override {
    return overlay_->bounds(sample, column);
  }
  std::function<void()> will_read(std::span<const Cell> cells) const override;

  const SetName& name() const override { return name_; }
  std::string spelling() const override { return path(); }
  size_t shard_count() const override { return shard_slots_.size() - 1; }
  std::string read_only_reason() const override;
  bool has_absent_values() const override { return true; }
  std::optional<uint64_t> page_size() const override { return kMaxPageSize; }
  RowMeter meter(const Schema& schema) const override {
    return plain_meter(schema, {kLengthSize, 0});
  }
  std::vector<std::string> remembered_settings() const override;
  std::vector<ClassCount> classes_in(size_t shard, IfDamaged if_damaged) const override;
  std::vector<uint64_t> samples_holding(
      size_t column, const std::unordered_set<std::string_view>& texts) const override;

  CommitLog log() const override;
  uint64_t last_commit() const override { return state_.commit.number; }
  // A copy would not know its base.
  bool has_past() const override { return true; }
  NameRuns names_touched(uint64_t after, uint64_t last) const override;
  DatasetPtr base() const override { return base_->set; }
  NameRuns names_changed_in(const Column& column, uint64_t after) const override;
  void visit_former_samples(const FormerSampleVisitor& visit) const override;
  ReplacementFinder replacement_finder() const override;

 private:
  // The kept commits from `oldest` up to this one.
  std::vector<ForkState> states_from(uint64_t oldest) const;
  std::optional<timespec> time_of_change(uint32_t sample) const;
  // The position of the shard's first sample.
  uint32_t start_of(size_t shard) const;
  // Whether the shard's samples and these of their columns are just as the base has them.
  bool is_untouched(size_t shard, std::span<const size_t> columns) const;
  void check_history(CheckResult& result) const;

  ForkFilePtr file_;
  ForkState state_;
  std::shared_ptr<const ForkBase> base_;
  SetName name_;
  std::vector<uint32_t> shard_slots_;    // The first of each shard, and the end.
  std::vector<const ForkColumn*> held_;  // By column of the schema. Null if it holds nothing.
  std::shared_ptr<const ForkOrder> order_;
  std::unique_ptr<const Overlay> overlay_;
};

}  // namespace shardfs
