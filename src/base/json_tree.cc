#include "base/json_tree.h"

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>

#include "base/bytes.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedCharacters = "\"\\/\b\f\n\r\t";
constexpr size_t kUnitEscape = 6;  // As long as \u20ac.

// The UTF-16 unit whose escape the text starts with.
std::optional<uint16_t> escaped_unit(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() < kUnitEscape || !text.starts_with("\\u")) return {};
  const char* end = text.data() + kUnitEscape;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? std::optional(unit)
                                                                    : std::nullopt;
}

// How many bytes at the front are no quote, backslash or control character.
size_t plain_string_bytes(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto below = [](uint64_t word, uint64_t limit) { return (word - limit * kOnes) & ~word; };
  size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    const auto word = load_little<uint64_t>(&text[at]);
    const uint64_t found =
        below(word, ' ') | below(word ^ ('"' * kOnes), 1) | below(word ^ ('\\' * kOnes), 1);
    if ((found & (0x80 * kOnes)) != 0) break;
  }
  while (at < text.size() && static_cast<uint8_t>(text[at]) >= ' ' && text[at] != '"' &&
         text[at] != '\\')
    ++at;
  return at;
}

void skip_json_space(std::string_view& text) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t'))
    text.remove_prefix(1);
}

}  // namespace

const JsonNode* JsonTree::parse(std::string_view text) {
  rest_ = text;
  nodes_.clear();
  const bool is_value = take_value({}, 0);
  skip_json_space(rest_);
  return is_value && rest_.empty() ? nodes_.data() : nullptr;
}

bool JsonTree::take(char c) {
  skip_json_space(rest_);
  return take_word({&c, 1});
}

bool JsonTree::take_word(std::string_view word) {
  if (!rest_.starts_with(word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

bool JsonTree::take_value(std::string_view key, size_t depth) {
  constexpr size_t kDeepest = 256;
  skip_json_space(rest_);
  if (rest_.empty() || depth == kDeepest) return false;
  const std::string_view start = rest_;
  const size_t place = nodes_.size();
  nodes_.emplace_back();
  JsonKind kind = JsonKind::kNumber;
  if (start[0] == '"') {
    kind = JsonKind::kString;
    if (!take_string()) return false;
  } else if (start[0] == '[' || start[0] == '{') {
    kind = start[0] == '[' ? JsonKind::kList : JsonKind::kObject;
    rest_.remove_prefix(1);
    if (!take_items(kind == JsonKind::kList ? ']' : '}', depth + 1)) return false;
  } else if (const size_t length = json_number_length(rest_); length > 0) {
    rest_.remove_prefix(length);
  } else if (take_word("null")) {
    kind = JsonKind::kNull;
  } else if (take_word("true") || take_word("false")) {
    kind = JsonKind::kBoolean;
  } else if (!take_word("NaN") && !take_word("Infinity") && !take_word("-Infinity")) {
    return false;
  }
  nodes_[place] = {kind, static_cast<uint32_t>(nodes_.size() - place), key,
                   start.substr(0, start.size() - rest_.size())};
  return true;
}

bool JsonTree::take_items(char closing, size_t depth) {
  if (take(closing)) return true;
  do {
    std::string_view key;
    if (closing == '}') {
      skip_json_space(rest_);
      key = rest_;
      if (!take_string()) return false;
      key.remove_suffix(rest_.size());
      if (!take(':')) return false;
    }
    if (!take_value(key, depth)) return false;
  } while (take(','));
  return take(closing);
}

bool JsonTree::take_string() {
  if (!take_word("\"")) return false;
  while (true) {
    rest_.remove_prefix(plain_string_bytes(rest_));
    if (take_word("\"")) return true;
    if (rest_.size() < 2 || rest_[0] != '\\') return false;
    if (kEscapeLetters.find(rest_[1]) == std::string_view::npos && !escaped_unit(rest_))
      return false;
    rest_.remove_prefix(2);
  }
}

size_t json_number_length(std::string_view text) {
  size_t at = 0;
  const auto take = [&](char c, char other) {
    const bool is_there = at < text.size() && (text[at] == c || text[at] == other);
    at += is_there ? 1 : 0;
    return is_there;
  };
  const auto take_digits = [&] {
    const size_t start = at;
    while (at < text.size() && is_digit(text[at])) ++at;
    return at > start;
  };
  take('-', '-');
  if (!take('0', '0') && !take_digits()) return 0;
  if (take('.', '.') && !take_digits()) return 0;
  if (take('e', 'E')) {
    take('+', '-');
    if (!take_digits()) return 0;
  }
  return at;
}

std::string_view json_string_value(std::string_view written, std::string& scratch) {
  std::string_view rest = written.substr(1, written.size() - 2);
  size_t escape = rest.find('\\');
  if (escape == std::string_view::npos) return rest;
  for (scratch.clear(); escape != std::string_view::npos; escape = rest.find('\\')) {
    scratch += rest.substr(0, escape);
    rest.remove_prefix(escape);
    const auto unit = escaped_unit(rest);
    if (!unit) {
      scratch += kEscapedCharacters[kEscapeLetters.find(rest[1])];
      rest.remove_prefix(2);
      continue;
    }
    rest.remove_prefix(kUnitEscape);
    uint32_t code = *unit;
    const uint32_t next = escaped_unit(rest).value_or(0);
    if ((code & 0xfc00U) == 0xd800 && (next & 0xfc00U) == 0xdc00) {
      code = 0x10000 + ((code & 0x3ffU) << 10U) + (next & 0x3ffU);
      rest.remove_prefix(kUnitEscape);
    } else if ((code & 0xf800U) == 0xd800) {
      code = 0xfffd;
    }
    utf8::unchecked::append(code, std::back_inserter(scratch));
  }
  return scratch += rest;
}

}  // namespace shardfs
