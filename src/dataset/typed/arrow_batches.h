#pragma once

#include <span>
#include <vector>

#include "dataset/batch.h"
#include "dataset/typed/array_builder.h"
#include "dataset/typed/output_field.h"

namespace shardfs {

// Gathers rows into an Arrow record batch, in their sources' types. For one thread.
class ArrowRowWriter {
 public:
  // The sources have been through settle_types(). Keeps both references.
  ArrowRowWriter(const std::vector<ColumnSource>& sources, const OutputField& fields);

  // After it has refused a row, it is of no more use.
  void add(Cells row);
  // A struct with a member for each field.
  ArrayBuilder& rows() { return rows_; }

 private:
  void add_members(const OutputField& field, size_t depth, ArrayBuilder& builder);
  void add_column(size_t column, ArrayBuilder& builder);

  enum class ValueRoute : uint8_t { kAsItIs, kParsed, kAsJsonText };

  const OutputField& fields_;
  SourceRow row_;
  ArrayBuilder rows_;
  std::vector<ValueRoute> routes_;  // By column.
};

// Some columns of a set as Arrow's C data, with their sources' names and types. Thread-safe.
class ArrowBatches {
 public:
  // Where only the values tell a type, it reads them of these samples, or else of all.
  ArrowBatches(const DatasetPtr& set, std::vector<size_t> columns,
               std::span<const uint32_t> all_samples = {});

  void export_schema(ArrowSchema* out) const;
  // One record batch, from rows that were read as source() says. A column's values in it must take
  // less than 2 GiB.
  void export_rows(const Batch& batch, ArrowArray* out) const;
  const SpelledColumns& source() const { return source_; }

 private:
  SpelledColumns source_;
  OutputField fields_;
};

}  // namespace shardfs
