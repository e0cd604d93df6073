#include "tree/core/batched_members.h"

#include <algorithm>

#include "base/interrupt.h"
#include "base/system/limits.h"

namespace shardfs {
namespace {

// The set's own cursor is faster, where no computed field can be asked for.
std::unique_ptr<Cursor> cursor_for_view(const Scope& scope) {
  const ViewSettings& settings = scope.view->settings();
  bool is_stored = settings.computed.empty();
  for (const auto& role : {settings.roles.label, settings.roles.weight, settings.roles.init}) {
    if (role && scope.catalog().is_computed(*role)) is_stored = false;
  }
  return is_stored ? scope.set().cursor() : scope.catalog().cursor();
}

// Answers from one row of a batch, and from a cursor of the set for all else.
class BatchRowCursor final : public Cursor {
 public:
  BatchRowCursor(const Scope& scope, const std::vector<size_t>& columns, const Batch& batch)
      : Cursor(scope.set(), true),
        catalog_(scope.catalog()),
        columns_(columns),
        batch_(batch),
        rest_(cursor_for_view(scope)),
        places_(scope.set().schema().columns.size(), kNotRead),
        scalars_(places_.size()) {
    for (uint32_t nth = 0; nth < columns.size(); ++nth) places_[columns[nth]] = nth;
  }

  void move_to(size_t row, uint32_t sample) {
    row_ = row;
    sample_ = sample;
  }

  ValueView value(uint64_t sample, size_t column) override {
    const std::optional<ValueView> found = is_read(sample, column)
                                               ? batch_.value(row_, places_[column])
                                           : is_made(sample, column) ? made(column)
                                                                     : std::nullopt;
    return found ? *found : rest_->value(sample, column);
  }
  // Only those of the batch's columns mean anything.
  std::span<const ValueView> scalars(uint64_t sample) override {
    if (sample != sample_) return rest_->scalars(sample);
    for (size_t nth = 0; nth < columns_.size(); ++nth) {
      if (const auto found = batch_.value(row_, nth)) scalars_[columns_[nth]] = *found;
    }
    return scalars_;
  }
  uint64_t stored_size(uint64_t sample, size_t column) override {
    if (!is_read(sample, column)) return rest_->stored_size(sample, column);
    return std::get<std::string_view>(value(sample, column)).size();
  }
  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return rest_->read_bytes(sample, column, offset, length);
  }
  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    if (!is_read(sample, column)) return rest_->peek(sample, column, length);
    return part_of_bytes(value(sample, column), 0, length);
  }
  uint64_t sample_size(uint64_t sample) override { return rest_->sample_size(sample); }

 private:
  static constexpr uint32_t kNotRead = UINT32_MAX;

  bool is_read(uint64_t sample, size_t column) const {
    return sample == sample_ && column < places_.size() && places_[column] != kNotRead;
  }

  bool is_present(uint64_t sample, size_t column) override {
    if (is_read(sample, column)) return batch_.value(row_, places_[column]).has_value();
    return is_made(sample, column) ? made(column).has_value() : rest_->has(sample, column);
  }

  // Whether it is a computed field of a value in the batch.
  bool is_made(uint64_t sample, size_t column) const {
    const ComputedField* field = catalog_.computed(column);
    return field != nullptr && !field->is_of_sample() && !field->measures_file(set().schema()) &&
           is_read(sample, field->source);
  }

  std::optional<ValueView> made(size_t column) {
    if (computed_cell_ != Cell{sample_, static_cast<uint32_t>(column)}) {
      computed_ = catalog_.computed(column)->value(*this, sample_);
      computed_cell_ = {sample_, static_cast<uint32_t>(column)};
    }
    return computed_ ? std::optional(view_of(*computed_)) : std::optional<ValueView>();
  }

  const Catalog& catalog_;
  const std::vector<size_t>& columns_;
  const Batch& batch_;
  std::unique_ptr<Cursor> rest_;
  std::vector<uint32_t> places_;  // In the batch, by column of the schema.
  std::vector<ValueView> scalars_;
  size_t row_ = 0;
  uint32_t sample_ = 0;
  std::optional<Cell> computed_cell_;
  std::optional<Value> computed_;
};

}  // namespace

BatchedMembers::BatchedMembers(const Scope& scope, const std::vector<size_t>& columns)
    : set_(scope.catalog().shared_set()), members_(scope.view->selection()) {
  if (!is_of_use(*set_)) return;
  for (const size_t column : columns) {
    const ComputedField* field = scope.catalog().computed(column);
    if (field == nullptr) {
      if (scope.column(column).type != Type::kBytes) stored_.push_back(column);
    } else if (!field->is_of_sample() && !field->measures_file(set_->schema())) {
      stored_.push_back(field->source);
    }
  }
  std::ranges::sort(stored_);
  stored_.erase(std::unique(stored_.begin(), stored_.end()), stored_.end());
}

std::shared_ptr<OrderedRows> BatchedMembers::rows(Pace pace) const {
  const std::lock_guard lock(mutex_);
  if (!rows_) {
    const auto sample_at = [members = members_](uint64_t row) { return members->at(row).sample; };
    rows_ =
        std::make_shared<OrderedRows>(*set_, RowOrder{members_->size(), sample_at, stored_, pace});
  }
  return rows_;
}

uint64_t BatchedMembers::stretch_end(uint64_t position) const {
  return stored_.empty() ? members_->size() : rows(Pace::kWholeSoonest)->window_at(position)->end();
}

size_t BatchedMembers::thread_count() const {
  return std::max(core_count(), stored_.empty() ? 1 : rows(Pace::kWholeSoonest)->thread_count());
}

void BatchedMembers::visit(const Scope& scope, uint64_t first, uint64_t end,
                           const VisitorFactory& factory) const {
  if (stored_.empty()) {
    const auto cursor = cursor_for_view(scope);
    const Visitor visitor = factory(*cursor);
    for (; first < end; ++first) visitor(first, members_->at(first));
    return;
  }
  const auto borrowed = batches_.borrow();
  Batch& batch = *borrowed;
  BatchRowCursor cursor(scope, stored_, batch);
  const Visitor visitor = factory(cursor);
  const auto ordered = rows(Pace::kFirstSoon);
  for (RowWindowPtr window; first < end;) {
    check_interrupt();
    if (!window || first >= window->end()) window = ordered->window_at(first);
    const uint64_t count = std::max<uint64_t>(window->batch_rows(), 1);
    window->read_some(first, std::min({first + count, window->end(), end}), batch);
    for (size_t row = 0; row < batch.rows(); ++row, ++first) {
      const Member member = members_->at(first);
      cursor.move_to(row, member.sample);
      visitor(first, member);
    }
  }
}

void BatchedMembers::release() const {
  const std::lock_guard lock(mutex_);
  rows_ = nullptr;
  batches_.clear();
}

}  // namespace shardfs
