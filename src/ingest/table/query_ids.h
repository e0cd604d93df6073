#pragma once

#include <vector>

#include "ingest/table/table_scan.h"

namespace shardfs {

// Keeps the queries of each new table apart from those that came before it.
class QueryIdsInUse {
 public:
  explicit QueryIdsInUse(const ShardSet& set) : set_(set) {}

  // What to add to the table's ids, which are then in use.
  int64_t claim(const QueryIds& queries);

 private:
  void load();

  const ShardSet& set_;
  bool is_loaded_ = false;
  std::vector<int64_t> ids_;  // Sorted.
};

}  // namespace shardfs
