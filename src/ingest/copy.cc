#include "ingest/copy.h"

#include <algorithm>

#include "base/fail.h"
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
  CopiedRows rows(source, request, report);
  const bool is_mindrecord = folder_format_in(request.commit.settings.texts) == nullptr;
  if (request.commit.is_dry_run && is_mindrecord) rows.require_all_values();
  const Commit commit = {.rows = &rows,
                         .new_set = {.schema = rows.schema(),
                                     .sources = shard_paths(source),
                                     .features = rows.features(),
                                     .is_copy = true}};
  try {
    commit_to(target, request.commit, commit, report);
  } catch (const Error& error) {
    // The estimates may have missed a row that needs larger pages, or asked for too much room.
    const bool is_about_sizes = error.code() == EFBIG || error.code() == ENOSPC;
    if (!is_mindrecord || !rows.is_estimated() || !is_about_sizes) throw;
    rows.measure();
    commit_to(target, request.commit, commit, report);
  }
  return report;
}

}  // namespace shardfs
