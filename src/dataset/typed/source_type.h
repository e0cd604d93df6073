#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardfs/schema.h"

namespace shardfs {

// The format of values that may be any JSON. Arrow has no such format.
constexpr std::string_view kAnyJsonFormat = "json";
constexpr std::string_view kExtensionNameKey = "ARROW:extension:name";
constexpr std::string_view kJsonExtension = "arrow.json";

enum class TypeFamily : uint8_t {
  kNull,
  kBoolean,
  kSigned,
  kUnsigned,
  kFloat,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,
  kDuration,
  kString,
  kBytes,
  kStruct,
  kList,
  kMap,
  kAnyJson,
};

// What a format says.
struct TypeLayout {
  // Throws for a format that shardfs does not write.
  static TypeLayout of(std::string_view format);

  bool is_number() const { return family >= TypeFamily::kBoolean && family <= TypeFamily::kFloat; }
  bool is_nested() const { return family >= TypeFamily::kStruct; }

  TypeFamily family = TypeFamily::kNull;
  size_t width = 0;                   // Of a value, or of an offset if values vary in length.
  std::optional<size_t> length = {};  // Of lists or bytes that are all equally long.
  bool is_view = false;
  bool has_zone = false;
  int scale = 0;  // Digits after the point, of a decimal or of seconds.
  int precision = 0;
};

// A field's name and type, in the terms of Arrow's C data interface.
struct SourceType {
  // As ArrowSchema's.
  enum Flag : uint8_t { kOrdered = 1, kNullable = 2 };

  TypeLayout layout() const { return TypeLayout::of(format); }
  bool is_nullable() const { return (flags & kNullable) != 0; }
  // What its lists hold in the end.
  const SourceType& innermost() const { return children.empty() ? *this : children[0].innermost(); }
  // Whether it is text that holds JSON, and stands for that value.
  bool holds_json() const;
  bool operator==(const SourceType&) const = default;

  std::string name = {};
  std::string format = {};  // Of the values, also where a dictionary holds them.
  int64_t flags = kNullable;
  std::vector<SourceType> children = {};
  std::string index_format = {};             // Empty without a dictionary.
  std::vector<std::string> categories = {};  // What each dictionary starts with.
  std::map<std::string, std::string, std::less<>> metadata = {};
  // Of a tensor that is stored transposed: which stored dimension each of the column's is.
  std::vector<int64_t> permutation = {};
};

// The type of a column that remembers none. An array is a list for each dimension.
SourceType plain_type(const Column& column, int64_t item_flags = 0);
// Text that holds JSON, as Arrow and Parquet mark it.
SourceType json_text_type(std::string name);
// One that holds the values of both unchanged, with the first's name.
std::optional<SourceType> common_type(const SourceType& a, const SourceType& b);

// Each tensor of `elements`, of this shape, with its dimensions in the order of the permutation.
void transpose_tensors(const std::vector<int64_t>& shape, const std::vector<int64_t>& permutation,
                       std::string_view elements, size_t width, std::string& out);

}  // namespace shardfs
