#pragma once

#include "base/json.h"
#include "formats/arrow/shard.h"

namespace shardfs::columnar {

// Hugging Face's key in a schema's metadata.
constexpr std::string_view kFeaturesKey = "huggingface";
// Beside our recorded schema: for each column that is no field of its name, the names that lead
// to its field.
constexpr std::string_view kPlacesKey = "shardfs.places";
// How the `created_by` of our own files starts.
constexpr std::string_view kOwnWriter = "shardfs version ";

// A column, and where its values come from.
struct FieldColumn {
  std::string key;               // Tells fields apart where their names do not.
  Column column;                 // Its name is the field's dotted path, until all parts are known.
  const Field* field = nullptr;  // Outside lists.
  std::span<const Field* const> leaves = {};
  // If there are some, the values are the names of the field's numbers.
  std::vector<std::string> class_names = {};
  bool is_added = false;        // We made up its name, so it gives way to a field's.
  bool is_range_index = false;  // Then no field holds its values.
  // What Hugging Face says of the field: the names of its labels, or the kind of its files.
  std::vector<std::string> label_names = {};
  std::string file_feature = {};
  std::vector<const Field*> parents = {};  // The structs around the field, outermost first.

  bool has_no_type() const { return leaves.size() == 1 && leaves[0]->kind == StoredKind::kNull; }
};

// Shards that follow each other and have one schema.
struct TablePart {
  std::vector<ShardPtr> shards;
  PublishedFeatures published = {};
  const ColumnarShard* model = nullptr;  // The first shard that has fields.
  Schema schema = {};  // Until all parts are known, it is the one that the shards record, if any.
  std::vector<FieldColumn> sources = {};  // By column.
  // Hugging Face's features of the outermost fields, as JSON text.
  std::map<std::string, std::shared_ptr<const std::string>> stated_features = {};

  SourceFeatures features() const;
  void remember_fields(SourceFeatures& features) const;
};

// The columns that one shard would have alone. `record` is the schema that it records, if any, and
// `features` are Hugging Face's.
std::vector<FieldColumn> flatten(const ColumnarShard& shard, const Schema& record,
                                 const Json& features);

// Chooses the columns, so that the parts agree on their names and, as far as they can, their types.
// It reads those values of which only that tells whether they fit an array or an integer.
std::vector<TablePart> plan_parts(const std::vector<ShardPtr>& shards, const OpenRequest& request,
                                  std::vector<std::string>& warnings);

}  // namespace shardfs::columnar
