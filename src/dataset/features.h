#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace shardfs {

struct ColumnSource;

// A column of labels whose names are listed apart from the samples, as Hugging Face's ClassLabel.
struct ClassFeature {
  std::string label_column;
  std::string name_column;         // Empty if no column shows the names.
  std::vector<std::string> names;  // By label, from 0. Some may have no sample.
  bool is_implied = false;         // The shards do not store the column of names.

  // Whether the name only fills a gap in the labels, and so gives way to a real one.
  bool is_filler(size_t label) const;
  // Takes in a later list. Returns false if the two give a label different names.
  bool extend(const std::vector<std::string>& later);
};

// What a set's shards say of their columns besides the schema, so that a copy can say the same.
struct SourceFeatures {
  // What holds for this set followed by the other. It leaves `columns` to united_source().
  void merge(const SourceFeatures& other);
  // The column is then a field of the new name, outside any struct that it was in.
  void rename(const std::string& column, const std::string& name);
  // Its values are no longer those of any field.
  void forget(const std::string& column);

  std::vector<ClassFeature> classes = {};
  // By bytes column: Hugging Face's feature of its files, such as an Image, as JSON text.
  std::map<std::string, std::string> files = {};
  bool has_implied_split = false;  // `split` comes from the shards' paths.
  bool is_recorded = false;        // shardfs wrote all the shards, and their schema holds.

  // By column, for those that have more to remember than their own name and type.
  std::map<std::string, std::shared_ptr<const ColumnSource>> columns = {};
  std::set<std::string> edited = {};  // The columns in which some values are not the source's.
  // What other programs keep in a Parquet or Arrow file about all its fields, as pandas does.
  std::map<std::string, std::string> metadata = {};
};

}  // namespace shardfs
