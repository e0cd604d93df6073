#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

bool is_utf8(std::string_view text);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
bool is_digits(std::string_view text);
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
// Like text.find(wanted), but several times as fast on long text.
size_t find_text(std::string_view text, std::string_view wanted);
std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Writes control bytes, invalid UTF-8 and the characters of `also` as %XX.
std::string percent_encode(std::string_view text, std::string_view also = "");
std::optional<std::string> percent_decode(std::string_view text);
// The text as one line that no terminal takes for a command.
std::string harmless(std::string_view text);
// A user's value for a message: in quotes, and cut if it is long.
std::string quote(std::string_view text);
// "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& items);
// "1 file", "2 files".
std::string count_of(uint64_t count, std::string_view noun);
std::string size_text(uint64_t bytes);
std::string hash_text(std::string_view text);
std::string random_token();

// The parsers take the whole text or nothing.
template <typename Integer = int64_t>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}
// A finite number past the type's range is refused.
std::optional<double> parse_double(std::string_view text);
std::optional<float> parse_float(std::string_view text);
// 4096, 64K, 1.5GiB: units are powers of 1024.
std::optional<uint64_t> parse_size(std::string_view text);

// Appends the shortest text that reads back the same.
void append_number(std::string& out, int64_t value);
void append_number(std::string& out, double value);
void append_number(std::string& out, float value);

// "did you mean --append?" for the known word that is nearest, or `otherwise` if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& known,
                       std::string_view otherwise);

// A table for review puts an apostrophe before each text that a spreadsheet would run or change.
constexpr char kTextGuard = '\'';

// True for =1+1, 007 and 1/2, and for those after apostrophes, so that a guard can be told from
// text.
bool needs_guard(std::string_view text);
std::string_view without_guard(std::string_view text);

}  // namespace shardfs
