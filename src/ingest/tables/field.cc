#include "ingest/tables/field.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/value.h"

namespace shardfs {
namespace {

enum Look : unsigned {
  kGap = 1U << 0U,
  kInteger = 1U << 1U,
  kWideInteger = 1U << 2U,  // Fits int64, but not a float.
  kFloat = 1U << 3U,
  kLongFloat = 1U << 4U,  // Infinite, or with more digits than SQLite prints.
  kWord = 1U << 5U,
  kScalar = 1U << 6U,
  kArray = 1U << 7U,
  kLongInteger = 1U << 8U,  // Fits a float, with more digits than SQLite prints of one.
  kEmptyList = 1U << 9U,
  kGapMark = 1U << 10U,
  kThousands = 1U << 11U,
};
constexpr unsigned kFractional = kGap | kFloat | kLongFloat;
constexpr size_t kIndexDigits = 15;
constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

Look integer_look(std::string_view text) {
  if (text == "-0") return kFloat;
  if (text.size() <= kIndexDigits) return kInteger;
  const auto value = parse_integer(text);
  if (!value) return kWord;
  return *value > kLargestExactInteger || *value < -kLargestExactInteger ? kWideInteger
                                                                         : kLongInteger;
}

// The digits from the first to the last that is not 0.
size_t significant_digits(std::string_view mantissa) {
  const size_t first = mantissa.find_first_of("123456789");
  if (first == std::string_view::npos) return 0;
  const size_t end = mantissa.find_last_of("123456789") + 1;
  return std::ranges::count_if(mantissa.substr(first, end - first), is_digit);
}

bool is_gap_mark(std::string_view text) { return text == "?" || text == "\\N" || text == "<NA>"; }

// For what is not plain digits around a point: exponents, many digits, infinity.
Look rare_look(std::string_view text) {
  if (is_gap(text)) return kGap;
  const auto value = parse_double(text);
  if (!value || std::isnan(*value)) return kWord;
  const size_t digits = significant_digits(text.substr(0, text.find_first_of("eE")));
  if (*value == 0) return digits == 0 ? kFloat : kWord;
  return std::isnormal(*value) && digits <= kIndexDigits ? kFloat : kLongFloat;
}

Look look_of(std::string_view text) {
  const size_t start = text.starts_with('-') ? 1 : 0;
  size_t at = start;
  while (at < text.size() && is_digit(text[at])) ++at;
  if (at == start) return rare_look(text);
  if (at - start > 1 && text[start] == '0') return kWord;
  if (at == text.size()) return integer_look(text);
  if (text[at] == '.') {
    for (++at; at < text.size() && is_digit(text[at]);) ++at;
  }
  return at == text.size() && at <= kIndexDigits ? kFloat : rare_look(text);
}

// Without thousands separators, and with a decimal point.
std::string plain_number(const Field& field) {
  std::string text = field.text;
  std::erase(text, field.kind == Field::Kind::kGrouped ? ',' : '.');
  std::ranges::replace(text, ',', '.');
  return text;
}

template <typename Visit>
void for_each_element(std::string_view list, Visit&& visit) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(','), list.size());
    visit(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
}

// The list as JSON has it.
std::string list_text(const Field& field) {
  if (field.text.empty()) return "[]";
  const size_t rank = field.shape.size();
  std::string text(rank, '[');
  size_t position = 0;
  for_each_element(field.text, [&](std::string_view element) {
    if (position > 0) {
      size_t closed = 0;
      for (size_t rest = position; closed + 1 < rank; ++closed) {
        const auto length = static_cast<size_t>(field.shape[rank - 1 - closed]);
        if (rest % length != 0) break;
        rest /= length;
      }
      text.append(closed, ']').append(",").append(closed, '[');
    }
    text += element;
    ++position;
  });
  return text.append(rank, ']');
}

double to_float32(std::string_view text, Look look) {
  const auto value = parse_float(text);
  if (!value) refuse("{} overflows float32", quote(text));
  // The shortest form of a large float32 looks like an integer that it does not equal.
  if ((look & kFractional) != 0 || value_text(Type::kFloat32, double{*value}) == text)
    return *value;
  return as_double(convert_number(*parse_integer(text), Type::kFloat32));
}

ValueView to_number(std::string_view text, Type type) {
  const bool is_float = type == Type::kFloat32 || type == Type::kFloat64;
  // A plus sign keeps a column from being guessed numeric, but is harmless in one that is.
  text = without_plus(text);
  const Look look = look_of(text);
  if (look == kGap) {
    if (!is_float) refuse("{} is a gap, which {} cannot hold", quote(text), type_name(type));
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (look == kWord) {
    if (parse_double(text)) refuse("{} would lose digits as {}", quote(text), type_name(type));
    refuse("{} is not a number, and the column is {}", quote(text), type_name(type));
  }
  if (type == Type::kFloat32) return to_float32(text, look);
  if ((look & kFractional) == 0) return convert_number(*parse_integer(text), type);
  const double value = *parse_double(text);
  if (is_float) return value;
  if (std::abs(value) >= static_cast<double>(kLargestExactInteger)) {
    refuse("{} is not an exact {}", quote(text), type_name(type));
  }
  return convert_number(value, type);
}

ValueView scalar_number(const Field& field, Type type) {
  const bool is_plain =
      field.kind != Field::Kind::kDecimalComma && field.kind != Field::Kind::kGrouped;
  return is_plain ? to_number(field.text, type) : to_number(plain_number(field), type);
}

// A flat list may fill any shape that has as many elements.
bool fits_shape(const std::vector<int64_t>& shape, const Column& column) {
  return shape.size() <= 1 || std::ranges::equal(shape, column.shape, [](int64_t a, int64_t b) {
           return a == b || b == -1;
         });
}

std::string to_array(const Column& column, const Field& field) {
  std::string elements;
  if (field.kind == Field::Kind::kList) {
    for_each_element(field.text, [&](std::string_view element) {
      append_element(elements, column.type, to_number(element, column.type));
    });
  } else if (is_gap(field.text) && !is_single_valued(column)) {
    refuse("the list is missing, and the column is {}", describe(column));
  } else {
    append_element(elements, column.type, scalar_number(field, column.type));
  }
  const uint64_t count = elements.size() / element_size(column.type);
  const uint64_t unit = fixed_elements(column);
  if (!fits_shape(field.shape, column) ||
      (has_fixed_shape(column) ? count != unit : count % unit != 0)) {
    refuse("{} does not have the shape of {}",
           quote(field.kind == Field::Kind::kList ? list_text(field) : field.text),
           describe(column));
  }
  return elements;
}

}  // namespace

bool is_gap(std::string_view text) {
  constexpr std::array<std::string_view, 6> kGaps = {"na", "n/a", "#n/a", "nan", "-nan", "null"};
  return text.empty() || is_gap_mark(text) || std::ranges::any_of(kGaps, [&](std::string_view gap) {
           return gap.size() == text.size() && equal_ignoring_case(gap, text);
         });
}

std::string_view without_plus(std::string_view number) {
  return number.substr(number.size() > 1 && number[0] == '+' && number[1] != '-' ? 1 : 0);
}

void TypeGuess::observe(const Field& field) {
  if ((seen_ & kWord) != 0) return;
  if (field.kind == Field::Kind::kList) {
    seen_ |= field.text.empty() ? kArray | kEmptyList : kArray;
    for_each_element(field.text, [&](std::string_view element) { seen_ |= look_of(element); });
    merge_shape(field.shape);
  } else if (field.kind == Field::Kind::kUntyped) {
    const Look look = look_of(field.text);
    seen_ |= kScalar | look;
    if (look == kGap && is_gap_mark(field.text)) seen_ |= kGapMark;
  } else if (field.kind == Field::Kind::kText) {
    seen_ |= kScalar | kWord;
  } else {
    const std::string number = plain_number(field);
    seen_ |= kScalar | look_of(number);
    if (number.size() < field.text.size()) seen_ |= kThousands;
  }
}

void TypeGuess::merge(const TypeGuess& other) {
  seen_ |= other.seen_;
  if (!other.shape_.empty()) merge_shape(other.shape_);
}

void TypeGuess::merge_shape(const std::vector<int64_t>& shape) {
  const auto is_empty = [](const auto& lengths) { return lengths.size() == 1 && lengths[0] == 0; };
  if (shape_.empty() || shape_ == shape) {
    shape_ = shape;
  } else if (is_empty(shape_) || is_empty(shape)) {
    if (is_empty(shape_)) shape_ = shape;
    shape_[0] = -1;
  } else if (shape_.size() == shape.size()) {
    for (size_t i = 0; i < shape.size(); ++i) shape_[i] = shape_[i] == shape[i] ? shape[i] : -1;
  } else {
    seen_ |= kWord;
  }
  if (std::ranges::count(shape_, -1) > 1) seen_ |= kWord;
}

bool TypeGuess::is_text() const {
  const auto has = [&](unsigned looks) { return (seen_ & looks) != 0; };
  return seen_ == 0 || has(kWord) || (has(kScalar) && has(kArray)) ||
         (has(kWideInteger) && has(kFractional));
}

bool TypeGuess::has_gaps() const { return (seen_ & kGap) != 0; }

bool TypeGuess::has_gap_marks() const { return (seen_ & kGapMark) != 0; }

bool TypeGuess::has_thousands() const { return (seen_ & kThousands) != 0; }

bool TypeGuess::has_empty_lists() const { return (seen_ & kEmptyList) != 0; }

bool TypeGuess::has_numbers() const {
  return (seen_ & (kInteger | kLongInteger | kWideInteger | kFloat | kLongFloat)) != 0;
}

Column TypeGuess::column(std::string name) const {
  if (is_text() || (has_gap_marks() && !has_numbers())) return {std::move(name), Type::kString};
  Column column{std::move(name), (seen_ & kFractional) != 0 ? Type::kFloat64 : Type::kInt64,
                shape_};
  std::ranges::replace(column.shape, int64_t{0}, int64_t{-1});
  return column;
}

bool TypeGuess::survives_index() const {
  return is_text() || (seen_ & kFractional) == 0 ||
         (seen_ & (kGap | kLongFloat | kLongInteger)) == 0;
}

Value to_value(const Column& column, const Field& field) {
  if (column.type == Type::kBytes) refuse("the column holds bytes, which text cannot fill");
  const bool is_list = field.kind == Field::Kind::kList;
  if (column.type == Type::kString) return is_list ? list_text(field) : field.text;
  if (column.is_array()) return to_array(column, field);
  if (is_list)
    refuse("{} is a list, and the column is {}", quote(list_text(field)), describe(column));
  return copy_of(scalar_number(field, column.type));
}

}  // namespace shardfs
