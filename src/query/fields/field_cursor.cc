// The set's cursor, which also gives the computed fields.

#include <algorithm>
#include <map>
#include <optional>

#include "base/fail.h"
#include "query/fields/catalog.h"
#include "query/fields/computed_field.h"

namespace shardfs {
namespace {

class FieldCursor final : public Cursor {
 public:
  explicit FieldCursor(const Catalog& catalog)
      : Cursor(catalog.set(), true), catalog_(catalog), stored_(catalog.set().cursor()) {}

  ValueView value(uint64_t sample, size_t column) override {
    if (!catalog_.is_computed(column)) return stored_->value(sample, column);
    if (const auto found = computed_value(sample, column)) return *found;
    fail(ENODATA, "{}: sample {} has no {}", set().path(), set().name_of(sample),
         catalog_.column(column).name);
  }

  std::span<const ValueView> scalars(uint64_t sample) override { return stored_->scalars(sample); }
  void verify(uint64_t sample) override { stored_->verify(sample); }
  uint64_t stored_size(uint64_t sample, size_t column) override {
    return stored_->stored_size(sample, column);
  }
  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return stored_->read_bytes(sample, column, offset, length);
  }
  uint64_t plain_size(uint64_t sample, size_t column) override {
    return stored_->plain_size(sample, column);
  }
  std::string_view read_plain(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return stored_->read_plain(sample, column, offset, length);
  }
  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    return stored_->peek(sample, column, length);
  }
  uint64_t sample_size(uint64_t sample) override { return stored_->sample_size(sample); }

 private:
  struct FieldState {
    Catalog::Scanned whole;  // Empty while samples are worked out one by one.
    std::optional<uint64_t> sample;
    std::optional<Value> value;
  };

  // A damaged value is there, and throws when it is read.
  bool is_present(uint64_t sample, size_t column) override {
    if (!catalog_.is_computed(column)) return stored_->has(sample, column);
    const Catalog::Scanned& whole = known_[column].whole;
    if (whole.pass && std::ranges::binary_search(whole.pass->damaged, sample)) return true;
    try {
      return computed_value(sample, column).has_value();
    } catch (const DataError&) {
      return true;
    }
  }

  std::optional<ValueView> computed_value(uint64_t sample, size_t column) {
    FieldState& known = known_[column];
    if (known.sample != sample) {
      const ComputedField& field = *catalog_.computed(column);
      if (!known.whole.pass && field.measures_file(set().schema()))
        known.whole = catalog_.scan_if_due(column);
      if (known.whole.pass && !std::ranges::binary_search(known.whole.pass->damaged, sample)) {
        const uint32_t code = known.whole.field->code(sample);
        if (code == CodedColumn::kNoCode) return std::nullopt;
        return known.whole.field->value(code);
      }
      // Another cursor, so that the views which this one gave stay valid.
      if (!files_) files_ = set().cursor();
      known.value = field.value(*files_, sample);
      known.sample = sample;
    }
    if (!known.value) return std::nullopt;
    return view_of(*known.value);
  }

  const Catalog& catalog_;
  std::unique_ptr<Cursor> stored_;
  std::unique_ptr<Cursor> files_;
  std::map<size_t, FieldState> known_;
};

}  // namespace

std::unique_ptr<Cursor> Catalog::cursor() const { return std::make_unique<FieldCursor>(*this); }

}  // namespace shardfs
