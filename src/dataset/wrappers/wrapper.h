#pragma once

#include "dataset/dataset.h"

namespace shardfs {

// The values that a wrapper has in place of its base's, by the wrapper's positions. One thread uses
// it. A view that it returns must last as long as one of a Cursor.
class OwnValues {
 public:
  virtual ~OwnValues() = default;

  // If this is false, covers() is false for all the sample's columns.
  virtual bool touches(uint32_t /*sample*/) { return true; }
  // Whether the wrapper answers for this cell. The other methods are asked only if it does.
  virtual bool covers(uint32_t /*sample*/, size_t /*column*/) { return true; }
  virtual bool has(uint32_t /*sample*/, size_t /*column*/) { return true; }
  virtual ValueView value(uint32_t sample, size_t column) = 0;
  // The next two are for blob columns. Override them if they need not read the whole value.
  virtual uint64_t size(uint32_t sample, size_t column);
  virtual std::string_view read(uint32_t sample, size_t column, uint64_t offset, uint64_t length);
  virtual std::string_view peek(uint32_t sample, size_t column, uint64_t length) {
    return read(sample, column, 0, length);
  }
};

// Consecutive samples of a wrapper that are consecutive in its base too, or that it all lacks.
struct BaseRun {
  std::optional<uint32_t> first;  // In the base.
  uint32_t length = 1;
};

// A set that is another set, its base, except for some values. It passes on every question that
// does not depend on those values, and routes each read to the base or to its OwnValues.
class Wrapper : public Dataset {
 public:
  const Dataset& base() const { return *base_; }
  // The base's column of the same name and type.
  std::optional<size_t> base_column(size_t column) const { return columns_[column].in_base; }
  // Whether the wrapper may have values of its own in this column, for samples that the base has.
  bool may_change(size_t column) const { return columns_[column].may_be_own; }
  // Whether telling the size of a value takes as long as making it, so that listings leave it out.
  virtual bool is_costly(size_t /*column*/) const { return false; }
  // The sample's position in the base, if the base has it.
  std::optional<uint32_t> base_sample(uint32_t sample) const { return base_run(sample).first; }
  // The same for a run that starts with the sample. It need not be the longest.
  virtual BaseRun base_run(uint32_t sample) const { return {sample, UINT32_MAX - sample}; }

  std::string path() const override { return base_->path(); }
  bool is_remote() const final { return base_->is_remote(); }
  std::string format() const override { return base_->format(); }
  std::vector<ShardFacts> shard_facts() const override { return base_->shard_facts(); }
  std::vector<std::string> warnings() const override { return base_->warnings(); }
  const Schema& schema() const final { return schema_ ? *schema_ : base_->schema(); }
  uint64_t size() const override { return base_->size(); }
  uint32_t name_of(uint32_t sample) const override { return base_->name_of(sample); }
  std::optional<uint32_t> find(uint32_t name) const override { return base_->find(name); }
  uint64_t names_given() const override { return base_->names_given(); }
  timespec modified(uint64_t sample) const override { return base_->modified(sample); }
  uint64_t history_bytes() const override { return base_->history_bytes(); }
  std::vector<const Dataset*> origins() const final { return base_->origins(); }
  bool prefers_batches() const final { return base_->prefers_batches(); }
  std::unique_ptr<Cursor> cursor() const final;
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  ValueBounds bounds(uint32_t sample, size_t column) const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

 protected:
  // Without a schema, it has the base's. `made_columns` are those that it works out from the base's
  // samples. Without that list, it may replace any value, and may have other samples than the base.
  Wrapper(DatasetPtr base, std::optional<Schema> schema,
          const std::optional<std::vector<size_t>>& made_columns);

  // The base's columns, at the same positions, under the names that `renamed` gives them.
  Wrapper(DatasetPtr base, Schema renamed);

  const DatasetPtr& shared_base() const { return base_; }
  // Promises that the samples of the base have their own values in no other columns than these.
  void replace_only(const std::vector<size_t>& columns);

 private:
  friend class WrapperCursor;

  struct ColumnOrigin {
    std::optional<size_t> namesake;  // In the base, of any type.
    std::optional<size_t> in_base;
    bool may_be_own = false;  // For a sample that the base has.
  };

  // The result may keep the reference to the base's cursor. By default it covers no cell.
  virtual std::unique_ptr<OwnValues> own_values(Cursor& base) const;

  void merge_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                    const DamageSink& on_damage) const;

  DatasetPtr base_;
  std::optional<Schema> schema_;
  bool replaces_values_;
  bool has_lost_columns_ = false;
  std::vector<ColumnOrigin> columns_;
  std::vector<size_t> lost_blobs_;  // The base's blob columns that are dropped or get another type.
};

// Gives Wrapper::base_sample(), and is faster for a sample that follows the last. For one thread.
class BasePositions {
 public:
  explicit BasePositions(const Wrapper& wrapper) : wrapper_(wrapper) {}

  std::optional<uint32_t> operator()(uint32_t sample) {
    if (sample < first_ || sample - first_ >= run_.length) {
      run_ = wrapper_.base_run(sample);
      first_ = sample;
    }
    return run_.first ? std::optional(*run_.first + (sample - first_)) : std::nullopt;
  }

 private:
  const Wrapper& wrapper_;
  uint32_t first_ = 0;
  BaseRun run_ = {{}, 0};
};

class WrapperCursor final : public Cursor {
 public:
  explicit WrapperCursor(const Wrapper& wrapper);

  // Whether the value is the wrapper's, and not the base's.
  bool is_own(uint64_t sample, size_t column);

  ValueView value(uint64_t sample, size_t column) override;
  std::span<const ValueView> scalars(uint64_t sample) override;
  void verify(uint64_t sample) override;
  uint64_t stored_size(uint64_t sample, size_t column) override;
  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override;
  uint64_t plain_size(uint64_t sample, size_t column) override;
  std::string_view read_plain(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override;
  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override;
  // It is never much less than the sample takes.
  uint64_t sample_size(uint64_t sample) override;
  Spelling spelling(uint64_t sample, size_t column) override;

 private:
  bool is_present(uint64_t sample, size_t column) override;
  void seek(uint64_t sample);
  bool hides_base_value(uint64_t sample);
  // Where the base has this column of the current sample.
  Cell base_cell(size_t column) const;

  const Wrapper& wrapper_;
  std::unique_ptr<Cursor> base_;
  std::unique_ptr<OwnValues> own_;
  BasePositions positions_{wrapper_};
  uint64_t sample_ = UINT64_MAX;
  std::optional<uint32_t> in_base_;
  std::vector<ValueView> scalars_;
};

}  // namespace shardfs
