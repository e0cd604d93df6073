// Turns the fields of one table into columns.

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "dataset/schema.h"
#include "formats/arrow/columns.h"

namespace shardfs::columnar {
namespace {

const Json& member_or_null(const Json& object, const std::string& key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

Type type_of(StoredKind kind) {
  if (kind == StoredKind::kBoolean || kind == StoredKind::kInt32) return Type::kInt32;
  if (kind == StoredKind::kInt64 || kind == StoredKind::kUnsigned32 ||
      kind == StoredKind::kUnsigned64) {
    return Type::kInt64;
  }
  if (kind == StoredKind::kFloat32) return Type::kFloat32;
  if (kind == StoredKind::kFloat64) return Type::kFloat64;
  return kind == StoredKind::kBytes ? Type::kBytes : Type::kString;
}

bool is_valid(const Column& column) {
  try {
    validate_schema({{{"a", column.type, column.shape}}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Lists are an array if they hold numbers and cannot be ragged. `promised` is a shape that the
// metadata gives them.
Column column_for(const Field& field, const std::vector<int64_t>& promised) {
  Column column;
  const Field* inner = &field;
  size_t depth = 0;
  bool may_be_ragged = false;
  for (; inner->kind == StoredKind::kList; inner = &inner->children[0], ++depth) {
    for (size_t i = 0; i < inner->shape.size(); ++i)
      column.shape.push_back(inner->shape[inner->permutation.empty() ? i : inner->permutation[i]]);
    if (inner->shape.empty()) column.shape.push_back(-1);
    if (!inner->permutation.empty() && inner->children[0].is_list()) return {"", Type::kString};
    may_be_ragged |= inner->shape.empty() && depth > 0;
  }
  column.type = type_of(inner->kind);
  if (promised.size() == depth && column.shape.size() == depth) {
    column.shape = promised;
  } else if (may_be_ragged) {
    return {"", Type::kString};
  }
  return depth == 0 || is_valid(column) ? column : Column{"", Type::kString};
}

// Hugging Face stores an image, a sound or another file so.
bool is_stored_file(const Field& field) {
  const auto has = [&](std::string_view name, StoredKind kind) {
    return std::ranges::any_of(field.children, [&](const Field& child) {
      return child.name == name && (child.kind == kind || child.kind == StoredKind::kNull);
    });
  };
  return field.children.size() == 2 && has("bytes", StoredKind::kBytes) &&
         has("path", StoredKind::kString);
}

// `nth` counts the earlier members of that name.
std::string key_of(const std::string& parent_key, int nth, const std::string& name) {
  return fmt::format("{}/{} {} {}", parent_key, nth, name.size(), name);
}

// Makes the sources of one part.
class Flattener {
 public:
  // `places` is the text under kPlacesKey.
  Flattener(const Table& table, const Schema& record, std::string_view places) : table_(table) {
    if (record.columns.empty()) return;
    const Json listed = parse_json(places.empty() ? "{}" : places);
    std::map<std::string, std::vector<std::string>> by_column;
    for (const auto& item : listed.items()) {
      for (const Json& name : item.value()) {
        if (name.is_string()) by_column[item.key()].push_back(name);
      }
    }
    for (const Column& column : record.columns)
      recorded_[by_column.try_emplace(column.name, 1, column.name).first->second] = &column;
  }

  std::vector<FieldColumn> run(const Json& features) {
    add_members(table_.root, "", "", features);
    name_main_class();
    return std::move(sources_);
  }

 private:
  void add_members(const Field& parent, const std::string& key, const std::string& prefix,
                   const Json& features) {
    std::map<std::string_view, int> seen;
    std::map<std::string_view, const Json*> by_name;  // Looking one up in a Json is linear.
    if (features.is_object()) {
      for (const auto& item : features.items()) by_name[item.key()] = &item.value();
    }
    const Json none;
    for (const Field& child : parent.children) {
      const Json* feature = by_name[child.name];
      add(child, key_of(key, seen[child.name]++, child.name), prefix + child.name,
          feature != nullptr ? *feature : none);
    }
  }

  // Null unless our record has a column there.
  const Column* recorded_at(const Field& field) const {
    std::vector<std::string> place;
    for (const Field* parent : parents_) place.push_back(parent->name);
    place.push_back(field.name);
    const auto found = recorded_.find(place);
    return found != recorded_.end() ? found->second : nullptr;
  }

  void add_file(const Field& field, const std::string& key, std::string name, const Json& feature) {
    const size_t bytes = field.children[0].name == "bytes" ? 0 : 1;
    if (const Column* own = recorded_at(field.children[bytes])) name = own->name;
    FieldColumn& file = add_source(field.children[bytes], key, {name, Type::kBytes});
    if (member_or_null(feature, "_type").is_string()) file.file_feature = json_text(feature);
    const Column* path = recorded_at(field.children[1 - bytes]);
    add_source(field.children[1 - bytes], key + "/file",
               {path != nullptr ? path->name : name + "_file_name", Type::kString})
        .is_added = true;
  }

  void add(const Field& field, const std::string& key, std::string name, const Json& feature) {
    const Column* recorded = recorded_at(field);
    if (recorded != nullptr) name = recorded->name;
    // What was text stays that, although it is stored in the type that it stands for.
    const bool is_text =
        recorded != nullptr && recorded->type == Type::kString && field.kind != StoredKind::kBytes;
    if (field.kind == StoredKind::kStruct && !field.children.empty() && !is_text) {
      parents_.push_back(&field);
      if (is_stored_file(field)) {
        add_file(field, key, name, feature);
      } else {
        add_members(field, key, name + ".", feature);
      }
      return parents_.pop_back();
    }
    Column column =
        is_text ? *recorded
                : column_for(field, recorded != nullptr ? recorded->shape : stated_shape(feature));
    // A field with nothing but nulls or empty lists has no type of its own.
    const Field& leaf = *table_.leaves[field.first_leaf];
    if (recorded != nullptr && leaf.kind == StoredKind::kNull &&
        (&leaf == &field || recorded->shape == std::vector<int64_t>{-1}))
      column = *recorded;
    column.name = name;
    add_source(field, key, column);
    const Json& names = member_or_null(feature, "names");
    if (member_or_null(feature, "_type") != "ClassLabel" || !column.is_integer() ||
        column.is_array() || !names.is_array() || names.empty()) {
      return;
    }
    FieldColumn& classes = add_source(field, key + "/class", {name + "_class_name", Type::kString});
    classes.is_added = true;
    for (const Json& each : names) {
      classes.class_names.push_back(each.is_string() ? each.get<std::string>() : json_text(each));
    }
    sources_[sources_.size() - 2].label_names = classes.class_names;
  }

  FieldColumn& add_source(const Field& field, std::string key, Column column) {
    const auto leaves = std::span(table_.leaves).first(field.end_leaf).subspan(field.first_leaf);
    sources_.push_back({std::move(key), std::move(column), &field, leaves});
    sources_.back().parents = parents_;
    return sources_.back();
  }

  // Of Hugging Face's Array2D and the like.
  static std::vector<int64_t> stated_shape(const Json& feature) {
    std::vector<int64_t> shape;
    for (const Json& length : member_or_null(feature, "shape")) {
      shape.push_back(length.is_number_integer() ? length.get<int64_t>() : -1);
    }
    return shape;
  }

  // That of `label` or else the first, unless a field has the name.
  void name_main_class() {
    FieldColumn* main = nullptr;
    for (FieldColumn& each : sources_) {
      if (each.column.name == "class_name") return;
      if (each.class_names.empty()) continue;
      if (main == nullptr || each.column.name == "label_class_name") main = &each;
    }
    if (main != nullptr) main->column.name = "class_name";
  }

  const Table& table_;
  std::map<std::vector<std::string>, const Column*> recorded_;  // By place.
  std::vector<const Field*> parents_;
  std::vector<FieldColumn> sources_;
};

}  // namespace

std::vector<FieldColumn> flatten(const ColumnarShard& shard, const Schema& record,
                                 const Json& features) {
  const Table& table = shard.table();
  std::vector<FieldColumn> sources =
      Flattener(table, record, shard.metadata(kPlacesKey)).run(features);
  // It has the key of a field, since pandas stores the same index as one where it has gaps.
  const std::string& index = shard.range_index().name;
  if (index.empty() || std::ranges::count(table.root.children, index, &Field::name) > 0)
    return sources;
  static const Field numbers = {"", StoredKind::kInt64};
  static const Field* const leaf = &numbers;
  sources.push_back({.key = key_of("", 0, index),
                     .column = {index, Type::kInt64},
                     .field = leaf,
                     .leaves = {&leaf, 1},
                     .is_range_index = true});
  return sources;
}

}  // namespace shardfs::columnar
