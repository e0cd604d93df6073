#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardfs/schema.h"

namespace shardfs {

// One value as a user wrote it, before it has a column type.
struct Field {
  enum class Kind : uint8_t {
    kUntyped,  // A number, a gap or text, by its looks.
    kText,     // Text whatever it looks like, as a JSON string is.
    kList,     // Numbers joined by commas, with a shape.
  };

  std::string text;  // With a decimal point, whatever the file had.
  Kind kind = Kind::kUntyped;
  std::vector<int64_t> shape = {};
};

// Settles the type that holds all of a column's values unchanged.
class TypeGuess {
 public:
  void observe(const Field& field);
  Column column(std::string name) const;
  // False for floats that MindSpore would not read back from an index as they were written.
  bool survives_index() const;
};

// Throws, with the value and the cause, unless the column holds the field unchanged.
Value to_value(const Column& column, const Field& field);

// A legal column name that is as close as possible.
std::string mend_name(std::string_view name);

}  // namespace shardfs
