#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace shardfs {

// Keeps the order of keys, which is the order of a schema's columns.
using Json = nlohmann::ordered_json;

constexpr size_t kMaxJsonDepth = 64;
constexpr size_t kMaxJsonValues = 4'000'000;

// Parses untrusted text within the limits above, and refuses a repeated key. A number that int64,
// uint64 or double might change becomes a binary value of its text, which json_text writes back.
Json parse_json(std::string_view text);

// Never throws: invalid UTF-8 becomes U+FFFD.
std::string json_text(const Json& value, int indent = -1);

// The same for a string, but faster.
void append_json_string(std::string& out, std::string_view text);

// JSON text as YAML, which refuses a few characters that JSON may hold as they are, and takes
// others for line breaks.
std::string escaped_for_yaml(std::string_view json);

// Adds a key that is known to be new, without the linear search of operator[].
Json& add_member(Json& object, std::string key, Json value);

// Each throws an Error that names the key if it is missing or of another type.
const Json& member(const Json& object, const char* key);
uint64_t count_member(const Json& object, const char* key);
const std::string& text_member(const Json& object, const char* key);
// An array; null counts as an empty one.
const Json& list_member(const Json& object, const char* key);
std::vector<std::string> text_list_member(const Json& object, const char* key);

}  // namespace shardfs
