#pragma once

#include <map>
#include <string>

#include "formats/fork/fork_set.h"
#include "store/fork/column_writer.h"
#include "store/row_source.h"

namespace shardfs {

// Works out a fork's next state, and appends the records that it needs. It keeps the references.
class ForkChange {
 public:
  ForkChange(const ForkSet& set, ForkAppender& out, Progress progress);

  // At most one of these two, before any rows are added.
  void apply(const Delta& delta);
  void restore(uint64_t commit);
  void add(const RowSource& rows);
  // Empty if nothing differs.
  std::optional<ForkState> finish();

 private:
  uint32_t slot_of(uint32_t name) const;
  void change_columns(const Delta& delta);
  void drop(const NameSet& names);
  void put_values(const Delta& delta);
  void put_column(const Column& column, const Delta& delta, const std::vector<uint32_t>& names);
  ForkColumnWriter& writer_of(const Column& column);

  const ForkSet& set_;
  ForkAppender& out_;
  Progress progress_;
  ForkState next_;
  Schema schema_;  // Of that state.
  bool changes_columns_ = false;
  NameSet changed_;  // Slots.
  std::map<std::string, ForkColumnWriter, std::less<>> writers_;
};

}  // namespace shardfs
