#include "formats/arrow/columns.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/schema.h"
#include "formats/common/foreign_schema.h"

namespace shardfs::columnar {
namespace {

// Other programs keep the record while they change the columns.
std::string_view record_of(const ColumnarShard& shard) {
  return shard.table().writer.starts_with(kOwnWriter) ? shard.metadata(kRecordedSchemaKey) : "";
}

bool are_alike(const ColumnarShard& a, const ColumnarShard& b) {
  return a.table().root == b.table().root && record_of(a) == record_of(b) &&
         a.metadata(kPlacesKey) == b.metadata(kPlacesKey) &&
         a.metadata(kFeaturesKey) == b.metadata(kFeaturesKey) &&
         a.range_index().name == b.range_index().name;
}

// Puts the sources in the record's order, without those that it lacks. False if they do not fit it.
bool follow_record(std::vector<FieldColumn>& sources, const Schema& record) {
  std::map<std::string, const FieldColumn*> by_name;
  for (const FieldColumn& source : sources) {
    const FieldColumn*& known = by_name[source.column.name];
    if (known == nullptr || known->is_added) known = &source;
  }
  std::vector<FieldColumn> ordered;
  for (const Column& column : record.columns) {
    const FieldColumn* source = by_name[column.name];
    if (source == nullptr) return false;
    Column& stored = ordered.emplace_back(*source).column;
    // A class label is stored as int64.
    if (column.type == Type::kInt32 && stored == Column{column.name, Type::kInt64}) stored = column;
    if (stored != column) return false;
  }
  const auto fields = [](const std::vector<FieldColumn>& all) {
    return std::ranges::count(all, false, &FieldColumn::is_added);
  };
  if (fields(ordered) != fields(sources)) return false;
  sources = std::move(ordered);
  return true;
}

// Calls parse(text) unless the text is empty. Metadata that cannot be used costs only a warning.
template <typename Parse>
void parse_or_warn(const TablePart& part, std::string_view what, std::string_view text,
                   std::vector<std::string>& warnings, const Parse& parse) {
  try {
    if (!text.empty()) parse(text);
  } catch (const DataError& error) {
    warnings.push_back(
        fmt::format("{}: {} is not used: {}", part.model->bytes().path(), what, error.what()));
  }
}

// Hugging Face's features of each part. As for `datasets`, those that the repository states come
// first, and a part that has none takes the first's. But where parts disagree, each is right about
// itself.
std::vector<Json> features_of_parts(std::vector<TablePart>& parts,
                                    std::vector<std::string>& warnings) {
  std::vector<Json> all(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    parse_or_warn(parts[i], "Hugging Face's metadata", parts[i].model->metadata(kFeaturesKey),
                  warnings, [&](std::string_view text) {
                    const Json about = parse_json(text);
                    if (about.contains("info") && about["info"].contains("features"))
                      all[i] = about["info"]["features"];
                  });
  }
  const auto found = std::ranges::find_if(all, &Json::is_object);
  const Json first = found != all.end() ? *found : Json::object();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!all[i].is_object()) all[i] = record_of(*parts[i].model).empty() ? first : Json::object();
  }
  const bool do_agree = std::ranges::all_of(all, [&](const Json& own) { return own == first; });
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const auto& [name, feature] : all[i].items())
      parts[i].stated_features[name] = std::make_shared<const std::string>(json_text(feature));
    if (!parts[i].published) continue;
    for (const auto& [name, feature] : parts[i].published->items()) {
      if (do_agree || !all[i].contains(name) || !all[i][name].contains("names"))
        all[i][name] = feature;
    }
  }
  return all;
}

void make_sources(TablePart& part, const Json& features, std::vector<std::string>& warnings) {
  parse_or_warn(part, "the recorded schema", record_of(*part.model), warnings,
                [&](std::string_view text) {
                  Schema record = parse_schema(text);
                  part.sources = flatten(*part.model, record, features);
                  if (!follow_record(part.sources, record)) refuse("the fields do not fit it");
                  part.schema = std::move(record);
                });
  if (part.schema.columns.empty()) part.sources = flatten(*part.model, {}, features);
}

bool is_plain(const Field& leaf, const Entries& entries) {
  const auto is_hole = [&](int16_t level) {
    return level > leaf.empty_at && level < leaf.defined_at;
  };
  if (leaf.repeated_at > 0 && std::ranges::any_of(entries.definitions, is_hole)) return false;
  for (size_t i = 0; leaf.kind == StoredKind::kUnsigned64 && i < entries.numbers.size(); i += 8) {
    if (load_little<int64_t>(&entries.numbers[i]) < 0) return false;
  }
  return true;
}

// As ChunkFacts::is_plain. A damaged chunk is left to fail when it is used.
bool is_plain(const ColumnarShard& shard, const Field& leaf) {
  for (size_t group = 0; group + 1 < shard.first_rows().size(); ++group) {
    if (shard.table().facts(group, leaf.first_leaf).is_plain) continue;
    try {
      for (uint64_t row = shard.first_rows()[group]; row < shard.first_rows()[group + 1];) {
        const RowBlockPtr block = shard.block(leaf, row, {RowDemand::kOnward});
        if (!is_plain(leaf, block->entries())) return false;
        row = block->end_row();
      }
    } catch (const DataError&) {
    }
  }
  return true;
}

// Makes text, in all parts, of each column of which some value fits no array or integer.
void make_text_of_misfits(std::vector<TablePart>& parts, size_t threads,
                          std::vector<std::string>& warnings) {
  std::vector<std::pair<const TablePart*, const ColumnarShard*>> shards;
  for (const TablePart& part : parts) {
    for (const ShardPtr& shard : part.shards) shards.emplace_back(&part, shard.get());
  }
  std::mutex mutex;
  std::map<std::string, std::string> misfits;  // A warning by key.
  parallel_for(shards.size(), threads, [&](size_t nth) {
    for (const FieldColumn& source : shards[nth].first->sources) {
      const bool is_unsigned = source.leaves[0]->kind == StoredKind::kUnsigned64;
      if (!source.column.is_array() && !(is_unsigned && source.column.is_number())) continue;
      std::unique_lock lock(mutex);
      if (misfits.contains(source.key)) continue;
      lock.unlock();
      if (is_plain(*shards[nth].second, *source.leaves[0])) continue;
      lock.lock();
      misfits[source.key] = fmt::format(
          "{} is {}", quote(source.column.name),
          !source.column.is_array() ? "text, because some of its numbers are past int64"
          : is_unsigned ? "JSON text, because its lists hold nulls or numbers past int64"
                        : "JSON text, because its lists hold nulls");
    }
  });
  for (TablePart& part : parts) {
    for (FieldColumn& source : part.sources) {
      if (misfits.contains(source.key) && source.column.is_number())
        source.column = {source.column.name, Type::kString};
    }
  }
  for (const auto& [key, warning] : misfits) warnings.push_back(warning);
}

// A writer that saw only nulls or empty lists gave the field no type, so it gets another part's.
void share_types(std::vector<TablePart>& parts) {
  std::map<std::string, Column> typed;
  for (const TablePart& part : parts) {
    for (const FieldColumn& source : part.sources) {
      if (!source.has_no_type()) typed.emplace(source.key, source.column);
    }
  }
  // Where the other part has a struct, its members are the columns.
  const auto is_null_struct = [&](const FieldColumn& source) {
    const auto member = typed.lower_bound(source.key + '/');
    return source.field->kind == StoredKind::kNull && !typed.contains(source.key) &&
           member != typed.end() && member->first.starts_with(source.key + '/');
  };
  for (TablePart& part : parts) {
    if (!std::ranges::all_of(part.sources, is_null_struct))
      std::erase_if(part.sources, is_null_struct);
    for (FieldColumn& source : part.sources) {
      const auto other = typed.find(source.key);
      if (!source.has_no_type() || other == typed.end()) continue;
      const Column& column = other->second;
      if (source.field->is_list() && column.shape != std::vector<int64_t>{-1}) continue;
      source.column = {source.column.name, column.type, column.shape};
    }
  }
}

void name_columns(std::vector<TablePart>& parts, std::vector<std::string>& warnings) {
  std::map<std::string, size_t> places;
  std::vector<const FieldColumn*> firsts;
  std::vector<std::string> written;
  std::set<std::string> doubts;
  for (const bool is_added : {false, true}) {
    for (const TablePart& part : parts) {
      for (const FieldColumn& source : part.sources) {
        if (source.is_added != is_added) continue;
        const auto [place, is_new] = places.emplace(source.key, written.size());
        if (is_new) {
          firsts.push_back(&source);
          written.push_back(source.column.name);
        } else if (!ClassFeature{"", "", firsts[place->second]->class_names}.extend(
                       source.class_names)) {
          doubts.insert(fmt::format("the shards number the classes of {} differently, so go by {}",
                                    quote(source.field->name), written[place->second]));
        }
      }
    }
  }
  warnings.insert(warnings.end(), doubts.begin(), doubts.end());
  const std::vector<std::string> names = map_column_names(written, warnings);
  for (TablePart& part : parts) {
    for (FieldColumn& source : part.sources) source.column.name = names[places.at(source.key)];
  }
}

}  // namespace

SourceFeatures TablePart::features() const {
  SourceFeatures all{.is_recorded = !record_of(*model).empty()};
  for (const FieldColumn& source : sources) {
    const std::string& name = source.column.name;
    if (!source.file_feature.empty()) all.files[name] = source.file_feature;
    if (source.label_names.empty()) continue;
    ClassFeature classes{name, "", source.label_names};
    const auto implied = std::ranges::find(sources, source.key + "/class", &FieldColumn::key);
    classes.is_implied = implied != sources.end();
    if (classes.is_implied) classes.name_column = implied->column.name;
    all.classes.push_back(std::move(classes));
  }
  remember_fields(all);
  return all;
}

std::vector<TablePart> plan_parts(const std::vector<ShardPtr>& shards, const OpenRequest& request,
                                  std::vector<std::string>& warnings) {
  std::vector<TablePart> parts(1);
  for (size_t nth = 0; nth < shards.size(); ++nth) {
    const ShardPtr& shard = shards[nth];
    const PublishedFeatures published = request.features.empty() ? nullptr : request.features[nth];
    if (!shard->is_lost() && (shard->rows() > 0 || !shard->table().root.children.empty())) {
      const ColumnarShard* before = parts.back().model;
      if (before != nullptr && (!are_alike(*before, *shard) || published != parts.back().published))
        parts.emplace_back();
      if (parts.back().model == nullptr) parts.back().model = shard.get();
      parts.back().published = published;
    }
    parts.back().shards.push_back(shard);
  }
  if (parts[0].model == nullptr) refuse("has no columns");
  const std::vector<Json> features = features_of_parts(parts, warnings);
  for (size_t i = 0; i < parts.size(); ++i) make_sources(parts[i], features[i], warnings);
  share_types(parts);
  make_text_of_misfits(parts, request.threads, warnings);
  name_columns(parts, warnings);
  for (TablePart& part : parts) {
    std::vector<Column> columns;
    columns.reserve(part.sources.size());
    for (const FieldColumn& source : part.sources) columns.push_back(source.column);
    if (columns.empty() || part.schema.columns != columns)
      part.schema = inferred_schema(std::move(columns));
  }
  return parts;
}

}  // namespace shardfs::columnar
