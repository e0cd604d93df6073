#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/value.h"
#include "formats/streams/offsets_file.h"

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

// Which member holds which column in a tar that records its schema. Bytes and arrays have a member
// each, and `label` has key.cls. The other values are in one JSON member, but for those that the
// rest of the sample implies, as it would in any tar. There, null takes an implied value back.
// A member's note is JSON too, which other readers pass over. It has values for which a copied tar
// had no member, and under the empty key the member's column, if its extension does not tell that.
class RecordedMembers {
 public:
  // Hears of a value that fits the column, or of its absence.
  using Implied = std::function<void(size_t column, const MemberScalar& scalar)>;

  explicit RecordedMembers(Schema schema);

  const Schema& schema() const { return schema_; }
  // Of a string or a number.
  std::optional<size_t> scalar_column(std::string_view name) const;
  std::optional<size_t> key_column() const { return scalar_column("file_name"); }
  // The one that holds the name of a bytes column's file.
  std::optional<size_t> name_column(size_t column) const { return name_columns_[column]; }
  // `label`, if a member holds nothing but it.
  std::optional<size_t> class_column() const { return class_column_; }
  // Whether the contents of a bytes column's member may imply it.
  bool is_told_by_member(size_t column) const;
  bool is_only_bytes_column(size_t column) const { return only_bytes_ == column; }

  std::string_view scalars_extension() const { return json_column_ ? "columns.json" : "json"; }
  // An extension that always means this blob column, with or without a further one.
  const std::string& stem(size_t column) const { return stems_[column]; }
  // Empty for the scalars' member too. Takes lower case.
  std::optional<size_t> column_of(std::string_view extension) const;

  // A key implies key_column(), and a member's name implies name_column().
  void imply(std::optional<size_t> column, MemberScalar scalar, const Implied& implied) const;
  // Whether a member of this size implies anything by its contents.
  bool has_telling_contents(size_t column, uint64_t size) const;
  void imply_by_contents(size_t column, std::string_view contents, const Implied& implied);

 private:
  using Positions = std::map<std::string, size_t, std::less<>>;

  Schema schema_;
  Positions scalars_;
  Positions by_stem_;
  std::vector<std::string> stems_;
  std::vector<std::optional<size_t>> name_columns_;
  std::optional<size_t> only_bytes_;
  std::optional<size_t> json_column_;
  std::optional<size_t> cls_column_;  // Of bytes, or else class_column_.
  std::optional<size_t> class_column_;
  JsonFields json_;
};

}  // namespace shardfs
