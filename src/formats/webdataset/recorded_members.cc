#include "formats/webdataset/recorded_members.h"

#include <fmt/format.h>

#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/roles.h"

namespace shardfs {
namespace {

std::optional<size_t> position_in(const std::map<std::string, size_t, std::less<>>& positions,
                                  std::string_view name) {
  const auto found = positions.find(name);
  return found != positions.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

RecordedMembers::RecordedMembers(Schema schema)
    : schema_(std::move(schema)), stems_(schema_.columns.size()), name_columns_(stems_.size()) {
  std::vector<size_t> bytes_columns;
  for (size_t i = 0; i < stems_.size(); ++i) {
    const Column& column = schema_.columns[i];
    if (!column.is_blob()) {
      scalars_.emplace(column.name, i);
      continue;
    }
    // Readers ignore letter case, and no column's name has a hyphen.
    stems_[i] = lower_case(column.name);
    if (by_stem_.contains(stems_[i])) stems_[i] += fmt::format("-{}", i);
    by_stem_.emplace(stems_[i], i);
    if (column.type != Type::kBytes) continue;
    bytes_columns.push_back(i);
    if (stems_[i] == "json") json_column_ = i;
    if (stems_[i] == "cls") cls_column_ = i;
  }
  for (const size_t i : bytes_columns)
    name_columns_[i] = scalar_column(schema_.columns[i].name + "_file_name");
  if (bytes_columns.size() == 1) only_bytes_ = bytes_columns[0];
  const auto label = scalar_column(kLabelColumn);
  if (!cls_column_ && label && schema_.columns[*label].is_integer())
    cls_column_ = class_column_ = label;
}

std::optional<size_t> RecordedMembers::scalar_column(std::string_view name) const {
  return position_in(scalars_, name);
}

std::optional<size_t> RecordedMembers::column_of(std::string_view extension) const {
  if (extension == scalars_extension()) return std::nullopt;
  if (extension == "cls" && cls_column_) return cls_column_;
  if (const auto column = position_in(by_stem_, extension.substr(0, extension.rfind('.'))))
    return column;
  const auto column = position_in(by_stem_, mend_name(extension));
  return column ? column : only_bytes_;
}

void RecordedMembers::imply(std::optional<size_t> column, MemberScalar scalar,
                            const Implied& implied) const {
  if (!column) return;
  if (!scalar_as(schema_.columns[*column].type, scalar.tag, scalar.text)) scalar.tag = kTarAbsent;
  implied(*column, scalar);
}

void RecordedMembers::imply_by_key(std::string_view key, const Implied& implied) const {
  imply(key_column(), {"", kTarText, key}, implied);
}

void RecordedMembers::imply_by_name(size_t column, std::string_view name,
                                    const Implied& implied) const {
  imply(name_columns_[column], {"", kTarText, name}, implied);
}

bool RecordedMembers::has_telling_contents(size_t column, uint64_t size) const {
  return (column == cls_column_ && size <= kMaxClassMember) ||
         (column == json_column_ && size <= kMaxJsonMember);
}

void RecordedMembers::imply_by_contents(size_t column, std::string_view contents,
                                        const Implied& implied) {
  if (column == cls_column_)
    return imply(scalar_column(kLabelColumn), class_number(contents), implied);
  json_.parse(contents);
  for (const MemberScalar& field : json_.all()) {
    const std::string name = mend_name(json_column_text(field.name));
    if (!name.ends_with("_file_name")) imply(scalar_column(name), field, implied);
  }
}

}  // namespace shardfs
