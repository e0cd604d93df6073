#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/value.h"
#include "formats/streams/shard_summary.h"

namespace shardfs {

// The tags of a tar's entries.
enum TarTag : uint8_t {
  kTarAbsent = SampleEntry::kAbsent,
  kTarMember,
  kTarNumber,  // As it is written, like the next two.
  kTarBoolean,
  kTarText,
  kTarLongText,  // The entry has the place of a JSON member, and the field's name.
  kTarNested,
};

// A larger .json member gives no columns.
constexpr uint64_t kMaxJsonMember = 16 << 20;
// The same for the one that holds the strings and numbers of a set that we wrote.
constexpr uint64_t kMaxScalarsMember = 1 << 30;
constexpr uint64_t kMaxClassMember = 64;

struct MemberScalar {
  std::string_view name;
  TarTag tag = kTarAbsent;
  std::string_view text;
};

// Empty if the column cannot hold it unchanged, but for rounding a float.
std::optional<ValueView> scalar_as(Type type, TarTag tag, std::string_view text);
// What a .cls member says; absent unless that is a whole number.
MemberScalar class_number(std::string_view contents);
// The column of a .json member's field, before it is made a legal name.
std::string json_column_text(std::string_view field);

// Reads the top level of JSON objects, with NaN and Infinity as Python writes them.
class JsonFields {
 public:
  // False if it is no JSON. Anything but an object has no fields.
  bool parse(std::string_view json);
  // Valid until the next parse.
  std::span<const MemberScalar> all() const { return fields_; }

 private:
  std::string text_;
  std::vector<MemberScalar> fields_;
};

// WebDataset's rule: the key runs up to the first dot of the base name.
struct MemberName {
  explicit MemberName(std::string_view name);

  std::string_view key;
  std::string extension;  // In lower case. Empty for `README` and `.profile`, which are all key.
};

}  // namespace shardfs
