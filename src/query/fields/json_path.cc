#include "query/fields/json_path.h"

#include <simdjson.h>

#include <limits>

#include "base/text.h"

namespace shardfs {
namespace {

namespace ondemand = simdjson::ondemand;

// Keys are compared without their escapes, since Python escapes all that is not ASCII.
bool descend(ondemand::value& value, const std::string& step) {
  ondemand::json_type type{};
  if (value.type().get(type) != simdjson::SUCCESS) return false;
  if (type == ondemand::json_type::array) {
    const auto position = parse_integer<size_t>(step);
    return position && value.at(*position).get(value) == simdjson::SUCCESS;
  }
  ondemand::object object;
  if (value.get_object().get(object) != simdjson::SUCCESS) return false;
  for (auto member : object) {
    std::string_view key;
    if (member.unescaped_key().get(key) != simdjson::SUCCESS) return false;
    if (key == step) return member.value().get(value) == simdjson::SUCCESS;
  }
  return false;
}

std::optional<Value> unquoted_scalar(std::string_view token) {
  if (token == "true" || token == "false") return int64_t{token == "true" ? 1 : 0};
  if (const auto integer = parse_integer(token)) return *integer;
  if (is_digits(token.substr(token.starts_with('-') ? 1 : 0))) return std::string(token);
  // It takes NaN and Infinity, which Python writes.
  if (const auto real = parse_double(token)) return *real;
  return std::nullopt;
}

}  // namespace

bool looks_like_json(std::string_view text) {
  text = trim(without_bom(text));
  return text.starts_with('{') || text.starts_with('[');
}

std::optional<Value> json_scalar_at(std::string_view text, const JsonPath& path,
                                    bool is_as_written) {
  // A thread keeps its buffers, unless one huge value has made them large.
  constexpr size_t kMostKept = 1 << 20;
  struct Buffers {
    ondemand::parser parser;
    std::string padded;
  };
  if (!looks_like_json(text)) return std::nullopt;
  thread_local Buffers kept;
  Buffers passing;
  auto& [parser, padded] = text.size() > kMostKept ? passing : kept;
  text = without_bom(text);
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');

  ondemand::document document;
  ondemand::value value;
  if (parser.iterate(padded.data(), text.size(), padded.size()).get(document) !=
          simdjson::SUCCESS ||
      document.get_value().get(value) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  for (const std::string& step : path) {
    if (!descend(value, step)) return std::nullopt;
  }
  const std::string_view token = trim(value.raw_json_token());
  if (token.starts_with('"')) {
    std::string_view string;
    if (value.get_string().get(string) != simdjson::SUCCESS) return std::nullopt;
    return std::string(string);
  }
  const std::optional<Value> scalar = unquoted_scalar(token);
  return scalar && is_as_written ? std::string(token) : scalar;
}

}  // namespace shardfs
