#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace shardfs {

enum class Type : uint8_t { kInt32, kInt64, kFloat32, kFloat64, kString, kBytes };

struct Column {
  std::string name;  // Letters, digits and underscores.
  Type type = Type::kBytes;
  std::vector<int64_t> shape = {};  // Makes a number an array. One dimension may be -1.

  bool is_array() const { return !shape.empty(); }
  bool is_integer() const { return type == Type::kInt32 || type == Type::kInt64; }
  bool is_float() const { return type == Type::kFloat32 || type == Type::kFloat64; }
  bool is_number() const { return is_integer() || is_float(); }
  // Bytes and arrays live in blob pages. The others live in raw pages and can be indexed.
  bool is_blob() const { return type == Type::kBytes || is_array(); }

  bool operator==(const Column&) const = default;
};

struct Schema {
  std::vector<Column> columns;
  std::vector<std::string> index = {};
  std::string description = {};

  // The position of the column with this name.
  std::optional<size_t> find(std::string_view name) const;

  bool operator==(const Schema&) const = default;
};

// An integer, a float, or a string that holds UTF-8 text, bytes, or an array's elements
// (C order, little-endian, in the column's type).
using Value = std::variant<int64_t, double, std::string>;

// One value per column, in the schema's order.
using Row = std::vector<Value>;

}  // namespace shardfs
