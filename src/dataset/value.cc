#include "dataset/value.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

bool is_exact_integer(double number) {
  return number >= -0x1p63 && number < 0x1p63 && std::trunc(number) == number;
}

int64_t to_integer(const ValueView& number, Type type) {
  const auto* real = std::get_if<double>(&number);
  if (real != nullptr && !is_exact_integer(*real)) {
    refuse("{} is not an {}", *real, type_name(type));
  }
  const int64_t integer = real != nullptr ? static_cast<int64_t>(*real) : std::get<int64_t>(number);
  if (type == Type::kInt32 && !std::in_range<int32_t>(integer)) {
    refuse("{} overflows int32", integer);
  }
  return integer;
}

double to_float(const ValueView& number, Type type) {
  const double wide = as_double(number);
  const double real = type == Type::kFloat32 ? static_cast<float>(wide) : wide;
  if (std::isinf(real) && !std::isinf(wide)) refuse("{} overflows float32", wide);
  const auto* integer = std::get_if<int64_t>(&number);
  if (integer != nullptr && (!is_exact_integer(real) || static_cast<int64_t>(real) != *integer)) {
    refuse("{} would lose digits as {}", *integer, type_name(type));
  }
  return real;
}

}  // namespace

ValueView view_of(const Value& value) {
  return std::visit([](const auto& held) { return ValueView(held); }, value);
}

Value copy_of(const ValueView& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::get<int64_t>(value);
}

std::string_view part_of_bytes(const ValueView& whole, uint64_t offset, uint64_t length) {
  const auto bytes = std::get<std::string_view>(whole);
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), length);
}

double as_double(const ValueView& number) {
  const auto* real = std::get_if<double>(&number);
  return real != nullptr ? *real : static_cast<double>(std::get<int64_t>(number));
}

bool same_value(const Value& a, const Value& b) {
  const auto is_nan = [](const Value& value) {
    const auto* real = std::get_if<double>(&value);
    return real != nullptr && std::isnan(*real);
  };
  return a == b || (is_nan(a) && is_nan(b));
}

bool is_single_valued(const Column& column) {
  return !column.is_blob() || (column.shape.size() == 1 && column.shape[0] == 1);
}

bool has_fixed_shape(const Column& column) { return std::ranges::count(column.shape, -1) == 0; }

uint64_t fixed_elements(const Column& column) {
  uint64_t count = 1;
  for (const int64_t dimension : column.shape) count *= std::abs(dimension);
  return count;
}

size_t element_size(Type type) { return type == Type::kInt32 || type == Type::kFloat32 ? 4 : 8; }

ValueView element_at(Type type, std::string_view elements, size_t position) {
  const char* bytes = elements.data() + position * element_size(type);
  switch (type) {
    case Type::kInt32:
      return int64_t{load_little<int32_t>(bytes)};
    case Type::kInt64:
      return load_little<int64_t>(bytes);
    case Type::kFloat32:
      return double{load_little<float>(bytes)};
    default:
      return load_little<double>(bytes);
  }
}

void append_element(std::string& elements, Type type, const ValueView& number) {
  switch (type) {
    case Type::kInt32:
      return append_little(elements, static_cast<int32_t>(to_integer(number, type)));
    case Type::kInt64:
      return append_little(elements, to_integer(number, type));
    case Type::kFloat32:
      return append_little(elements, static_cast<float>(to_float(number, type)));
    default:
      return append_little(elements, to_float(number, type));
  }
}

std::vector<int64_t> array_shape(const Column& column, uint64_t bytes) {
  const uint64_t unit = fixed_elements(column) * element_size(column.type);
  if (has_fixed_shape(column) ? bytes != unit : bytes % unit != 0) {
    refuse("{} bytes do not fit {}", bytes, describe(column));
  }
  std::vector<int64_t> shape = column.shape;
  std::ranges::replace(shape, int64_t{-1}, static_cast<int64_t>(bytes / unit));
  return shape;
}

void append_text(std::string& out, Type type, const ValueView& value) {
  if (const auto* real = std::get_if<double>(&value)) {
    if (type == Type::kFloat32) return append_number(out, static_cast<float>(*real));
    return append_number(out, *real);
  }
  if (const auto* integer = std::get_if<int64_t>(&value)) return append_number(out, *integer);
  out += std::get<std::string_view>(value);
}

void append_json_value(std::string& out, Type type, const ValueView& value) {
  const auto* real = std::get_if<double>(&value);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    append_json_string(out, *text);
  } else if (real != nullptr && !std::isfinite(*real)) {
    out += std::isnan(*real) ? "NaN" : *real < 0 ? "-Infinity" : "Infinity";
  } else {
    const size_t start = out.size();
    append_text(out, type, value);
    if (real != nullptr && out.find_first_of(".e", start) == std::string::npos) out += ".0";
  }
}

void append_json_array(std::string& out, const Column& column, std::string_view elements,
                       void (*append_one)(std::string&, Type, const ValueView&)) {
  if (elements.empty()) {
    out += "[]";
    return;
  }
  const std::vector<int64_t> shape = array_shape(column, elements.size());
  size_t next = 0;
  const auto append_list = [&](const auto& self, size_t depth) -> void {
    if (depth == shape.size())
      return append_one(out, column.type, element_at(column.type, elements, next++));
    for (int64_t i = 0; i < shape[depth]; ++i) {
      out += i == 0 ? '[' : ',';
      self(self, depth + 1);
    }
    out += ']';
  };
  append_list(append_list, 0);
}

std::string value_text(Type type, const ValueView& value) {
  std::string text;
  append_text(text, type, value);
  return text;
}

ValueView convert_number(const ValueView& number, Type type) {
  if (type == Type::kInt32 || type == Type::kInt64) return to_integer(number, type);
  return to_float(number, type);
}

void validate_value(const Column& column, const Value& value) {
  validate_view(column, view_of(value));
}

void validate_view(const Column& column, const ValueView& value) {
  const size_t expected = column.is_blob() || !column.is_number() ? 2 : column.is_float() ? 1 : 0;
  if (value.index() != expected) refuse("the value is not of type {}", describe(column));
  if (column.is_array()) {
    array_shape(column, std::get<std::string_view>(value).size());
  } else if (column.is_number()) {
    convert_number(value, column.type);
  } else if (column.type == Type::kString && !is_utf8(std::get<std::string_view>(value))) {
    refuse("{} is not UTF-8", quote(std::get<std::string_view>(value)));
  }
}

void validate_row(const Schema& schema, const Row& row) {
  if (row.size() != schema.columns.size()) {
    refuse("{} for {}", count_of(row.size(), "value"), count_of(schema.columns.size(), "column"));
  }
  for (size_t i = 0; i < row.size(); ++i) {
    in_context(schema.columns[i].name, [&] { validate_value(schema.columns[i], row[i]); });
  }
}

std::string value_bytes(const ValueView& value) {
  std::string bytes;
  if (const auto* text = std::get_if<std::string_view>(&value)) bytes = *text;
  if (const auto* integer = std::get_if<int64_t>(&value)) append_little(bytes, *integer);
  if (const auto* real = std::get_if<double>(&value)) append_little(bytes, *real);
  return bytes;
}

ValueView value_in(const Column& column, std::string_view bytes) {
  if (column.is_array()) array_shape(column, bytes.size());
  if (column.is_array() || !column.is_number()) return bytes;
  ByteReader in(bytes);
  return column.is_integer() ? ValueView(in.little<int64_t>()) : ValueView(in.little<double>());
}

}  // namespace shardfs
