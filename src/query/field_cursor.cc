#include "query/field_cursor.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/fail.h"
#include "dataset/forwarding_cursor.h"
#include "query/computed_field.h"

namespace shardfs {
namespace {

class FieldCursor final : public ForwardingCursor {
 public:
  explicit FieldCursor(const Catalog& catalog)
      : ForwardingCursor(catalog.set(), catalog.set()), catalog_(catalog) {}

  ValueView value(uint64_t sample, size_t column) override {
    if (!catalog_.is_computed(column)) return inner().value(sample, column);
    if (const auto found = computed_value(sample, column)) return *found;
    fail(ENODATA, "{}: sample {} has no {}", set().path(), set().name_of(sample),
         catalog_.column(column).name);
  }

 private:
  struct Known {
    Catalog::Scanned whole;  // Empty while samples are worked out one by one.
    std::optional<uint64_t> sample;
    std::optional<Value> value;
  };

  // A damaged value is there, and throws when it is read.
  bool is_present(uint64_t sample, size_t column) override {
    if (!catalog_.is_computed(column)) return inner().has(sample, column);
    const Catalog::Scanned& whole = known_[column].whole;
    if (whole.pass && std::ranges::binary_search(whole.pass->damaged, sample)) return true;
    try {
      return computed_value(sample, column).has_value();
    } catch (const Error& error) {
      if (error.is_unavailable()) throw;
      return true;
    }
  }

  std::optional<ValueView> computed_value(uint64_t sample, size_t column) {
    Known& known = known_[column];
    if (known.sample != sample) {
      if (!known.whole.pass) known.whole = catalog_.scan_if_due(column);
      if (known.whole.pass && !std::ranges::binary_search(known.whole.pass->damaged, sample)) {
        const uint32_t code = known.whole.field->code(sample);
        if (code == CodedColumn::kNoCode) return std::nullopt;
        return known.whole.field->value(code);
      }
      const auto field = ComputedField::at(set().schema(), column).value_or(ComputedField{});
      // Another cursor, so that the views which this one gave stay valid.
      if (!files_) files_ = set().cursor();
      known.value = MeasuredFile(*files_, sample, field.source).measure(field.measure);
      known.sample = sample;
    }
    if (!known.value) return std::nullopt;
    return view_of(*known.value);
  }

  const Catalog& catalog_;
  std::unique_ptr<Cursor> files_;
  std::map<size_t, Known> known_;
};

}  // namespace

std::unique_ptr<Cursor> field_cursor(const Catalog& catalog) {
  return std::make_unique<FieldCursor>(catalog);
}

}  // namespace shardfs
