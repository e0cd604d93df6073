#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/webdataset/member_values.h"

namespace shardfs {

// Which member holds which column in a tar that records its schema. Bytes and arrays have a member
// each, and `label` has key.cls. The other values are in one JSON member, but for those that the
// rest of the sample implies, as it would in any tar. There, null takes an implied value back.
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
  bool is_only_bytes_column(size_t column) const { return only_bytes_ == column; }

  std::string_view scalars_extension() const { return json_column_ ? "columns.json" : "json"; }
  // An extension that always means this blob column, with or without a further one.
  const std::string& stem(size_t column) const { return stems_[column]; }
  // Empty for the scalars' member too. Takes lower case.
  std::optional<size_t> column_of(std::string_view extension) const;

  void imply_by_key(std::string_view key, const Implied& implied) const;
  // Whether a member of this size implies anything by its contents.
  bool has_telling_contents(size_t column, uint64_t size) const;
  void imply_by_name(size_t column, std::string_view name, const Implied& implied) const;
  void imply_by_contents(size_t column, std::string_view contents, const Implied& implied);

 private:
  using Positions = std::map<std::string, size_t, std::less<>>;

  void imply(std::optional<size_t> column, MemberScalar scalar, const Implied& implied) const;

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
