#pragma once

#include <unordered_map>

#include "ingest/class_numbers.h"
#include "ingest/drafts.h"

namespace shardfs {

// Fits drafts to a schema. Thread-safe. It keeps references to its arguments.
class RowMaker {
 public:
  RowMaker(const SourceTree& tree, const Schema& schema, const ClassNumbers& classes);

  // Both throw, with the column and the cause, if the draft does not fit.
  Row row(const Draft& draft) const;
  // Leaves the bytes columns empty and their files unread, and adds their sizes to `unread`.
  Row outline(const Draft& draft, uint64_t& unread) const;

 private:
  Row make(const Draft& draft, uint64_t* unread) const;
  std::optional<size_t> column_of(const Part& part) const;
  Value value_of(const Part& part, const Column& column, uint64_t* unread) const;

  const SourceTree& tree_;
  const Schema& schema_;
  const ClassNumbers& classes_;
  std::unordered_map<std::string_view, size_t> by_name_;
  std::vector<size_t> bytes_columns_;
};

}  // namespace shardfs
