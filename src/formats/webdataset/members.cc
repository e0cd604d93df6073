#include "formats/webdataset/members.h"

#include <fmt/format.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "base/files/path.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/roles.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

class TopLevelHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TopLevelHandler> {
 public:
  explicit TopLevelHandler(std::vector<MemberScalar>& fields) : fields_(fields) {}

  bool Key(const char* text, size_t length, bool /*is_passing*/) {
    if (depth_ == 1) fields_.push_back({{text, length}, kTarAbsent, ""});
    return true;
  }
  bool Bool(bool value) { return set(kTarBoolean, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t length, bool /*is_passing*/) {
    return set(kTarNumber, {text, length});
  }
  bool String(const char* text, size_t length, bool /*is_passing*/) {
    return set(kTarText, {text, length});
  }
  bool StartObject() { return set(kTarNested, "") && ++depth_ < kDeepest; }
  bool StartArray() { return StartObject(); }
  bool EndObject(size_t /*count*/) { return depth_-- > 0; }
  bool EndArray(size_t count) { return EndObject(count); }

 private:
  static constexpr size_t kDeepest = 200;

  bool set(TarTag tag, std::string_view text) {
    if (depth_ != 1 || fields_.empty()) return true;
    fields_.back() = {fields_.back().name, tag, text};
    return is_utf8(text);
  }

  std::vector<MemberScalar>& fields_;
  size_t depth_ = 0;
};

std::optional<size_t> position_in(const std::map<std::string, size_t, std::less<>>& positions,
                                  std::string_view name) {
  const auto found = positions.find(name);
  return found != positions.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

std::optional<ValueView> scalar_as(Type type, TarTag tag, std::string_view text) {
  if (tag == kTarAbsent || tag == kTarNested) return std::nullopt;
  if (type == Type::kString) return text;
  if (tag == kTarText) return std::nullopt;
  if (tag == kTarBoolean) text = text == "true" ? "1" : "0";
  if (type == Type::kInt32) return parse_integer<int32_t>(text);
  if (type == Type::kInt64) return parse_integer(text);
  if (type == Type::kFloat32) return parse_float(text);
  return parse_double(text);
}

MemberScalar class_number(std::string_view contents) {
  const auto text = contents.size() <= kMaxClassMember ? trim(without_bom(contents)) : "";
  return {"", parse_integer(text) ? kTarNumber : kTarAbsent, text};
}

std::string json_column_text(std::string_view field) {
  return "json_" +
         (std::ranges::any_of(field, is_name_character) ? std::string(field) : mend_name(field));
}

bool JsonFields::parse(std::string_view json) {
  text_ = without_bom(json);
  fields_.clear();
  rapidjson::InsituStringStream stream(text_.data());
  TopLevelHandler handler(fields_);
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  const bool is_json = !rapidjson::Reader().Parse<kFlags>(stream, handler).IsError() &&
                       stream.Tell() == text_.size();
  if (!is_json) fields_.clear();
  return is_json;
}

MemberName::MemberName(std::string_view name) : key(name) {
  const std::string_view base = base_name(name);
  const size_t dot = base.find('.');
  if (dot == 0 || dot == std::string_view::npos) return;
  key.remove_suffix(base.size() - dot);
  extension = lower_case(base.substr(dot + 1));
}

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

bool RecordedMembers::is_told_by_member(size_t column) const {
  const std::string& name = schema_.columns[column].name;
  return name == kLabelColumn ? cls_column_ && !class_column_
                              : json_column_ && name.starts_with("json_");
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
