#include "dataset/pending/edited_set.h"

#include <algorithm>

namespace shardfs {
namespace {

const PendingValue* pending_value(const EditsBySample& edits, uint64_t sample, size_t column) {
  const auto edit = edits.find(sample);
  if (edit == edits.end()) return nullptr;
  const auto value = edit->second.values.find(column);
  return value == edit->second.values.end() ? nullptr : &value->second;
}

class EditedCursor final : public Cursor {
 public:
  EditedCursor(const Dataset& edited, const Dataset& stored, const EditsBySample& edits)
      : Cursor(edited, true), stored_(stored.cursor()), edits_(edits) {}

  ValueView value(uint64_t sample, size_t column) override {
    const PendingValue* pending = pending_value(edits_, sample, column);
    if (pending == nullptr) return stored_->value(sample, column);
    return pending->held ? view_of(*pending->held) : read_bytes(sample, column, 0, pending->size);
  }

  std::span<const ValueView> scalars(uint64_t sample) override {
    const std::span<const ValueView> stored = stored_->scalars(sample);
    const auto edit = edits_.find(sample);
    if (edit == edits_.end()) return stored;
    scalars_.assign(stored.begin(), stored.end());
    for (const auto& [column, pending] : edit->second.values) {
      if (pending.held) scalars_[column] = view_of(*pending.held);
    }
    return scalars_;
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    const PendingValue* pending = pending_value(edits_, sample, column);
    return pending != nullptr ? pending->size : stored_->stored_size(sample, column);
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const PendingValue* pending = pending_value(edits_, sample, column);
    if (pending == nullptr) return stored_->read_bytes(sample, column, offset, length);
    offset = std::min(offset, pending->size);
    return bytes_ = pending->log->read(pending->offset + offset,
                                       std::min(length, pending->size - offset));
  }

  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    return pending_value(edits_, sample, column) != nullptr ? read_bytes(sample, column, 0, length)
                                                            : stored_->peek(sample, column, length);
  }

  bool is_packed(uint64_t sample, size_t column) override {
    return pending_value(edits_, sample, column) == nullptr && stored_->is_packed(sample, column);
  }

  uint64_t sample_size(uint64_t sample) override { return stored_->sample_size(sample); }

 private:
  bool is_present(uint64_t sample, size_t column) override { return stored_->has(sample, column); }

  std::unique_ptr<Cursor> stored_;
  const EditsBySample& edits_;
  std::vector<ValueView> scalars_;
  std::string bytes_;
};

class EditedSet final : public Dataset {
 public:
  EditedSet(DatasetPtr stored, std::shared_ptr<const EditsBySample> edits)
      : stored_(std::move(stored)), edits_(std::move(edits)) {}

  std::string path() const override { return stored_->path(); }
  std::string format() const override { return stored_->format(); }
  std::vector<ShardFacts> shard_facts() const override { return stored_->shard_facts(); }
  const Schema& schema() const override { return stored_->schema(); }
  uint64_t size() const override { return stored_->size(); }
  uint32_t name_of(uint32_t sample) const override { return stored_->name_of(sample); }
  std::optional<uint32_t> find(uint32_t name) const override { return stored_->find(name); }

  timespec modified(uint64_t sample) const override {
    const auto edit = edits_->find(sample);
    return edit != edits_->end() && edit->second.is_changed() ? edit->second.time
                                                              : stored_->modified(sample);
  }

  std::unique_ptr<Cursor> cursor() const override {
    return std::make_unique<EditedCursor>(*this, *stored_, *edits_);
  }

  uint64_t scan_range(size_t column, uint64_t first, uint64_t end,
                      const ValueSink& sink) const override {
    const auto reader = cursor();
    return stored_->scan_range(column, first, end, [&](uint64_t sample, const ValueView& value) {
      const auto edit = edits_->find(sample);
      if (edit != edits_->end() && edit->second.is_gone(schema())) return;
      const bool is_set = edit != edits_->end() && edit->second.values.contains(column);
      sink(sample, is_set ? reader->single_value(sample, column) : value);
    });
  }

 private:
  DatasetPtr stored_;
  std::shared_ptr<const EditsBySample> edits_;
};

}  // namespace

DatasetPtr edited_set(DatasetPtr set, std::shared_ptr<const EditsBySample> edits) {
  return std::make_shared<EditedSet>(std::move(set), std::move(edits));
}

}  // namespace shardfs
