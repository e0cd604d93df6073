#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ingest/edits/edit_set.h"
#include "ingest/edits/keyed_table.h"

namespace shardfs {

// What a column of a table fills.
struct FieldTarget {
  size_t column = 0;
  std::optional<uint64_t> element = {};  // Of an array that data.csv has flattened.
  std::optional<size_t> stored = {};     // The same column in the set.
  bool is_text_field = false;            // The heading is C.text, so no cell is a path.
  bool has_only_paths = false;           // Another heading is that.
};

std::optional<FieldTarget> target_of(const Schema& schema, std::string_view heading);

// Turns the cells of a table's rows into valid values. It keeps references to its arguments.
class RowValues {
 public:
  // Takes a position in the schema. An empty value means that the sample is to lose its own.
  using Sink = std::function<void(size_t column, const std::optional<ValueView>& value)>;

  // `schema` is the result's. Throws if the table has a column that is not in it.
  RowValues(const KeyedTable& table, NameGuard& names, const Schema& schema, Blanks blanks,
            bool has_absent_values);

  // The positions in the schema that the table fills, each once.
  std::set<size_t> columns() const;
  void read(uint32_t sample, std::span<const InputCell> cells, const Sink& sink);
  // The bytes columns for which the table had paths.
  const std::set<std::string>& passed_over() const { return passed_over_; }

 private:
  void take_value(uint32_t sample, const FieldTarget& target, const Column& from,
                  const ValueView& value, const Sink& sink);
  void take_field(uint32_t sample, const FieldTarget& target, const TableField& field,
                  const Sink& sink);
  void take_element(uint32_t sample, const FieldTarget& target, const Value& number);
  void give(uint32_t sample, const FieldTarget& target, const ValueView& value, const Sink& sink);
  bool takes_blank(uint32_t sample, const FieldTarget& target);
  bool is_stored(uint32_t sample, const FieldTarget& target, const ValueView& value);
  void take_text(uint32_t sample, const FieldTarget& target, std::string_view text,
                 const Sink& sink);
  bool holds_text(uint32_t sample, const FieldTarget& target);
  void require_own_path(uint32_t sample, const Column& column, std::string_view path);

  const KeyedTable& table_;
  NameGuard& names_;
  std::unique_ptr<Cursor> cursor_;
  const Schema& schema_;
  Blanks blanks_;
  bool has_absent_values_;
  std::vector<std::optional<FieldTarget>> targets_;  // By heading.
  std::map<size_t, std::string> arrays_;             // Those of which this row has set elements.
  std::set<std::string> passed_over_;
  std::map<size_t, bool> starts_with_text_;  // By stored column.
};

}  // namespace shardfs
