#include "dataset/wrappers/other_types.h"

#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/wrappers/with_columns.h"

namespace shardfs {
namespace {

class RetypedValues final : public OwnValues {
 public:
  RetypedValues(const Dataset& set, Cursor& base) : columns_(set.schema().columns), base_(base) {}

  bool has(uint32_t sample, size_t column) override { return base_.has(sample, column); }

  ValueView value(uint32_t sample, size_t column) override {
    const ValueView read = base_.value(sample, column);
    const Column& wanted = columns_[column];
    if (!wanted.is_number()) return read;
    try {
      if (!wanted.is_array()) return convert_number(read, wanted.type);
      elements_.clear();
      append_all(base_.set().schema().columns[column], read, wanted.type);
      array_shape(wanted, elements_.size());
      return elements_;
    } catch (const DataError& error) {
      damaged("{}: sample {}, column {}: {}", base_.set().path(), sample, wanted.name,
              error.what());
    }
  }

 private:
  void append_all(const Column& stored, const ValueView& value, Type type) {
    const auto* bytes = std::get_if<std::string_view>(&value);
    if (bytes == nullptr) return append_element(elements_, type, value);
    if (stored.type == Type::kString) return append_listed(*bytes, type);
    for (size_t i = 0; i < bytes->size() / element_size(stored.type); ++i)
      append_element(elements_, type, element_at(stored.type, *bytes, i));
  }

  // Lists that are nested or empty are read as text, in which NaN is null.
  void append_listed(std::string_view text, Type type) {
    constexpr std::string_view kBetween = "[], ";
    for (size_t at = 0; (at = text.find_first_not_of(kBetween, at)) != std::string_view::npos;) {
      const std::string_view word = text.substr(at, text.find_first_of(kBetween, at) - at);
      at += word.size();
      const auto real = parse_double(word == "null" ? "nan" : word);
      if (!real) refuse("{} is no number", quote(word));
      const auto whole = parse_integer(word);
      append_element(elements_, type, whole ? ValueView(*whole) : ValueView(*real));
    }
  }

  const std::vector<Column>& columns_;
  Cursor& base_;
  std::string elements_;
};

}  // namespace

DatasetPtr with_other_types(const DatasetPtr& set, Schema schema, std::vector<size_t> retyped,
                            std::string fingerprint) {
  const auto open = [](const Dataset& whole, Cursor& base) {
    return std::make_unique<RetypedValues>(whole, base);
  };
  return std::make_shared<WithColumns>(
      set,
      WithColumns::Columns{std::move(schema), std::move(retyped), open, std::move(fingerprint)});
}

}  // namespace shardfs
