#include "ingest/copy.h"

#include <fmt/format.h>

#include "formats/registry.h"
#include "ingest/convert/copied_rows.h"

namespace shardfs {

Report copy_set(WritableSet& target, const Dataset& source, CopyRequest request) {
  Report report = blank_report(*target.set, request.commit.is_dry_run);
  const CopiedRows rows(source, request, report);
  if (request.commit.is_dry_run) rows.require_all_values();
  for (const Format* format : other_formats()) {
    if (format->write == nullptr || !report.set.ends_with(format->extension)) continue;
    report.notes.push_back(fmt::format(
        "the set is MindRecord, whatever its name; --to {} writes {}", format->key, format->title));
  }
  commit_rows(target, request.commit, rows.schema(), rows, {}, report);
  return report;
}

}  // namespace shardfs
