#include "ingest/tables/field.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/value.h"
#include "ingest/tables/csv/decimal_mark.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {
namespace {

enum Look : unsigned {
  kGap = 1U << 0U,
  kInteger = 1U << 1U,
  kWideInteger = 1U << 2U,  // Fits int64, but not a float.
  kFloat = 1U << 3U,
  kInfinity = 1U << 4U,
  kWord = 1U << 5U,
  kScalar = 1U << 6U,
  kArray = 1U << 7U,
  kGapMark = 1U << 8U,
  kThousands = 1U << 9U,
  // The kinds of words.
  kCode = 1U << 10U,           // Digits that no number holds, such as 007.
  kForeignNumber = 1U << 11U,  // Such as 1,5 or 1 234, which `decimal` makes a number.
  kAmount = 1U << 12U,         // Such as $12.50, 7%, +5 or (3.5).
  kNumberAsText = 1U << 13U,   // Such as the JSON string "5".
  kPlainWord = 1U << 14U,
  kNan = 1U << 15U,     // A gap that only a float can hold: nan itself, or one inside a list.
  kNested = 1U << 16U,  // A word that is a JSON object, or a list that no array holds.
};
constexpr unsigned kFractional = kGap | kFloat | kInfinity;
constexpr unsigned kNumeric = kInteger | kWideInteger | kFloat | kInfinity;
constexpr size_t kSafeDigits = 15;
constexpr size_t kFewWords = 4;

Look integer_look(std::string_view text) {
  if (text == "-0") return kFloat;
  if (text.size() <= kSafeDigits) return kInteger;
  const auto value = parse_integer(text);
  if (!value) return kWord;
  return is_exact_as_double(*value) ? kInteger : kWideInteger;
}

bool is_gap_mark(std::string_view text) { return text == "?" || text == "\\N" || text == "<NA>"; }

bool is_nan_word(std::string_view text) {
  return equal_ignoring_case(text, "nan") || equal_ignoring_case(text, "-nan");
}

// For what is not plain digits around a point: exponents, many digits, infinity.
Look rare_look(std::string_view text) {
  if (is_gap(text)) return kGap;
  const auto value = parse_double(text);
  if (!value || std::isnan(*value)) return kWord;
  if (std::isinf(*value)) return kInfinity;
  const bool is_too_small =
      *value == 0 && text.find_first_of("123456789") < text.find_first_of("eE");
  return is_too_small ? kWord : kFloat;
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
  return at == text.size() && at <= kSafeDigits ? kFloat : rare_look(text);
}

bool has_marks(const TableField& field) {
  return field.kind == FieldKind::kDecimalComma || field.kind == FieldKind::kGrouped;
}

std::string without_marks(const TableField& field) {
  return plain_number(field.text, field.kind == FieldKind::kGrouped ? '.' : ',');
}

Look word_look(std::string_view text) {
  constexpr std::string_view kMarks =
      "0123456789.,'+%$() \u00A0\u202F\u2212\u2019€£¥₹０１２３４５６７８９．";
  if (is_digits(text) && (text[0] == '0' || text.size() > kSafeDigits)) return kCode;
  const std::string_view whole = text;
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text.ends_with('-')) text.remove_suffix(1);
  if (text.find_first_not_of(kMarks) != std::string_view::npos) return kPlainWord;
  for (const char decimal : {'.', ','}) {
    if (has_spaced_thousands(whole, decimal)) return kForeignNumber;
  }
  if (is_comma_number(whole) || has_thousands(whole, ',') || decimal_mark(whole) == ',')
    return kForeignNumber;
  const bool has_digit = std::ranges::any_of(text, is_digit) || (text >= "０" && text < "：");
  const bool is_list =
      text.find_first_not_of("0123456789, ") == std::string_view::npos && !is_digits(text);
  const bool is_dotted = std::ranges::count(text, '.') > 1 && !has_thousands(text, '.');
  return has_digit && !is_list && !is_dotted ? kAmount : kPlainWord;
}

template <typename Visit>
void for_each_element(std::string_view list, Visit&& visit) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(','), list.size());
    visit(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
}

// Gives the list's first elements as numbers, for as long as they are plain digits that any integer
// type holds, as tokens are. Returns the rest of the list.
template <typename Visit>
std::string_view take_small_numbers(std::string_view list, Visit&& visit) {
  constexpr size_t kMostDigits = 9;
  while (true) {
    size_t end = 0;
    int32_t number = 0;
    for (; end < std::min(list.size(), kMostDigits) && is_digit(list[end]); ++end)
      number = 10 * number + (list[end] - '0');
    if (end == 0 || end == list.size() || list[end] != ',' || (end > 1 && list[0] == '0'))
      return list;
    visit(number);
    list.remove_prefix(end + 1);
  }
}

// The list as JSON has it.
std::string list_text(const TableField& field) {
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
  if (std::abs(value) >= 0x1p53) {
    refuse("{} is not an exact {}", quote(text), type_name(type));
  }
  return convert_number(value, type);
}

ValueView scalar_number(const TableField& field, Type type) {
  if (field.kind == FieldKind::kMissing) return to_number("", type);
  return has_marks(field) ? to_number(without_marks(field), type) : to_number(field.text, type);
}

// A flat list may fill any shape that has as many elements.
bool fits_shape(const std::vector<int64_t>& shape, const Column& column) {
  return shape.size() <= 1 || std::ranges::equal(shape, column.shape, [](int64_t a, int64_t b) {
           return a == b || b == -1;
         });
}

std::string to_array(const Column& column, const TableField& field) {
  std::string elements;
  if (field.kind == FieldKind::kList) {
    std::string_view rest = field.text;
    if (column.type == Type::kInt64)
      rest = take_small_numbers(rest, [&](int64_t number) { append_little(elements, number); });
    for_each_element(rest, [&](std::string_view element) {
      append_element(elements, column.type, to_number(element, column.type));
    });
  } else if (is_gap(field) && !is_single_valued(column)) {
    refuse("the list is missing, and the column is {}", describe(column));
  } else {
    append_element(elements, column.type, scalar_number(field, column.type));
  }
  const uint64_t count = elements.size() / element_size(column.type);
  const uint64_t unit = fixed_elements(column);
  if (!fits_shape(field.shape, column) ||
      (has_fixed_shape(column) ? count != unit : count % unit != 0)) {
    refuse("{} does not have the shape of {}",
           quote(field.kind == FieldKind::kList ? list_text(field) : field.text), describe(column));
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

bool is_gap(const TableField& field) {
  return field.kind == FieldKind::kMissing ||
         (field.kind == FieldKind::kUntyped && is_gap(field.text));
}

bool lacks_number(const TableField& field) {
  return is_gap(field) && (field.kind == FieldKind::kMissing || !is_nan_word(field.text));
}

void spell_out_nan(TableField& field) {
  if (field.text.empty() && field.kind == FieldKind::kUntyped && !field.is_null && !field.is_absent)
    field.text = "NaN";
}

std::string_view without_plus(std::string_view number) {
  return number.substr(number.size() > 1 && number[0] == '+' && number[1] != '-' ? 1 : 0);
}

void TypeGuess::observe(const TableField& field, uint64_t line) {
  // Past this, the column is text beyond doubt.
  constexpr uint64_t kWordsEnough = 1000;
  if (words_ > numbers_ + kWordsEnough && distinct_words_.size() > kFewWords) return;
  if (words_ > 0 && field.kind == FieldKind::kUntyped &&
      std::ranges::count(distinct_words_, field.text) > 0) {
    ++words_;
    return;
  }
  unsigned looks = 0;
  if (field.kind == FieldKind::kUntyped) {
    looks = kScalar | look_of(field.text);
    if ((looks & kGap) != 0 && is_gap_mark(field.text)) looks |= kGapMark;
    if ((looks & kGap) != 0 && is_nan_word(field.text)) looks |= kNan;
  } else if (field.kind == FieldKind::kList) {
    looks = kArray;
    const auto rest = take_small_numbers(field.text, [&](int32_t) { looks |= kInteger; });
    for_each_element(rest, [&](std::string_view element) { looks |= look_of(element); });
    if ((looks & kGap) != 0) looks |= kNan;
    merge_shape(field.shape);
  } else if (has_marks(field)) {
    const std::string number = without_marks(field);
    looks = kScalar | look_of(number) | (number.size() < field.text.size() ? kThousands : 0U);
  } else {
    looks = field.kind == FieldKind::kText ? kScalar | kWord : kScalar | kGap | kGapMark;
  }
  seen_ |= looks;
  if ((looks & kWord) != 0) {
    observe_word(field, line);
  } else if ((looks & kNumeric) != 0) {
    ++numbers_;
  }
}

void TypeGuess::observe_word(const TableField& field, uint64_t line) {
  if (words_++ == 0) first_word_line_ = line;
  if ((seen_ & kPlainWord) == 0) {
    const Look look = field.kind == FieldKind::kList ? kCode : word_look(field.text);
    const bool is_meant_as_text = field.kind == FieldKind::kText && look != kPlainWord;
    const bool is_nested = field.kind == FieldKind::kText &&
                           ((field.text.starts_with('[') && field.text.ends_with(']')) ||
                            (field.text.starts_with('{') && field.text.ends_with('}')));
    seen_ |= is_nested ? kNested : is_meant_as_text ? kNumberAsText : look;
  }
  add_distinct_word(field.text);
}

void TypeGuess::add_distinct_word(std::string_view text) {
  constexpr size_t kLongestKept = 200;
  text = text.substr(0, kLongestKept);
  if (distinct_words_.size() <= kFewWords && std::ranges::count(distinct_words_, text) == 0)
    distinct_words_.emplace_back(text);
}

void TypeGuess::merge(const TypeGuess& other) {
  seen_ |= other.seen_;
  if (!other.shape_.empty()) merge_shape(other.shape_);
  if (words_ == 0) first_word_line_ = other.first_word_line_;
  numbers_ += other.numbers_;
  words_ += other.words_;
  for (const std::string& word : other.distinct_words_) add_distinct_word(word);
}

void TypeGuess::allow_absent_numbers() {
  if (seen_ == 0) observe({});
  if (has_numbers() && (seen_ & kNan) == 0) seen_ &= ~kGap;
}

void TypeGuess::save(std::string& out) const {
  for (const uint64_t count : {uint64_t{seen_}, numbers_, words_, first_word_line_, shape_.size()})
    append_varint(out, count);
  for (const int64_t length : shape_) append_varint(out, length);
  append_varint(out, distinct_words_.size());
  for (const std::string& word : distinct_words_) append_sized(out, word);
}

TypeGuess TypeGuess::load(std::string_view& bytes) {
  TypeGuess guess;
  guess.seen_ = take_varint(bytes);
  for (uint64_t* count : {&guess.numbers_, &guess.words_, &guess.first_word_line_})
    *count = take_varint(bytes);
  for (uint64_t left = take_varint(bytes); left > 0; --left)
    guess.shape_.push_back(static_cast<int64_t>(take_varint(bytes)));
  for (uint64_t left = take_varint(bytes); left > 0; --left)
    guess.distinct_words_.emplace_back(take_sized(bytes));
  return guess;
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

bool TypeGuess::has_numbers() const { return (seen_ & kNumeric) != 0; }

bool TypeGuess::has_fractions() const { return (seen_ & (kFloat | kInfinity)) != 0; }

bool TypeGuess::may_be_infinite() const { return (seen_ & kInfinity) != 0; }

bool TypeGuess::has_only_amounts() const {
  return (seen_ & (kAmount | kPlainWord | kNested)) == kAmount;
}

void TypeGuess::require_one_kind(std::string_view name) const {
  if (words_ == 0) return;
  const unsigned kinds =
      seen_ & (kCode | kForeignNumber | kAmount | kNumberAsText | kPlainWord | kNested);
  // Ragged lists beside regular ones, as polygons are, are no slips.
  if (kinds == kNested && (seen_ & kArray) != 0) return;
  if ((kinds & kCode) != 0 && !has_fractions()) return;
  const std::string& word = distinct_words_[0];
  const std::string place =
      fmt::format("line {}, column {}: {}", first_word_line_, name, quote(word));
  if (kinds == kForeignNumber) {
    refuse(
        "{} may be a number; give --decimal comma or --decimal point, or --categorical {} to store "
        "the column as text",
        place, name);
  }
  // Any one of these signs is common in a column of names or ids.
  const bool are_near_numbers = (kinds & (kPlainWord | kNested)) == 0;
  const std::array signs = {numbers_ >= words_, distinct_words_.size() <= kFewWords,
                            has_fractions()};
  if (numbers_ == 0 || (!are_near_numbers && std::ranges::count(signs, true) < 2)) return;
  if (kinds == kNumberAsText) {
    refuse(
        "{} is a string, but the column also has {}; correct it, or give --categorical {} to store "
        "the column as text",
        place, count_of(numbers_, "number"), name);
  }
  refuse(
      "{} is no plain number, as {} of the column {}; correct it, give --missing {} if it stands "
      "for a gap, or --categorical {} to store the column as text",
      place, count_of(numbers_, "cell"), numbers_ == 1 ? "is" : "are", quote(word), name);
}

Column TypeGuess::column(std::string name) const {
  if (is_text() || (has_gap_marks() && !has_numbers())) return {std::move(name), Type::kString};
  Column column{std::move(name), (seen_ & kFractional) != 0 ? Type::kFloat64 : Type::kInt64,
                shape_};
  std::ranges::replace(column.shape, int64_t{0}, int64_t{-1});
  return column;
}

Value to_value(const Column& column, const TableField& field) {
  if (column.type == Type::kBytes) refuse("the column holds bytes, which text cannot fill");
  const bool is_list = field.kind == FieldKind::kList;
  if (column.type == Type::kString) return is_list ? list_text(field) : field.text;
  if (column.is_array()) {
    const bool is_json = !is_list && field.text.starts_with('[');
    return is_json ? to_array(column, parse_json_field(field.text)) : to_array(column, field);
  }
  if (is_list)
    refuse("{} is a list, and the column is {}", quote(list_text(field)), describe(column));
  return copy_of(scalar_number(field, column.type));
}

}  // namespace shardfs
