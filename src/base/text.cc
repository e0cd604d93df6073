#include "base/text.h"

#include <fast_float/fast_float.h>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "base/byte_lanes.h"
#include "base/bytes.h"

namespace shardfs {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

template <typename Float>
std::optional<Float> parse_floating(std::string_view text) {
  Float value{};
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  if (std::isinf(value) && std::ranges::any_of(text, is_digit)) return std::nullopt;
  return value;
}

template <typename Number>
void append_formatted(std::string& out, Number value) {
  std::array<char, 32> digits;
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

// Such as MAR1, 2-Sept and March 2020.
bool looks_like_day(std::string_view text) {
  constexpr auto kMonths = std::to_array<std::string_view>(
      {"january", "february", "march", "april", "may", "june", "july", "august", "september",
       "october", "november", "december"});
  constexpr std::string_view kAround = "0123456789 ,-/";
  text.remove_prefix(std::min(text.find_first_not_of(kAround), text.size()));
  text = text.substr(0, text.find_last_not_of(kAround) + 1);
  return text.size() >= 3 && std::ranges::any_of(kMonths, [&](std::string_view month) {
           return equal_ignoring_case(month.substr(0, text.size()), text);
         });
}

}  // namespace

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

size_t find_text(std::string_view text, std::string_view wanted) {
  if (wanted.size() < 2) return text.find(wanted);
  // Few places have both the first byte and the last.
  const size_t last = wanted.size() - 1;
  size_t at = 0;
  for (; at + last + sizeof(ByteLanes) <= text.size(); at += sizeof(ByteLanes)) {
    if (!has_any((load_lanes(&text[at]) == static_cast<uint8_t>(wanted[0])) &
                 (load_lanes(&text[at + last]) == static_cast<uint8_t>(wanted[last])))) {
      continue;
    }
    const size_t found = text.substr(at, last + sizeof(ByteLanes)).find(wanted);
    if (found != std::string_view::npos) return at + found;
  }
  return text.find(wanted, at);
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string percent_encode(std::string_view text, std::string_view also) {
  std::string out;
  const auto escape = [&](char c) { out += fmt::format("%{:02X}", static_cast<unsigned char>(c)); };
  while (!text.empty()) {
    const size_t valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    for (const char c : text.substr(0, valid)) {
      if (is_control(c) || also.find(c) != std::string_view::npos) {
        escape(c);
      } else {
        out += c;
      }
    }
    if (valid == text.size()) break;
    escape(text[valid]);
    text.remove_prefix(valid + 1);
  }
  return out;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      out += text[at];
      continue;
    }
    if (text.size() - at < 3) return std::nullopt;
    const char* digits = text.data() + at + 1;
    unsigned char byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    out += static_cast<char>(byte);
    at += 2;
  }
  return out;
}

std::string harmless(std::string_view text) {
  std::string line = percent_encode(text);
  // Some terminals also obey U+0080 to U+009F.
  for (size_t at = 0; (at = line.find('\xC2', at)) != std::string::npos; ++at) {
    const auto second = static_cast<uint8_t>(line[at + 1]);
    if (second < 0xA0) line.replace(at, 2, fmt::format("%C2%{:02X}", second));
  }
  return line;
}

std::string quote(std::string_view text) {
  constexpr size_t kShown = 60;
  return fmt::format("'{}{}'", percent_encode(text.substr(0, kShown)),
                     text.size() > kShown ? "..." : "");
}

std::string some_of(const std::vector<std::string>& items) {
  constexpr size_t kShown = 20;
  if (items.size() <= kShown) return join(items, ", ");
  return fmt::format("{} and {} more", join({items.begin(), items.begin() + kShown}, ", "),
                     items.size() - kShown);
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; amount /= 1024) ++unit;
  return fmt::format("{:.1f} {}iB", amount, "KMGTPE"[unit]);
}

std::string hash_text(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

std::optional<double> parse_double(std::string_view text) { return parse_floating<double>(text); }

std::optional<float> parse_float(std::string_view text) { return parse_floating<float>(text); }

std::optional<uint64_t> parse_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::optional<double> amount = parse_double(text.substr(0, digits));
  const std::string lowered = lower_case(trim(text.substr(digits)));
  std::string_view unit = lowered;
  if (!amount) return std::nullopt;
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit[0]);
    unit.remove_prefix(1);
    if (power == std::string_view::npos || (!unit.empty() && unit != "b" && unit != "ib")) {
      return std::nullopt;
    }
    amount = std::ldexp(*amount, 10 * static_cast<int>(power + 1));
  }
  if (*amount >= 0x1p62) return std::nullopt;
  return static_cast<uint64_t>(*amount);
}

void append_number(std::string& out, int64_t value) { append_formatted(out, value); }

void append_number(std::string& out, double value) {
  append_formatted(out, std::isnan(value) ? std::abs(value) : value);
}

void append_number(std::string& out, float value) {
  append_formatted(out, std::isnan(value) ? std::abs(value) : value);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known,
                       std::string_view otherwise) {
  const std::string typed = lower_case(without_dashes(word));
  std::string best;
  size_t least = std::min<size_t>(typed.size() / 2, 3) + 1;
  for (const std::string& candidate : known) {
    const std::string_view name = without_dashes(candidate);
    size_t distance = edit_distance(typed, name);
    if (typed.size() >= 3 && name.starts_with(typed)) distance = std::min<size_t>(distance, 1);
    if (distance >= least) continue;
    least = distance;
    best = candidate;
  }
  return best.empty() ? std::string(otherwise) : "did you mean " + best + "?";
}

bool needs_guard(std::string_view text) {
  text = trim(text.substr(std::min(text.find_first_not_of(kTextGuard), text.size())));
  if (text.empty()) return false;
  if (std::string_view("=+-@").find(text[0]) != std::string_view::npos) return true;
  if (equal_ignoring_case(text, "true") || equal_ignoring_case(text, "false")) return true;
  // A spreadsheet writes a short whole number back as it was.
  constexpr size_t kLongestKept = 11;
  if (is_digits(text)) return text.size() > kLongestKept || (text.size() > 1 && text[0] == '0');
  return std::ranges::any_of(text, is_digit) &&
         (text.find_first_not_of("0123456789 .,:/-+%$()eE") == std::string_view::npos ||
          looks_like_day(text));
}

std::string_view without_guard(std::string_view text) {
  return text.substr(text.starts_with(kTextGuard) && needs_guard(text) ? 1 : 0);
}

}  // namespace shardfs
