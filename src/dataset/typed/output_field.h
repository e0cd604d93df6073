#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_tree.h"
#include "dataset/typed/spellings.h"

namespace shardfs {

// A field of the rows that a writer makes: a column, or a struct whose members are columns.
struct OutputField {
  // With the members as its children.
  SourceType whole_type() const;

  SourceType type = {};
  std::optional<size_t> column = {};  // A field with neither this nor members is always null.
  std::vector<OutputField> members = {};
  bool is_borrowed = false;  // Its value alone does not make the struct around it exist.
};

// The whole row as a struct, less some columns. A struct stands where its first column does.
OutputField nest_columns(const std::vector<ColumnSource>& sources,
                         const std::vector<size_t>& left_out = {});

// A row, with what its sources and its spellings say of it. For one thread.
class SourceRow {
 public:
  // Keeps the reference.
  explicit SourceRow(const std::vector<ColumnSource>& sources)
      : sources_(sources), spellings_(sources) {}

  void read(Cells row);
  const ColumnSource& source(size_t column) const { return sources_[column]; }
  const std::optional<ValueView>& operator[](size_t column) const { return row_[column]; }
  // Whether the field is not null. It lies within `depth` structs, besides the row.
  bool has(const OutputField& field, size_t depth) const;
  // Whether the source has no key for an absent value.
  bool omits(size_t column) const;
  // Whether the column's values are nested or of any kind, and not simply numbers in a shape.
  static bool goes_by_json(const ColumnSource& source);
  // A value of such a column, until the next call. Throws if its text is not JSON.
  const JsonNode& json(size_t column);

 private:
  bool reaches(const OutputField& field, size_t depth) const;

  const std::vector<ColumnSource>& sources_;
  RowSpellings spellings_;
  Cells row_;
  std::string text_;
  JsonTree tree_;
};

// Adds to a refusal what the user can do about a value that does not fit its source's type.
[[noreturn]] void refuse_misfit(const ColumnSource& source, std::string_view cause);

}  // namespace shardfs
