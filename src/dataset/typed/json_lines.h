#pragma once

#include <string>
#include <vector>

#include "dataset/typed/output_field.h"

namespace shardfs {

// Writes rows as JSON, with the names and types of their sources. For one thread.
class JsonRowWriter {
 public:
  // Keeps the reference.
  explicit JsonRowWriter(const std::vector<ColumnSource>& sources,
                         const std::vector<size_t>& left_out = {});

  // Appends an object and a line break. Throws at bytes that are no UTF-8.
  void append_line(std::string& out, Cells row);

  // For a writer that has only values from here: the row's fields, and one of them that is there.
  const OutputField& fields() const { return root_; }
  SourceRow& row() { return row_; }
  void append_field(std::string& out, const OutputField& field, size_t depth);

 private:
  enum class ValueForm : uint8_t { kPlain, kBoolean, kWord, kJson };

  void append_members(std::string& out, const OutputField& field, size_t depth);
  void append_column(std::string& out, size_t position);

  OutputField root_;
  SourceRow row_;
  std::vector<ValueForm> forms_;  // By column.
};

// In Base64 such bytes would be strings to every reader, and no loader would give a picture.
[[noreturn]] void refuse_bytes_as_text(const Column& column);

}  // namespace shardfs
