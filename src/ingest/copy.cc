#include "ingest/copy.h"

#include <algorithm>

#include "ingest/convert/copied_rows.h"
#include "store/folder/folder_store.h"

namespace shardfs {

std::vector<std::string> columns_left_out(const Schema& source,
                                          const std::vector<size_t>& columns) {
  std::vector<std::string> names;
  for (size_t i = 0; i < source.columns.size(); ++i) {
    if (!std::ranges::binary_search(columns, i)) names.push_back(source.columns[i].name);
  }
  return names;
}

Report copy_set(Store& target, const Dataset& source, CopyRequest request) {
  Report report = blank_report(*target.set(), request.commit.is_dry_run);
  const CopiedRows rows(source, request, report);
  if (request.commit.is_dry_run && folder_format_in(request.commit.settings.texts) == nullptr)
    rows.require_all_values();
  commit_to(target, request.commit,
            {.rows = &rows,
             .new_set = {.schema = rows.schema(),
                         .sources = shard_paths(source),
                         .features = rows.features(),
                         .is_copy = true}},
            report);
  return report;
}

}  // namespace shardfs
