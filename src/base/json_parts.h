#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// For JSON text that is passed on as it was written, with few changes. Nothing is built of it, so
// its numbers keep their digits and NaN is no fault.
namespace shardfs {

// Walks the members of an object or the items of a list. Any other text has no parts.
class JsonParts {
 public:
  struct JsonPart {
    std::string_view key;  // As it is written between its quotes. Empty for an item.
    std::string_view value;
  };

  explicit JsonParts(std::string_view container);

  // Throws if a bracket, a quote or a comma is missing.
  std::optional<JsonPart> next();

 private:
  char peek();
  std::string_view take_value();

  std::string_view rest_;
  char closer_ = '\0';
  bool is_first_ = true;
};

// The text of an object's member. Empty if it has none.
std::string_view json_member_text(std::string_view object, std::string_view key);
std::vector<std::string_view> json_items(std::string_view list);
// Empty unless the value is a string.
std::optional<std::string> json_string_in(std::string_view value);
// Empty unless the value is a finite number, which may be in quotes.
std::optional<double> json_number_in(std::string_view value);
// Empty unless the value is a list of only such numbers.
std::vector<double> json_numbers_in(std::string_view list);

// These go on with the object or the list that `out` ends in, and return `out` for the value. The
// key is written as it is.
std::string& begin_json_item(std::string& out);
std::string& begin_json_member(std::string& out, std::string_view key);

}  // namespace shardfs
