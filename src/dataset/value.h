#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardfs/schema.h"

namespace shardfs {

// A Value that borrows its string.
using ValueView = std::variant<int64_t, double, std::string_view>;

ValueView view_of(const Value& value);
Value copy_of(const ValueView& value);
// Of a string, bytes or an array. It is short at the end.
std::string_view part_of_bytes(const ValueView& whole, uint64_t offset, uint64_t length);
double as_double(const ValueView& number);
// Whether a double holds it, and every integer nearer to 0.
constexpr bool is_exact_as_double(int64_t integer) {
  return integer >= -(int64_t{1} << 53) && integer <= int64_t{1} << 53;
}
// Like ==, but NaN equals NaN.
bool same_value(const Value& a, const Value& b);

// A number, a string, or an array of shape [1]: what filters and roles work on.
bool is_single_valued(const Column& column);
bool has_fixed_shape(const Column& column);
// The product of the dimensions other than -1.
uint64_t fixed_elements(const Column& column);
size_t element_size(Type type);
ValueView element_at(Type type, std::string_view elements, size_t position);
void append_element(std::string& elements, Type type, const ValueView& number);
// The shape with its -1 worked out. Throws if that many bytes do not fit the column.
std::vector<int64_t> array_shape(const Column& column, uint64_t bytes);

// Appends a string as it is, and a number in its shortest form.
void append_text(std::string& out, Type type, const ValueView& value);
std::string value_text(Type type, const ValueView& value);
// Appends a number or a UTF-8 string as Python's `json` reads it back: a float stays a float, and
// may be NaN or Infinity.
void append_json_value(std::string& out, Type type, const ValueView& value);
// Appends an array as nested lists, with `append_one` for each element.
void append_json_array(std::string& out, const Column& column, std::string_view elements,
                       void (*append_one)(std::string&, Type, const ValueView&));

// The same number in a numeric type. Throws if it would change, but for rounding a float.
ValueView convert_number(const ValueView& number, Type type);
// Throws unless the column can store the value.
void validate_value(const Column& column, const Value& value);
void validate_view(const Column& column, const ValueView& value);
void validate_row(const Schema& schema, const Row& row);

// A number is its eight bytes, so equal values are exactly those with equal bytes.
std::string value_bytes(const ValueView& value);
ValueView value_in(const Column& column, std::string_view bytes);

}  // namespace shardfs
