#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/common/shard_writer.h"
#include "store/folder/written_folder.h"
#include "store/store.h"

namespace shardfs {

// How the rows of one commit become shards of a folder. Making it reads only their small values, a
// few of their files, and any JSON that is to become typed.
struct FolderPlan {
  // Throws if the rows do not fit the shards that are there.
  FolderPlan(const WrittenFolder& set, const Format& format, const Commit& commit,
             const RowSource& rows);

  // What a row's shard has for the split in its name.
  std::string split_of(Cells row) const;
  // The row as its shard's writer gets it: itself, or a view of `kept`.
  Cells stored_cells(Cells row, std::vector<std::optional<ValueView>>& kept) const;

  Schema schema;  // Of the rows. The shards store all of it, but for an implied `split`.
  std::optional<size_t> split_column;  // Empty unless each split has shards of its own.
  bool is_split_implied = false;
  OutputPlan output;
  // The first row of each range, and the end. A range gives a shard for each split that it has.
  std::vector<uint64_t> bounds;
  uint64_t shards = 0;
  uint64_t most_splits_in_range = 1;
  std::string suffix;  // Of the shards' names, if they are compressed as a whole.
  std::vector<std::string> notes;
};

}  // namespace shardfs
