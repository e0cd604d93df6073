#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/column_names.h"
#include "shardfs/schema.h"

namespace shardfs {

// One value as a user wrote it, before it has a column type.
struct Field {
  enum class Kind : uint8_t {
    kUntyped,       // A number, a gap or text, by its looks.
    kText,          // Text whatever it looks like, as a JSON string is.
    kList,          // Numbers joined by commas, with a shape.
    kDecimalComma,  // A number such as 1,5 or 1.234,5, which a string column keeps as it is.
    kGrouped,       // The same for 1,234.5.
  };

  std::string text;
  Kind kind = Kind::kUntyped;
  std::vector<int64_t> shape = {};
  bool is_absent = false;  // The row has no such key.
};

// Empty, NA, N/A, nan, null or ?: NaN in a float column.
bool is_gap(std::string_view text);
std::string_view without_plus(std::string_view number);

// Settles the type that holds all of a column's values unchanged.
class TypeGuess {
 public:
  void observe(const Field& field);
  void merge(const TypeGuess& other);
  Column column(std::string name) const;
  bool is_text() const;
  bool has_gaps() const;
  bool has_gap_marks() const;  // ?, \N or <NA>, which are gaps only among numbers.
  bool has_thousands() const;
  bool has_empty_lists() const;
  bool has_numbers() const;
  // False for floats that MindSpore would not read back from an index as they were written.
  bool survives_index() const;

 private:
  void merge_shape(const std::vector<int64_t>& shape);

  unsigned seen_ = 0;  // A bit for each kind of value.
  std::vector<int64_t> shape_;
};

// Throws, with the value and the cause, unless the column holds the field unchanged.
Value to_value(const Column& column, const Field& field);

}  // namespace shardfs
