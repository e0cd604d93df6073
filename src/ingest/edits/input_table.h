#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "ingest/tables/field.h"
#include "ingest/tables/read/line_reader.h"
#include "ingest/tables/table_options.h"
#include "io/byte_source.h"

namespace shardfs {

// What `--drop`, `--keep` or `--update` names. It has either text or a set.
struct InputFile {
  std::string path() const { return set ? set->path() : text->path(); }

  std::shared_ptr<const ByteSource> text = {};  // It can be read again.
  DatasetPtr set = {};
};

// Opens a file of text on a disk or a server, a pipe, `-` for standard input, or a set of any
// format.
InputFile open_input(const std::string& as_typed, Context& context);

struct InputColumn {
  std::string name;
  std::optional<Column> typed = {};  // A set's column has its type. Text has a guess.
  TypeGuess guess = {};
  std::string written = {};  // Its name before that was made legal, where that is known.
  bool is_implied = false;   // The set shows it, but its files do not hold it.
};

// A cell as it was written, or a value of its column's type. With neither, it is absent.
struct InputCell {
  const TableField* field = nullptr;
  std::optional<ValueView> value = {};
};

// The rows of a table or a set. Errors name the line, and leave the file to the caller.
class InputTable {
 public:
  // Rows count from 0, and `line` is for place().
  using RowSink = std::function<void(uint64_t row, uint64_t line, std::span<const InputCell>)>;

  // Text is read once here, to learn its columns and its size.
  static std::unique_ptr<InputTable> open(const InputFile& file, TableOptions options);
  virtual ~InputTable() = default;

  const std::string& path() const { return path_; }
  const std::vector<InputColumn>& columns() const { return columns_; }
  uint64_t size() const { return size_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // "line 3", or "row 3".
  virtual std::string place(uint64_t line) const = 0;
  // Gives the rows from `first` to `end` - 1, with at least the cells of these columns.
  virtual void read(std::span<const size_t> columns, uint64_t first, uint64_t end,
                    const RowSink& sink) const = 0;

 protected:
  std::string path_;
  std::vector<InputColumn> columns_;
  uint64_t size_ = 0;
  std::vector<std::string> notes_;
};

// The value for a column from a cell of a set. Throws unless that column holds it unchanged, but
// for rounding a float.
Value converted_value(const Column& from, const ValueView& value, const Column& to);

}  // namespace shardfs
