#include "base/json_parts.h"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"

namespace shardfs {
namespace {

bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

// `at` is an opening quote. Returns what follows the closing one.
const char* past_string(const char* at, const char* end) {
  for (++at; at < end; ++at) {
    if (*at == '"') return at + 1;
    if (*at == '\\' && ++at == end) break;
  }
  refuse("not valid JSON: a string does not end");
}

// Long lists of numbers are most of the text. Unlike every bracket, their bytes lack the bit 0x40.
const char* past_numbers(const char* at, const char* end) {
  constexpr uint64_t kEach = 0x0101010101010101;
  for (uint64_t word = 0; end - at >= 8; at += 8) {
    std::memcpy(&word, at, 8);
    const uint64_t quotes = word ^ (kEach * '"');
    if (((word & kEach * 0x40) | ((quotes - kEach) & ~quotes & kEach * 0x80)) != 0) break;
  }
  return at;
}

// `at` is an opening bracket.
const char* past_container(const char* at, const char* end) {
  for (size_t depth = 0; at < end;) {
    const char c = *at;
    if (c == '"') {
      at = past_string(at, end);
      continue;
    }
    ++at;
    if ((c == ']' || c == '}') && --depth == 0) return at;
    if (c == '[' || c == '{') ++depth;
    if (c == '[') at = past_numbers(at, end);
  }
  refuse("not valid JSON: a list or an object does not end");
}

}  // namespace

JsonParts::JsonParts(std::string_view container) : rest_(container) {
  const char opener = peek();
  if (opener != '{' && opener != '[') return;
  closer_ = opener == '{' ? '}' : ']';
  rest_.remove_prefix(1);
}

char JsonParts::peek() {
  while (!rest_.empty() && is_json_space(rest_[0])) rest_.remove_prefix(1);
  return rest_.empty() ? '\0' : rest_[0];
}

std::string_view JsonParts::take_value() {
  const char first = peek();
  const char* start = rest_.data();
  const char* end = start + rest_.size();
  const char* at = start;
  if (first == '"') {
    at = past_string(at, end);
  } else if (first == '[' || first == '{') {
    at = past_container(at, end);
  } else {
    while (at < end && *at != ',' && *at != ']' && *at != '}' && *at != '"' && *at > ' ') ++at;
  }
  if (at == start) refuse("not valid JSON: a value is missing");
  rest_ = {at, end};
  return {start, at};
}

std::optional<JsonParts::JsonPart> JsonParts::next() {
  if (closer_ == '\0' || peek() == closer_) return std::nullopt;
  const auto expect = [&](char wanted) {
    if (peek() != wanted) refuse("not valid JSON: {} is missing", wanted);
    rest_.remove_prefix(1);
  };
  if (!is_first_) expect(',');
  is_first_ = false;
  if (closer_ == ']') return JsonPart{{}, take_value()};
  if (peek() != '"') refuse("not valid JSON: a key is missing");
  const std::string_view key = take_value();
  expect(':');
  return JsonPart{key.substr(1, key.size() - 2), take_value()};
}

std::string_view json_member_text(std::string_view object, std::string_view key) {
  for (JsonParts parts(object); const auto part = parts.next();) {
    if (part->key == key) return part->value;
  }
  return {};
}

std::vector<std::string_view> json_items(std::string_view list) {
  std::vector<std::string_view> items;
  if (!list.starts_with('[')) return items;
  for (JsonParts parts(list); const auto part = parts.next();) items.push_back(part->value);
  return items;
}

std::optional<std::string> json_string_in(std::string_view value) {
  if (!value.starts_with('"')) return std::nullopt;
  if (value.find('\\') != std::string_view::npos) return parse_json(value).get<std::string>();
  return std::string(value.substr(1, value.size() - 2));
}

std::optional<double> json_number_in(std::string_view value) {
  if (value.starts_with('"')) value = value.substr(1, value.size() - 2);
  const auto number = value.empty() ? std::nullopt : parse_double(value);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::vector<double> json_numbers_in(std::string_view list) {
  std::vector<double> numbers;
  if (!list.starts_with('[')) return numbers;
  numbers.reserve(4);
  for (JsonParts parts(list); const auto part = parts.next();) {
    const auto number = json_number_in(part->value);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::string& begin_json_item(std::string& out) {
  if (!out.ends_with('[') && !out.ends_with('{')) out += ',';
  return out;
}

std::string& begin_json_member(std::string& out, std::string_view key) {
  return begin_json_item(out).append(1, '"').append(key).append("\":");
}

}  // namespace shardfs
