#pragma once

#include <string>
#include <vector>

#include "ingest/commit.h"

namespace shardfs {

struct EditRequest {
  std::vector<uint32_t> dropped;  // By position, besides those of the lists.
  std::vector<std::string> drop_lists;
  std::vector<std::string> dropped_columns;
  std::string update;
  bool adds_columns = false;  // Those of the table and of `default` that the set lacks.
  CommitRequest commit;
};

// Makes one commit of all that. Any fault refuses the whole.
Report edit_set(WritableSet& target, EditRequest request);

}  // namespace shardfs
