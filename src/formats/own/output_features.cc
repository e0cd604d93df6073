#include "formats/own/output_features.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

const Json& feature_member(const Json& feature, const std::string& key) {
  static const Json none;
  const auto found = feature.find(key);
  return found == feature.end() ? none : *found;
}

// As `datasets` spells it, or nothing.
std::string value_type_name(const SourceType& type) {
  using enum TypeFamily;
  const TypeLayout layout = type.layout();
  const auto unit = [&] { return std::array{"s", "ms", "us", "ns"}.at(layout.scale / 3); };
  const size_t bits = 8 * layout.width;
  const char* large = layout.width == 8 ? "large_" : "";
  if (layout.is_view || layout.length || !type.index_format.empty()) return "";
  switch (layout.family) {
    case kNull:
      return "null";
    case kBoolean:
      return "bool";
    case kSigned:
      return fmt::format("int{}", bits);
    case kUnsigned:
      return fmt::format("uint{}", bits);
    case kFloat:
      return fmt::format("float{}", bits);
    case kDecimal:
      return bits < 128 ? ""
                        : fmt::format("decimal{}({}, {})", bits, layout.precision, layout.scale);
    case kDate:
      return fmt::format("date{}", bits);
    case kTime:
      return fmt::format("time{}[{}]", bits, unit());
    case kTimestamp:
      return fmt::format("timestamp[{}{}{}]", unit(), layout.has_zone ? ", tz=" : "",
                         type.format.substr(4));
    case kDuration:
      return fmt::format("duration[{}]", unit());
    case kString:
      return fmt::format("{}string", large);
    case kBytes:
      return fmt::format("{}binary", large);
    default:
      return "";
  }
}

// Array2D is array2_d.
std::string snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name) snake.append(!snake.empty() && c >= 'A' && c <= 'Z' ? 1 : 0, '_') += c;
  return lower_case(snake);
}

// An entry of a card's list, less its name. Null if the list cannot say it.
Json listed_type(const SourceType& type, const Json& feature) {
  const Json& kind = feature_member(feature, "_type");
  const Json& item_feature = feature_member(feature, "feature");
  if (kind.is_string() && kind != "Value" && item_feature.is_null()) {
    Json options = feature;
    options.erase("_type");
    return {{"dtype", {{snake_case(kind.get<std::string>()), std::move(options)}}}};
  }
  const TypeLayout layout = type.layout();
  if (type.metadata.contains(kExtensionNameKey)) return {};
  if (layout.family == TypeFamily::kStruct) {
    // A Sequence of members is stored as a struct of lists.
    Json members = kind.is_string() ? item_feature : feature;
    for (Json& member : members) member = kind.is_string() ? Json{{"feature", member}} : member;
    Json listed = listed_features(type, members);
    return listed.is_null() ? Json() : Json{{"struct", std::move(listed)}};
  }
  if (layout.family != TypeFamily::kList || layout.is_view) {
    const std::string name = value_type_name(type);
    return name.empty() ? Json() : Json{{"dtype", name}};
  }
  Json item = listed_type(type.children[0],
                          feature.is_array() && !feature.empty() ? feature[0] : item_feature);
  if (item.is_null()) return {};
  if (feature_member(item, "dtype").is_string()) item = Json(item["dtype"]);
  Json list = {{layout.width == 8 ? "large_list" : "list", std::move(item)}};
  if (layout.length) list["length"] = *layout.length;
  return list;
}

// The source's feature, less the members that are left out, and with the plan's files and classes.
void update_feature(Json& feature, const OutputField& field, const OutputPlan& plan) {
  if (field.column) {
    if (const ClassFeature* classes = plan.classes_of(plan.schema.columns[*field.column].name))
      feature = {{"names", classes->names}, {"_type", "ClassLabel"}};
    return;
  }
  for (const OutputField& member : field.members) {
    const std::string_view file = member.column ? plan.file_feature(*member.column) : "";
    if (!file.empty()) return void(feature = parse_json(file));
  }
  if (feature_member(feature, "_type").is_string()) return;
  Json kept;
  for (const OutputField& member : field.members) {
    Json own = feature_member(feature, member.type.name);
    update_feature(own, member, plan);
    if (!own.is_null()) kept[member.type.name] = std::move(own);
  }
  feature = std::move(kept);
}

const ColumnSource& first_source(const OutputField& field,
                                 const std::vector<ColumnSource>& sources) {
  return field.column ? sources[*field.column] : first_source(field.members.at(0), sources);
}

}  // namespace

std::string_view feature_for_extension(std::string_view extension) {
  const auto is = [&](std::initializer_list<std::string_view> all) {
    return std::ranges::count(all, extension) > 0;
  };
  if (is({".jpg", ".png", ".gif", ".bmp", ".webp", ".tif", ".ppm", ".pgm", ".pbm", ".jp2",
          ".avif"}))
    return "Image";
  return is({".wav", ".flac", ".mp3", ".ogg"}) ? "Audio" : "";
}

Json features_of(const OutputField& fields, const std::vector<ColumnSource>& sources,
                 const OutputPlan& plan) {
  Json all = Json::object();
  for (const OutputField& field : fields.members) {
    if (!field.column && field.members.empty()) continue;
    const auto& stated = first_source(field, sources).feature;
    Json feature = stated ? parse_json(*stated) : Json();
    update_feature(feature, field, plan);
    if (!feature.is_null()) add_member(all, field.type.name, std::move(feature));
  }
  return all;
}

Json listed_features(const SourceType& fields, const Json& features) {
  std::map<std::string, const Json*> by_name;  // Looking one up in a Json is linear.
  for (const auto& item : features.items()) by_name[item.key()] = &item.value();
  Json all = Json::array();
  for (const SourceType& field : fields.children) {
    const Json* feature = by_name[field.name];
    const Json type = listed_type(field, feature != nullptr ? *feature : Json());
    if (type.is_null()) return {};
    all.emplace_back(Json{{"name", field.name}}).update(type);
  }
  return all;
}

Json listed_feature(const std::string& name, Json type) {
  return {{"name", name}, {"dtype", std::move(type)}};
}

Json listed_column(const std::string& name, const Column& column, const OutputPlan& plan) {
  if (const ClassFeature* classes = plan.classes_of(column.name))
    return listed_feature(name, {{"class_label", {{"names", classes->names}}}});
  Json entry = {{"name", name}};
  entry.update(listed_type(plain_type(column), {}));
  return entry;
}

}  // namespace shardfs
