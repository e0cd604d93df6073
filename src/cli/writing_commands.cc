#include "base/fail.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/copy_job.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/source.h"
#include "daemon/daemon_client.h"
#include "daemon/saved_state.h"
#include "ingest/commit.h"
#include "ingest/copy.h"
#include "ingest/report.h"

namespace shardfs {
namespace {

WritableSet acquire(const std::string& as_typed, const Arguments& arguments,
                    std::string_view choices) {
  require_writable_format(as_typed);
  wait_for_commits(as_typed);
  if (arguments.overwrite && arguments.dry_run) {
    return {nullptr, ShardSet::empty(SetName::from_path(as_typed)), {}};
  }
  if (arguments.overwrite) return WritableSet::acquire(as_typed, WriteMode::kOverwrite);
  const auto set = ShardSet::open_or_empty(as_typed);
  if (set->exists() && !arguments.append) {
    fail(EEXIST, "{}: the set already exists; give {}", set->name().path(), choices);
  }
  if (arguments.dry_run) return {nullptr, set, {}};
  return WritableSet::acquire(as_typed,
                              arguments.append ? WriteMode::kCreateOrAppend : WriteMode::kCreate);
}

CommitRequest request_of(const Arguments& arguments, const Progress& progress) {
  return {arguments.path, parse_settings(arguments.settings), {}, false, arguments.dry_run,
          progress};
}

ExitCode finish(const WritableSet& target, const Report& report, const Arguments& arguments) {
  const Json json = report_json(report);
  if (!report.is_dry_run && !report.rejected.empty())
    SavedState(target.set->name()).save_report(json);
  return print_report(json, arguments.json);
}

ExitCode run_pack(const Arguments& arguments) {
  require_outside_mounts(arguments.sets[0]);
  WritableSet target = acquire(arguments.sets[0], arguments, "--append or --overwrite");
  const bool starts_set = arguments.append && !target.set->exists();
  Report report = pack(target, request_of(arguments, ProgressBar().progress()));
  if (starts_set && report.added > 0) {
    report.notes.emplace_back("there was no set of this name to append to, so this is a new set");
  }
  return finish(target, report, arguments);
}

ExitCode run_copy(const Arguments& arguments) {
  require_outside_mounts(arguments.path);
  CopyJob job = open_copy_job(arguments);
  if (converts(arguments)) {
    const Report report = convert_copy(std::move(job), arguments.path, arguments);
    return print_report(report_json(report), arguments.json);
  }
  WritableSet target = acquire(arguments.path, arguments, "--overwrite");
  const Report report = [&] {
    ProgressBar bar;
    job.request.commit = request_of(arguments, bar.progress());
    return copy_set(target, *job.source, std::move(job.request));
  }();
  return finish(target, report, arguments);
}

}  // namespace

void add_writing_commands(Commands& commands) {
  Arguments& arguments = commands.arguments();
  commands
      .add("pack", run_pack, "Build a set from a directory or a table",
           "photos train.mindrecord --shards 4")
      .path("SRC", "A directory, or a CSV, TSV, JSON Lines or LibSVM file")
      .set("The set to write")
      .flag("--append", arguments.append, "Add to the set if it exists")
      .flag("--overwrite", arguments.overwrite, "Replace the set if it exists")
      .excludes("--overwrite", "--append")
      .dry_run()
      .settings(writer_settings())
      .writes();
  commands
      .add("copy", run_copy, "Write a new set: subset, merge, reshard, relabel",
           "train.mindrecord small.mindrecord --steps @shuffle=7/@per=label:100")
      .sets_and("NEW", "the set to write")
      .option("--steps", "STEPS", arguments.steps, "The view to copy")
      .option("--drop", "LIST", arguments.drop,
              "Samples to leave out: a file of names or file names, or 3,5,8")
      .option("--update", "CSV", arguments.update,
              "New values, keyed by a `sample` or `file_name` column")
      .flag("--overwrite", arguments.overwrite, "Replace NEW if it exists")
      .dry_run()
      .settings(copy_settings())
      .writes();
}

}  // namespace shardfs
