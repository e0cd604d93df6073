#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/cache.h"
#include "query/view.h"
#include "tree/core/inode.h"

namespace shardfs {

// Numbers the columns that a mount has shown, for their files' inodes. Those of the set as it is
// have their positions. Earlier commits and reshaped sets get numbers when they are first met, but
// a column that a step leaves alone keeps its own. Thread-safe.
class ColumnNumbers {
 public:
  explicit ColumnNumbers(bool has_edits) : has_edits_(has_edits) {}

  uint32_t number_of(const Catalog& catalog, size_t column);
  // The set that a number from kFirstOtherColumn on belongs to, and the column's position there.
  std::pair<DatasetPtr, uint32_t> column_of(uint32_t number, const View& root);
  // They are made again from a later snapshot.
  void release_sets() { sets_.clear(); }

 private:
  static constexpr uint64_t kMostSets = 16;

  struct Numbered {
    std::string path;  // It leads to the set from the root.
    bool is_frozen;    // It has edits that were pending then, so no path leads to it again.
  };

  const bool has_edits_;
  std::mutex mutex_;
  std::map<std::string, uint32_t> first_by_key_;
  std::map<uint32_t, Numbered> by_first_;
  uint32_t next_ = CellName::kFirstOtherColumn;
  Cache sets_{kMostSets};  // By first number.
};

}  // namespace shardfs
