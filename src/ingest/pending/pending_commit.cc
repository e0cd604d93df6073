#include "ingest/pending/pending_commit.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/pending/side_files.h"
#include "ingest/edits/changed_rows.h"
#include "ingest/folders/row_maker.h"
#include "ingest/pending/pending_drafts.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

void settle_drafts(const std::string& staging, const std::set<std::string>& in_use,
                   Report& report) {
  for (const std::string& draft : list_drafts(staging)) {
    std::string reason =
        "it was cut off or is no column's file, so it changes nothing (new samples go into "
        "staging/)";
    if (in_use.contains(draft)) {
      reason = "it is still open or is no column's file, so it changes nothing yet";
    } else if (!report.is_dry_run) {
      const std::string kept = set_draft_aside(staging, draft);
      if (!kept.empty()) reason += "; what was written is in " + join_path(staging, kept);
    }
    report.rejected.push_back({shown_path_of_draft(draft), std::move(reason)});
  }
}

// Whether the files that were removed are side files, whose values the set can do without.
bool loses_side_files(const PendingEdits& edits, const SampleEdit& edit) {
  return as_stored(*edits.set())->has_absent_values() &&
         std::ranges::all_of(edit.removed_files, [&](uint32_t column) {
           return side_kind_of_column(edits.set()->schema().columns[column].name).has_value();
         });
}

void add_side_files(const PendingEdits& edits, Delta& changes) {
  std::map<uint32_t, Column> added;
  for (const auto& [sample, edit] : edits.samples()) {
    if (edits.is_gone(edit)) continue;
    const uint32_t name = edits.set()->name_of(sample);
    if (loses_side_files(edits, edit)) {
      for (const uint32_t column : edit.removed_files)
        changes.values[name][edits.set()->schema().columns[column].name] = AbsentValue();
    }
    for (const auto& [kind, file] : edit.side_files) {
      if (!added.contains(kind))
        added.emplace(kind, side_column(kind, std::get<std::string>(file.get())));
      changes.values[name][added.at(kind).name] =
          std::function<Value()>([column = added.at(kind), stored = file] {
            return column_file_value(column, std::get<std::string>(stored.get()));
          });
    }
  }
  for (const auto& [kind, column] : added)
    changes.added_columns.push_back({.column = column, .is_indexed = false});
}

// A mount takes one value at a time, so only a commit can tell whether they belong together.
Delta completed_changes(const PendingEdits& edits) {
  Delta changes = edits.changes();
  ChangedRows rows(*edits.set(), changes);
  if (const auto why = refusal_of([&] { complete_changes(rows); }))
    refuse("{}. The edits stay pending: mend them under -o edit, or run `shardfs discard`", *why);
  add_side_files(edits, changes);
  return changes;
}

}  // namespace

bool has_pending_edits(const SetName& set, const std::string& staging) {
  return stat_path(PendingLog(staging).path()) &&
         std::ranges::count(taken_files(set, staging), kEditLogPath, &StagedFile::path) == 0;
}

void require_no_pending_edits(const SetName& set, const std::string& staging) {
  if (!has_pending_edits(set, staging)) return;
  fail(EBUSY, "{0}: edits are pending; run `shardfs commit {0}` or `shardfs discard {0}` first",
       set.path());
}

PendingEdits read_pending_edits(const StoredSetPtr& set, const std::string& staging) {
  PendingEdits edits(set, staging);
  if (has_pending_edits(set->name(), staging)) edits.load();
  return edits;
}

Delta pending_changes(const PendingEdits& edits) {
  Delta changes = edits.changes();
  add_side_files(edits, changes);
  return changes;
}

std::vector<LeftOut> incomplete_edits(const PendingEdits& edits) {
  std::vector<LeftOut> found;
  if (!edits.mismatch().empty()) found.push_back({std::string(kEditLogPath), edits.mismatch()});
  for (const auto& [sample, edit] : edits.samples()) {
    if (edit.removed_files.empty() || edits.is_gone(edit) || loses_side_files(edits, edit))
      continue;
    std::vector<std::string> columns;
    for (const uint32_t column : edit.removed_files)
      columns.push_back(edits.set()->schema().columns[column].name);
    found.push_back({"samples/" + sample_name(*edits.set(), sample),
                     fmt::format("only some of its files were removed ({}), so it keeps them all; "
                                 "remove its directory to drop it",
                                 join(columns, ", "))});
  }
  if (const uint64_t bytes = edits.log().unread_bytes(); bytes > 0) {
    found.push_back({std::string(kEditLogPath),
                     fmt::format("its last {} are cut off or damaged, so the edits in them change "
                                 "nothing",
                                 count_of(bytes, "byte"))});
  }
  return found;
}

Report commit_with_edits(Store& target, CommitRequest request,
                         const std::set<std::string>& in_use) {
  if (!request.is_dry_run && stat_path(PendingLog(request.source).path())) target.refresh();
  const PendingEdits edits = read_pending_edits(target.set(), request.source);
  if (edits.log().file() && edits.mismatch().empty()) {
    if (!request.is_dry_run) edits.log().sync();
    request.changes = completed_changes(edits);
    const Stat log = edits.log().file()->stat();
    request.spent_files = {
        {std::string(kEditLogPath), static_cast<uint64_t>(log.st_size), nanoseconds(log.st_mtim)}};
  }
  Report report = commit_staging(target, request);
  const InterruptScope committed({});
  std::ranges::move(incomplete_edits(edits), std::back_inserter(report.rejected));
  settle_drafts(request.source, in_use, report);
  return report;
}

Discarded discard_edits(Store& target, const std::string& staging,
                        const std::set<std::string>& in_use) {
  target.refresh();
  Discarded discarded;
  discarded.had_any = has_pending_edits(target.set()->name(), staging);
  refusal_of([&] {  // Edits that cannot be read are discarded all the same.
    const Delta changes = pending_changes(read_pending_edits(target.set(), staging));
    discarded.dropped = changes.dropped.size();
    discarded.changed = changes.values.size();
  });
  for (const std::string& draft : list_drafts(staging)) {
    if (!in_use.contains(draft)) set_draft_aside(staging, draft);
  }
  if (!discarded.had_any) return discarded;
  remove_file(PendingLog(staging).path());
  sync_directory(join_path(staging, kStateFolder));
  return discarded;
}

}  // namespace shardfs
