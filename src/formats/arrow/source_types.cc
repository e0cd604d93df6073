// What the columns of a table remember of its fields.

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/text.h"
#include "dataset/typed/column_source.h"
#include "formats/arrow/columns.h"
#include "formats/arrow/loader.h"

namespace shardfs::columnar {
namespace {

// A union is a struct here and an interval is text, as in its column. Parquet holds neither.
SourceType own_type_of(const Field& field) {
  const ArrowType& stored = field.type;
  SourceType type{field.name, stored.format, stored.flags};
  if (field.kind == StoredKind::kInterval) return {field.name, "u"};
  if (field.kind == StoredKind::kStruct && stored.format != "+s") return {field.name, "+s"};
  if (field.kind == StoredKind::kString || field.kind == StoredKind::kBytes)
    type.index_format = stored.index_format;
  if (type.index_format.empty()) type.flags &= ~SourceType::kOrdered;
  type.metadata = stored.metadata;
  type.permutation = field.permutation;
  return type;
}

bool is_union(const Field& field) { return field.type.format.starts_with("+u"); }

SourceType source_type_of(const Field& field) {
  SourceType type = own_type_of(field);
  for (const Field& child : field.children) {
    type.children.push_back(source_type_of(child));
    if (is_union(field)) type.children.back().flags |= SourceType::kNullable;
  }
  return type;
}

bool is_empty_struct(const Field* leaf) { return leaf->kind == StoredKind::kStruct; }

// Whether the footers show that the struct is null in no row.
bool is_never_null(const Field& field, const std::vector<ShardPtr>& shards) {
  if (field.defined_at == 0) return true;
  const auto is_there = [&](const ShardPtr& shard, size_t group) {
    for (size_t leaf = field.first_leaf; leaf < field.end_leaf; ++leaf) {
      if (shard->table().facts(group, leaf).is_full) return true;
    }
    return false;
  };
  return std::ranges::all_of(shards, [&](const ShardPtr& shard) {
    for (size_t group = 0; group + 1 < shard->first_rows().size(); ++group) {
      if (!is_there(shard, group)) return false;
    }
    return true;
  });
}

// Those of the first rows. A long list in no order would only make each row group larger.
std::vector<std::string> categories_in(const ColumnarShard& shard, uint32_t leaf, bool is_ordered) {
  constexpr size_t kMostUnordered = 1000;
  if (shard.rows() == 0) return {};
  std::vector<std::string> all = shard.dictionary(*shard.table().leaves[leaf], 0);
  if (!is_ordered && all.size() > kMostUnordered) all.clear();
  if (shard.table().leaves[leaf]->kind == StoredKind::kString)
    std::erase_if(all, std::not_fn(is_utf8));
  return all;
}

}  // namespace

void TablePart::remember_fields(SourceFeatures& features) const {
  std::map<const Field*, bool> never_null;
  for (const FieldColumn& own : sources) {
    if (own.is_range_index || !own.class_names.empty()) continue;
    ColumnSource source{own.column, source_type_of(*own.field)};
    // Parquet has no struct without members either.
    if (std::ranges::any_of(own.leaves, is_empty_struct))
      source.set_type({"", std::string(kAnyJsonFormat)});
    bool is_in_union = false;
    for (const Field* parent : own.parents) {
      source.parents.push_back(own_type_of(*parent));
      if (std::exchange(is_in_union, is_union(*parent)))
        source.parents.back().flags |= SourceType::kNullable;
    }
    if (is_in_union) source.type.flags |= SourceType::kNullable;
    if (!own.parents.empty()) {
      const auto [known, is_new] = never_null.try_emplace(own.parents.back());
      if (is_new) known->second = is_never_null(*own.parents.back(), shards);
      source.may_lack_parent = !known->second;
    }
    const auto feature = stated_features.find(source.top_name());
    if (feature != stated_features.end()) source.feature = feature->second;
    source.has_arrow_type = true;
    if (!source.type.index_format.empty()) {
      const auto shard = *std::ranges::find(shards, model, &ShardPtr::get);
      source.read_categories = [shard, leaf = own.field->first_leaf, flags = source.type.flags] {
        return categories_in(*shard, leaf, (flags & SourceType::kOrdered) != 0);
      };
    }
    features.columns[own.column.name] = std::make_shared<const ColumnSource>(std::move(source));
  }
  for (const auto& [key, text] : model->table().metadata) {
    if (key != kFeaturesKey && !key.starts_with("shardfs.")) features.metadata.emplace(key, text);
  }
}

}  // namespace shardfs::columnar
