#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/features.h"
#include "dataset/typed/source_type.h"

namespace shardfs {

// What a column remembers of the field that it was made from, so that a writer can restore it.
struct ColumnSource {
  // The name of the outermost field.
  const std::string& top_name() const { return parents.empty() ? type.name : parents[0].name; }
  // The names of the structs around it, and its own.
  std::vector<std::string> place() const;
  // Whether a writer has to ask Cursor::spelling() about its values.
  bool needs_spelling() const;
  // Makes it a field of the column's name, in no struct.
  void stand_alone();
  // Keeps the name.
  void set_type(SourceType other);

  Column column = {};    // The type below holds only while the column has this type and shape.
  SourceType type = {};  // Without a format, the column has only its name to remember.
  std::vector<SourceType> parents = {};  // The structs around it, outermost first. No children.
  bool may_lack_parent = false;          // One of those is null in some row.
  std::shared_ptr<const std::string> feature = {};  // Hugging Face's, of the outermost field.
  bool has_arrow_type = false;  // Then a writer makes no Image or ClassLabel of it by itself.
  // Reads the values of its dictionary, in their order. Null if it has none.
  std::function<std::vector<std::string>()> read_categories = {};

  // Of a key of JSON rows.
  bool has_omissions = false;  // Some rows lack it.
  bool has_nulls = true;
  bool is_inexact = false;  // The column does not tell all values apart, as 1 from 1.0.

  // Of a tar's column.
  bool is_from_members = false;  // It is a member, or the members and their names tell it.
  bool is_unwritten = false;     // So no member is to be made for it.
  std::optional<std::string> json_key = {};  // The field of the .json member that it shows.

  // These two are for writers.
  bool is_edited = false;     // By SourceFeatures::edited.
  bool is_json_text = false;  // The values are JSON, whatever type was settled for them.
};

// The source of each column. All have a type, and no two have the same place.
std::vector<ColumnSource> sources_of(const Schema& schema, const SourceFeatures& features);

// A column of one of the sets that a union is made of.
struct UnitedColumn {
  const Column& column;
  const SourceFeatures& features;
};

// What the union's column remembers, or null. `is_everywhere` is false if some set lacks it.
std::shared_ptr<const ColumnSource> united_source(const Column& column,
                                                  std::span<const UnitedColumn> members,
                                                  bool is_everywhere);

}  // namespace shardfs
