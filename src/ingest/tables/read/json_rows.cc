#include "ingest/tables/read/json_rows.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_tree.h"
#include "base/text.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

namespace ondemand = simdjson::ondemand;

// JSON has no word for infinity, but every reader takes this number for it.
constexpr std::string_view kJsonInfinity = "1e999";

// simdjson would refuse a number past 64 bits, so it is not asked about numbers.
bool is_json_number(std::string_view text) {
  return !text.empty() && json_number_length(text) == text.size();
}

// The surrogate whose escape is at this place, or else 0.
uint16_t surrogate_at(std::string_view text, size_t at) {
  uint16_t unit = 0;
  if (at + 6 <= text.size() && text.substr(at, 2) == "\\u")
    std::from_chars(text.data() + at + 2, text.data() + at + 6, unit, 16);
  return (unit & 0xf800U) == 0xd800 ? unit : 0;
}

// Returns whether there were any.
bool replace_lone_surrogates(std::string& text) {
  constexpr uint16_t kFirstLow = 0xdc00;
  bool has_any = false;
  for (size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const uint16_t unit = surrogate_at(text, at);
    if (unit == 0) continue;
    if (unit < kFirstLow && surrogate_at(text, at + 6) >= kFirstLow) {
      at += 6;
    } else {
      text.replace(at + 2, 4, "fffd");
      has_any = true;
    }
  }
  return has_any;
}

// Takes a list from after its `[` to after its `]`, writes it without spaces and returns its
// length. It writes nothing and returns 0 unless all its values are plain digits.
int64_t append_natural_numbers(std::string_view list, std::string& out) {
  if (list.empty()) return 0;
  const size_t start = out.size();
  out.resize(start + 1 + list.size());
  char* to = &out[start];
  *to++ = '[';
  const char* at = list.data();
  for (int64_t length = 1; is_digit(*at) && (*at != '0' || !is_digit(at[1])); ++length) {
    while (is_digit(*at)) *to++ = *at++;
    if (*at != ',' && *at != ']') break;
    if ((*to++ = *at++) == ']') {
      out.resize(to - out.data());
      return length;
    }
    if (*at == ' ') ++at;
  }
  out.resize(start);
  return 0;
}

// Finds out whether a value is numbers in a regular shape, while its text is written.
struct ListShape {
  void add_list(size_t depth, int64_t length) {
    if (depth >= kMaxDimensions || (depth > 0 && length == 0)) {
      is_regular = false;
      return;
    }
    if (lengths.size() <= depth) lengths.resize(depth + 1, length);
    if (!std::exchange(is_known.at(depth), true)) lengths[depth] = length;
    is_regular &= lengths[depth] == length;
  }

  void add_number(size_t depth) {
    if (rank == 0) rank = depth;
    is_regular &= rank == depth;
  }

  bool is_regular = true;
  size_t rank = 0;
  std::vector<int64_t> lengths;
  std::array<bool, kMaxDimensions> is_known = {};
};

}  // namespace

class JsonRows::RowParser {
 public:
  const std::vector<std::string>& keys() const { return keys_; }

  size_t position_of(std::string_view key, size_t likely) {
    if (likely < keys_.size() && keys_[likely] == key) return likely;
    const auto [entry, is_new] = positions_.try_emplace(std::string(key), keys_.size());
    if (is_new && keys_.size() == kMaxColumns) {
      positions_.erase(entry);
      refuse("more columns than the limit of {}", kMaxColumns);
    }
    if (is_new) keys_.emplace_back(key);
    return entry->second;
  }

  JsonChanges split(std::string_view text, std::vector<TableField>& row) {
    text = trim(text);
    if (!text.starts_with('{'))
      refuse("not a JSON object; a table has one on each line, or one array of them");
    if (text == "{") refuse("the object goes on in the next line; `jq -c . FILE` puts each on one");
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    changes_ = {};
    while (true) {
      try {
        read_object(text.size(), row);
        for (TableField& field : row) {
          if (changes_.has_lone_surrogate && field.text.find("\uFFFD") != std::string::npos)
            field.json_looks |= kJsonAltered;
        }
        return changes_;
      } catch (const simdjson::simdjson_error& error) {
        if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
        if (error.error() != simdjson::STRING_ERROR || !replace_lone_surrogates(padded_))
          refuse("not valid JSON: {}", error.what());
        changes_.has_lone_surrogate = true;
      }
    }
  }

 private:
  void read_object(size_t length, std::vector<TableField>& row) {
    row.resize(keys_.size());
    for (TableField& field : row) {
      field.text.clear();
      field.shape.clear();
      field.kind = FieldKind::kUntyped;
      field.is_absent = true;
      field.is_null = false;
      field.json_looks = 0;
    }
    // Otherwise each row that is the longest so far would make it allocate again.
    if (length > parser_.capacity() &&
        parser_.allocate(length + length / 4 + 4096) != simdjson::SUCCESS)
      throw std::bad_alloc();
    ondemand::document document = parser_.iterate(padded_.data(), length, padded_.size());
    size_t position = 0;
    for (ondemand::field member : document.get_object()) {
      position = position_of(member.unescaped_key(), position);
      if (position == row.size()) row.push_back({.text = {}, .is_absent = true});
      if (!std::exchange(row[position].is_absent, false))
        refuse("the JSON key {} appears twice", quote(keys_[position]));
      read_field(member.value(), row[position++]);
    }
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      refuse("not valid JSON: text follows the object");
  }

  void read_field(ondemand::value value, TableField& field) {
    const std::string_view token = value.raw_json_token();
    if (token.starts_with('"')) {
      field.text = value.get_string().value();
      field.kind = FieldKind::kText;
      field.json_looks = kJsonString;
      return;
    }
    shape_ = {};
    has_nan_ = has_infinity_ = false;
    looks_ = 0;
    append_value(value, 0, field.text);
    if (!shape_.is_regular) {
      field.kind = FieldKind::kText;
      field.json_looks = kJsonOther | (has_nan_ || has_infinity_ ? kJsonAltered : 0);
      changes_.has_nan_in_text |= has_nan_;
      return;
    }
    const bool is_list = token.starts_with('[');
    const bool is_altered = has_infinity_ || (is_list && (has_nan_ || (looks_ & kJsonNull) != 0));
    field.json_looks =
        (is_list ? (looks_ & ~kJsonNull) | kJsonList : looks_) | (is_altered ? kJsonAltered : 0);
    for (size_t at = 0;
         has_infinity_ && (at = field.text.find(kJsonInfinity, at)) != std::string::npos; ++at) {
      const size_t end = at + kJsonInfinity.size();
      const auto is_apart = [&](size_t i) {
        return i >= field.text.size() ||
               std::string_view("[],-").find(field.text[i]) != std::string_view::npos;
      };
      if (is_apart(at - 1) && is_apart(end)) field.text.replace(at, kJsonInfinity.size(), "inf");
    }
    if (is_list) {
      std::erase_if(field.text, [](char c) { return c == '[' || c == ']'; });
      field.kind = FieldKind::kList;
      field.shape = shape_.lengths;
    } else if (field.text == "null") {
      field.text.clear();
      field.is_null = !has_nan_;
    }
  }

  // Writes it without spaces, and with only the escapes that JSON needs.
  void append_value(ondemand::value value, size_t depth, std::string& out) {
    const std::string_view token = trim(value.raw_json_token());
    const char first = token.empty() ? ' ' : token[0];
    if ((first == '[' || first == '{') && depth + 1 == kMaxJsonDepth)
      refuse("JSON nested past the limit of {} levels", kMaxJsonDepth);
    if (first == '[') {
      if (try_append_integers(token.data(), depth, out)) return;
      out += '[';
      int64_t length = 0;
      for (ondemand::value item : value.get_array()) {
        if (length++ > 0) out += ',';
        append_value(item, depth + 1, out);
      }
      out += ']';
      shape_.add_list(depth, length);
    } else if (first == '{') {
      out += '{';
      for (ondemand::field member : value.get_object()) {
        if (out.back() != '{') out += ',';
        append_json_string(out, member.unescaped_key());
        append_value(member.value(), depth + 1, out += ':');
      }
      out += '}';
      shape_.is_regular = false;
    } else if (first == '"') {
      append_json_string(out, value.get_string());
      shape_.is_regular = false;
    } else {
      append_word(token, depth, out);
    }
  }

  // Most long lists are tokens, and going through them value by value takes several times as long.
  bool try_append_integers(const char* bracket, size_t depth, std::string& out) {
    std::string_view list = std::string_view(padded_).substr(bracket + 1 - padded_.data());
    if (!is_digit(list[0])) return false;
    list = list.substr(0, list.find(']') + 1);
    const int64_t length = append_natural_numbers(list, out);
    if (length == 0) return false;
    looks_ |= kJsonInteger;
    shape_.add_number(depth + 1);
    shape_.add_list(depth, length);
    return true;
  }

  void append_word(std::string_view word, size_t depth, std::string& out) {
    shape_.add_number(depth);
    const bool is_whole = std::ranges::all_of(word, [](char c) { return is_digit(c) || c == '-'; });
    looks_ |= is_whole ? kJsonInteger : word == "null" ? kJsonNull : kJsonFraction;
    if (is_json_number(word) || word == "null") {
      has_infinity_ |= word.ends_with(kJsonInfinity);
      out += word == "-0" ? "0" : word;
    } else if (word == "true" || word == "false") {
      shape_.is_regular = false;
      out += word;
    } else if (word == "NaN") {
      has_nan_ = true;
      out += "null";
    } else if (word == "Infinity" || word == "-Infinity") {
      has_infinity_ = true;
      out.append(word[0] == '-' ? "-" : "").append(kJsonInfinity);
    } else {
      refuse("not valid JSON: {} is no value", quote(word));
    }
  }

  ondemand::parser parser_;
  std::string padded_;
  std::vector<std::string> keys_;
  std::unordered_map<std::string, size_t> positions_;
  JsonChanges changes_;
  // These four are about the current field.
  ListShape shape_;
  bool has_nan_ = false;
  bool has_infinity_ = false;
  unsigned looks_ = 0;
};

JsonRows::JsonRows(const std::vector<std::string>& known_keys)
    : parser_(std::make_unique<RowParser>()) {
  for (const std::string& key : known_keys) parser_->position_of(key, SIZE_MAX);
}

JsonRows::~JsonRows() = default;

JsonChanges JsonRows::split(std::string_view text, std::vector<TableField>& row) {
  return parser_->split(text, row);
}

const std::vector<std::string>& JsonRows::keys() const { return parser_->keys(); }

}  // namespace shardfs
