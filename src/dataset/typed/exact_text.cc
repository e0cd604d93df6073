#include "dataset/typed/exact_text.h"

#include <openssl/evp.h>

#include <algorithm>
#include <chrono>
#include <climits>

#include "base/text.h"

namespace shardfs {
namespace {

__extension__ using WideTicks = __int128;

constexpr int64_t kDaySeconds = 86'400;

// The digits of the number times ten to the power of `scale`, without its sign or leading zeros.
std::optional<std::string> scaled_digits(std::string_view number, int64_t scale) {
  constexpr int64_t kMostDigits = 100;
  if (const size_t mark = number.find_first_of("eE"); mark != std::string_view::npos) {
    const std::string_view exponent = number.substr(mark + 1);
    const auto power = parse_integer<int32_t>(exponent.substr(exponent.starts_with('+') ? 1 : 0));
    if (!power) return {};
    scale += *power;
    number = number.substr(0, mark);
  }
  std::string digits(number);
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    scale -= static_cast<int64_t>(digits.size() - point);
  }
  if (!is_digits(digits)) return {};
  digits.erase(0, digits.find_first_not_of('0'));
  for (; scale < 0 && digits.ends_with('0'); ++scale) digits.pop_back();
  if (digits.empty()) return digits;
  if (scale < 0 || scale > kMostDigits) return {};
  return digits.append(scale, '0');
}

// Takes the parts of a time from the front of a text. After a part that does not fit, all are 0.
class TimeReader {
 public:
  TimeReader(std::string_view text, int scale) : rest_(text), scale_(scale) {
    for (int i = 0; i < scale; ++i) second_ *= 10;
  }

  bool has_read_all() const { return fits_ && rest_.empty(); }

  WideTicks days() {
    constexpr int64_t kLastYear = 1'000'000'000'000;
    const bool is_negative = take('-');
    const bool has_sign = is_negative || take('+');
    const int64_t year = number(has_sign ? rest_.find('-') : 4, kLastYear) * (is_negative ? -1 : 1);
    // The calendar repeats every 400 years, and the library's ends at the year 32767.
    const auto month = static_cast<unsigned>(part_after('-', 12));
    const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year % 400)),
                                           std::chrono::month(month),
                                           std::chrono::day(part_after('-', 31))};
    fits_ &= date.ok();
    if (!fits_) return 0;
    return std::chrono::sys_days(date).time_since_epoch().count() + WideTicks{year / 400} * 146'097;
  }

  WideTicks time_of_day() {
    const int64_t hours = number(2, 24);
    const int64_t minutes = hours * 60 + part_after(':', 59);
    WideTicks ticks = WideTicks{minutes} * 60 * second_;
    if (take(':')) {
      const WideTicks within_minute = seconds();
      fits_ &= within_minute < WideTicks{60} * second_;
      ticks += within_minute;
    }
    fits_ &= ticks <= WideTicks{kDaySeconds} * second_;
    return ticks;
  }

  WideTicks timestamp(bool has_zone) {
    WideTicks ticks = days() * kDaySeconds * second_;
    if (take('T') || take(' ')) ticks += time_of_day();
    if (!has_zone || take('Z')) return ticks;
    const bool is_east = take('+');
    fits_ &= is_east || take('-');
    int64_t minutes = number(2, 24) * 60;
    if (take(':') || !rest_.empty()) minutes += number(2, 59);
    return ticks + WideTicks{is_east ? -minutes : minutes} * 60 * second_;
  }

  WideTicks duration() {
    const bool is_negative = take('-');
    fits_ &= take('P') && take('T');
    const WideTicks ticks = seconds();
    fits_ &= take('S');
    return is_negative ? -ticks : ticks;
  }

 private:
  bool take(char c) {
    const bool is_there = rest_.starts_with(c);
    if (is_there) rest_.remove_prefix(1);
    return is_there;
  }

  int64_t number(size_t length, int64_t most) {
    const std::string_view digits = rest_.substr(0, length);
    rest_.remove_prefix(digits.size());
    const int64_t read = is_digits(digits) ? parse_integer(digits).value_or(-1) : -1;
    fits_ &= digits.size() == length && read >= 0 && read <= most;
    return fits_ ? read : 0;
  }

  int64_t part_after(char separator, int64_t most) {
    fits_ &= take(separator);
    return number(2, most);
  }

  WideTicks seconds() {
    const std::string_view text = rest_.substr(0, rest_.find_first_not_of("0123456789."));
    rest_.remove_prefix(text.size());
    const auto digits = scaled_digits(text, scale_);
    const auto ticks = digits ? parse_integer<uint64_t>('0' + *digits) : std::nullopt;
    fits_ &= ticks.has_value();
    return ticks.value_or(0);
  }

  std::string_view rest_;
  int scale_;
  int64_t second_ = 1;
  bool fits_ = true;
};

}  // namespace

std::optional<int64_t> ticks_of_text(std::string_view text, const TypeLayout& type) {
  TimeReader reader(text, type.scale);
  const bool is_days = type.family == TypeFamily::kDate && type.width == 4;
  const WideTicks ticks = is_days                                ? reader.days()
                          : type.family == TypeFamily::kTime     ? reader.time_of_day()
                          : type.family == TypeFamily::kDuration ? reader.duration()
                                                                 : reader.timestamp(type.has_zone);
  const int64_t most = type.width == 4 ? INT32_MAX : INT64_MAX;
  if (!reader.has_read_all() || ticks > most || ticks < -most - 1) return {};
  return static_cast<int64_t>(ticks);
}

std::optional<std::string> decimal_of_text(std::string_view text, const TypeLayout& type) {
  const bool is_negative = text.starts_with('-');
  const auto digits = scaled_digits(text.substr(is_negative ? 1 : 0), type.scale);
  if (!digits || std::ssize(*digits) > type.precision) return {};
  std::string bytes(type.width, '\0');
  // Multiplies the little-endian number and adds to it, in two's complement.
  for (const char digit : *digits) {
    int carry = is_negative ? '0' - digit : digit - '0';
    for (char& byte : bytes) {
      carry += static_cast<uint8_t>(byte) * 10;
      byte = static_cast<char>(carry);
      carry >>= CHAR_BIT;
    }
  }
  return bytes;
}

std::optional<std::string> bytes_of_base64(std::string_view text) {
  const size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  if (text.size() % 4 != 0 || padding > 2 || text.size() > INT_MAX) return {};
  std::string bytes(text.size() / 4 * 3, '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                      reinterpret_cast<const uint8_t*>(text.data()), static_cast<int>(text.size()));
  if (length < 0 || length + padding < bytes.size()) return {};
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace shardfs
