#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "dataset/dataset.h"
#include "dataset/typed/column_source.h"

// A row on its way to a writer may have one more cell than the schema has columns. It holds the
// Spellings of those values whose sources need them.
namespace shardfs {

// The set with that cell as its last column, or the set itself if no source needs it. The sources
// are of some of its columns.
DatasetPtr with_spellings(const DatasetPtr& set, const std::vector<ColumnSource>& sources);

// Adds to such a cell.
void append_spelling(std::string& cell, std::string_view column, const Spelling& spelling);

// Reads that cell. For one thread.
class RowSpellings {
 public:
  // Keeps the reference.
  explicit RowSpellings(const std::vector<ColumnSource>& sources);

  // The spellings last as long as the row does.
  void read(Cells row);
  const Spelling& operator[](size_t column) const { return spellings_[column]; }

 private:
  std::unordered_map<std::string_view, size_t> columns_;
  std::vector<Spelling> spellings_;
  std::vector<size_t> given_;
};

// Some columns of a set, as one who restores their sources has to read them.
struct SpelledColumns {
  SpelledColumns(const DatasetPtr& whole, std::vector<size_t> wanted);

  std::vector<ColumnSource> sources;  // Of the wanted columns.
  DatasetPtr set;
  std::vector<size_t> columns;  // Of `set`: the wanted ones, and then any of spellings.
};

}  // namespace shardfs
