#include "formats/arrow/values.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/typed/source_type.h"
#include "io/remote/digest.h"

namespace shardfs::columnar {
namespace {

constexpr int64_t kSecondsOfDay = 86'400;
constexpr int kNanoseconds = 9;

int64_t ticks_of_second(int scale) {
  int64_t ticks = 1;
  for (int i = 0; i < scale; ++i) ticks *= 10;
  return ticks;
}

// The remainder is never negative.
std::pair<int64_t, int64_t> divide_down(int64_t number, int64_t divisor) {
  const int64_t rest = number % divisor;
  return rest < 0 ? std::pair(number / divisor - 1, rest + divisor)
                  : std::pair(number / divisor, rest);
}

std::string decimal_text(std::string_view digits, int64_t scale) {
  constexpr int kMostDigits = 76;
  if (scale == 0) return std::string(digits);
  if (scale < 0 || scale > kMostDigits) return fmt::format("{}e{}", digits, -scale);
  const bool is_negative = digits.starts_with('-');
  std::string text = fmt::format("{:0>{}}", digits.substr(is_negative ? 1 : 0), scale + 1);
  return (is_negative ? "-" : "") + text.insert(text.size() - scale, ".");
}

std::string date_text(int64_t days) {
  // The calendar repeats every 400 years, and the library's ends at the year 32767.
  const auto [cycles, day] = divide_down(days, 146'097);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
  const int64_t year = int{date.year()} + 400 * cycles;
  return fmt::format("{}{:04}-{:02}-{:02}",
                     year < 0      ? "-"
                     : year > 9999 ? "+"
                                   : "",
                     std::abs(year), unsigned{date.month()}, unsigned{date.day()});
}

std::string time_text(int64_t ticks, int scale) {
  const auto [seconds, fraction] = divide_down(ticks, ticks_of_second(scale));
  if (seconds < 0 || seconds > kSecondsOfDay) damaged("a time lies outside the day");
  return fmt::format("{:02}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     scale > 0 ? fmt::format(".{:0{}}", fraction, scale) : "");
}

std::string timestamp_text(int64_t ticks, int scale, int64_t first_day = 0) {
  const auto [days, time] = divide_down(ticks, kSecondsOfDay * ticks_of_second(scale));
  return date_text(first_day + days) + 'T' + time_text(time, scale);
}

std::string seconds_text(int64_t ticks, int scale) {
  return decimal_text(std::to_string(ticks), scale) + 'S';
}

std::string interval_text(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto first = reader.little<int32_t>();
  if (reader.remaining() == 0) return fmt::format("P{}M", first);
  const auto second = reader.little<int32_t>();
  if (reader.remaining() == 0) return fmt::format("P{}DT{}", first, seconds_text(second, 3));
  return fmt::format("P{}M{}DT{}", first, second,
                     seconds_text(reader.little<int64_t>(), kNanoseconds));
}

std::string held_text(const Field& leaf, std::string_view held) {
  constexpr int64_t kJulianEpoch = 2'440'588;
  switch (leaf.kind) {
    case StoredKind::kDecimal:
      return decimal_text(held, leaf.scale);
    case StoredKind::kInterval:
      return interval_text(held);
    case StoredKind::kImpalaTimestamp: {
      ByteReader reader(held);
      const auto time = reader.little<int64_t>();
      return timestamp_text(time, kNanoseconds, reader.little<int32_t>() - kJulianEpoch);
    }
    case StoredKind::kBytes:
      return as_base64(held);
    default:
      if (!is_utf8(held)) damaged("{} is not UTF-8", quote(held));
      return std::string(held);
  }
}

std::string integer_text(const Field& leaf, int64_t number) {
  switch (leaf.kind) {
    case StoredKind::kBoolean:
      return number == 0 ? "false" : "true";
    case StoredKind::kUnsigned64:
      return std::to_string(static_cast<uint64_t>(number));
    case StoredKind::kDate:
      return date_text(number);
    case StoredKind::kDateInMilliseconds:
      if (number % (kSecondsOfDay * 1000) != 0) return timestamp_text(number, 3);
      return date_text(number / (kSecondsOfDay * 1000));
    case StoredKind::kTime:
      return time_text(number, leaf.scale);
    case StoredKind::kTimestamp:
      return timestamp_text(number, leaf.scale) + (leaf.is_utc ? "Z" : "");
    case StoredKind::kDuration:
      if (number < 0) return "-PT" + seconds_text(number, leaf.scale).substr(1);
      return "PT" + seconds_text(number, leaf.scale);
    default:
      return std::to_string(number);
  }
}

// As Python's json module writes them, since null would not tell NaN from a missing number.
std::string real_text(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  return json_text(number);
}

std::string leaf_text(const Field& leaf, const Entries& entries, uint32_t value) {
  if (leaf.kind == StoredKind::kStruct) return "{}";
  if (leaf.kind == StoredKind::kNull) return "null";
  if (is_held_as_text(leaf.kind)) return held_text(leaf, entries.texts[value]);
  const ValueView number = number_at(leaf.kind, entries, value);
  if (const auto* real = std::get_if<double>(&number)) return real_text(*real);
  return integer_text(leaf, std::get<int64_t>(number));
}

// Puts a nested value together from its leaves' levels.
class JsonAssembler {
 public:
  JsonAssembler(std::string& out, const Field& top, std::span<LeafRow> leaves)
      : out_(out), first_leaf_(top.first_leaf), leaves_(leaves) {}

  void write(const Field& field, bool is_pair = false) {
    poll_();
    if (out_.size() > kMaxDecodedBytes) {
      fail(EFBIG, "its text is past the limit of {}", size_text(kMaxDecodedBytes));
    }
    const int level = next_level(field.first_leaf);
    if (level < field.defined_at) return write_hollow(field, level, "null");
    if (field.children.empty()) return write_leaf(field, level);
    if (!field.is_list()) return write_members(field, is_pair);
    if (level == field.defined_at) return write_hollow(field, level, "[]");
    const LeafRow& first = leaves_[field.first_leaf - first_leaf_];
    char separator = '[';
    do {
      out_ += std::exchange(separator, ',');
      write(field.children[0], field.kind == StoredKind::kMap);
    } while (first.at.entry < first.end.entry &&
             first.entries->repetitions[first.at.entry] == field.repeated_at);
    out_ += ']';
  }

  static void require_agreement(bool agree) {
    if (!agree) damaged("the parts of a nested value do not agree");
  }

 private:
  int next_level(uint32_t leaf) const {
    const LeafRow& row = leaves_[leaf - first_leaf_];
    require_agreement(row.at.entry < row.end.entry);
    return row.entries->definitions[row.at.entry];
  }

  // A null or an empty list is one entry in each leaf below it.
  void write_hollow(const Field& field, int level, std::string_view text) {
    for (uint32_t leaf = field.first_leaf; leaf < field.end_leaf; ++leaf) {
      require_agreement(next_level(leaf) == level);
      ++leaves_[leaf - first_leaf_].at.entry;
    }
    out_ += text;
  }

  void write_members(const Field& field, bool is_pair) {
    char separator = is_pair ? '[' : '{';
    for (const Field& child : field.children) {
      out_ += std::exchange(separator, ',');
      if (!is_pair) out_ += json_text(child.name) + ':';
      write(child);
    }
    out_ += is_pair ? ']' : '}';
  }

  void write_leaf(const Field& leaf, int level) {
    require_agreement(level == leaf.defined_at);
    LeafRow& row = leaves_[leaf.first_leaf - first_leaf_];
    ++row.at.entry;
    std::string text = leaf_text(leaf, *row.entries, row.at.value++);
    const bool is_quoted = leaf.kind >= StoredKind::kDate && leaf.kind < StoredKind::kNull;
    out_ += is_quoted ? json_text(std::move(text)) : text;
  }

  std::string& out_;
  uint32_t first_leaf_;
  std::span<LeafRow> leaves_;
  InterruptPoll poll_;
};

// A list of a fixed size has that size only by the schema's word, as has a list that the metadata
// gives a shape. `shape` is the value's.
void require_even_lists(const Field& field, std::span<const int64_t> shape,
                        std::span<const int16_t> repetitions) {
  size_t size = repetitions.size();  // Of one list at this depth, in elements.
  for (const Field* list = &field; list->children[0].is_list(); list = &list->children[0]) {
    for (size_t i = 0; i < std::max<size_t>(list->shape.size(), 1); ++i) {
      size /= shape.front();
      shape = shape.subspan(1);
    }
    const auto starts_list = [&](int16_t level) { return level <= list->repeated_at; };
    bool is_even = std::ranges::count_if(repetitions, starts_list) * size == repetitions.size();
    for (size_t at = 0; is_even && at < repetitions.size(); at += size)
      is_even = starts_list(repetitions[at]);
    if (!is_even) damaged("its lists do not have the shape that the file gives them");
  }
}

}  // namespace

ValueView number_at(StoredKind kind, const Entries& entries, uint32_t value) {
  const Type integer = number_width(kind) == 4 ? Type::kInt32 : Type::kInt64;
  const Type real = kind == StoredKind::kFloat32 ? Type::kFloat32 : Type::kFloat64;
  const bool is_real = kind == StoredKind::kFloat32 || kind == StoredKind::kFloat64;
  return element_at(is_real ? real : integer, entries.numbers, value);
}

std::string_view array_elements(const Column& column, const Field& field, const LeafRow& row,
                                std::string& scratch) {
  const Field* innermost = &field;
  while (innermost->children[0].is_list()) innermost = &innermost->children[0];
  const Field& leaf = innermost->children[0];
  const bool is_empty = row.entries->definitions[row.at.entry] == leaf.empty_at;
  const size_t count = row.end.entry - row.at.entry - (is_empty ? 1 : 0);
  const size_t width = element_size(column.type);
  if (count != row.end.value - row.at.value || (count > 0 && leaf.kind == StoredKind::kNull)) {
    damaged("a list holds a null, though the file says that none does");
  }
  const std::vector<int64_t> shape = array_shape(column, count * width);
  if (count == 0) return "";
  require_even_lists(field, shape,
                     std::span(row.entries->repetitions).subspan(row.at.entry, count));
  const auto stored =
      std::string_view(row.entries->numbers).substr(row.at.value * width, count * width);
  if (innermost->permutation.empty()) return stored;
  transpose_tensors(innermost->shape, innermost->permutation, stored, width, scratch);
  return scratch;
}

void append_field(std::string& out, const Field& field, std::span<LeafRow> leaves) {
  if (field.children.empty()) {
    out += leaf_text(field, *leaves[0].entries, leaves[0].at.value);
    return;
  }
  JsonAssembler(out, field, leaves).write(field);
  for (const LeafRow& row : leaves) JsonAssembler::require_agreement(row.at.entry == row.end.entry);
}

}  // namespace shardfs::columnar
