#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kList, kObject };

// A value within a JSON text. The values inside it follow it directly in memory.
struct JsonNode {
  JsonKind kind = JsonKind::kNull;
  uint32_t size = 1;           // In nodes, with all that are inside it.
  std::string_view key = {};   // As it is written, with its quotes. Empty outside an object.
  std::string_view text = {};  // As it is written.

  // Calls visit(node) for each item of a list or member of an object.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const JsonNode* node = this + 1; node != this + size; node += node->size) visit(*node);
  }
};

// Finds the values of a JSON text, and converts none of them. So it takes all that Python's `json`
// does and the libraries do not: NaN, Infinity, numbers of any length and lone surrogates.
class JsonTree {
 public:
  // Null if the text is not one JSON value. The nodes point into it, and last until the next call.
  const JsonNode* parse(std::string_view text);

 private:
  bool take(char c);
  bool take_value(std::string_view key, size_t depth);
  bool take_items(char closing, size_t depth);
  bool take_string();
  bool take_word(std::string_view word);

  std::string_view rest_;
  std::vector<JsonNode> nodes_;
};

// The length of the JSON number that the text starts with, or 0.
size_t json_number_length(std::string_view text);

// What a string or key of a JsonNode says, as a view of it or of `scratch`. A lone surrogate
// becomes U+FFFD.
std::string_view json_string_value(std::string_view written, std::string& scratch);

}  // namespace shardfs
