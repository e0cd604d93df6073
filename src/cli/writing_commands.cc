#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "cli/editing_commands.h"
#include "cli/layout_copy.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "daemon/daemon_client.h"
#include "daemon/saved_state.h"
#include "formats/registry.h"
#include "ingest/commit.h"
#include "ingest/copy.h"
#include "ingest/destination/destination.h"
#include "ingest/edits/edit_set.h"
#include "ingest/report.h"
#include "io/crypt/crypt.h"
#include "io/location.h"
#include "query/fields/field_store.h"
#include "query/select.h"
#include "store/folder/folder_store.h"
#include "store/folder/new_shards.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// Whether `--to` names a format other than MindRecord.
bool converts(const Arguments& arguments) {
  return folder_format_in(arguments.settings) != nullptr;
}

// What `copy` is to read. Its request has no `commit` yet.
struct CopyJob {
  DatasetPtr source;
  CopyRequest request;
};

CopyJob open_copy_job(const Arguments& arguments) {
  OpenOptions options;
  // Defaults fill the gaps, or the new format has absent values.
  options.allows_unlike_sets =
      arguments.sets.size() > 1 && (arguments.settings.contains("default") || converts(arguments));
  // A copy gets new checksums, which would vouch for any damage.
  options.verifies_digests = true;
  const NamedSource source = open_to_copy(arguments, options);
  // What `repair` would mend, such as an index, is no part of a copy.
  if (source.format.repair == nullptr) {
    log_warnings(*source.set);
  }
  Selected selected = select(source.set, source.steps, show_progress("selecting"));
  CopyJob job{selected.set, {{}, std::move(selected.columns), inputs_of(arguments), {}}};
  job.request.samples.reserve(selected.members.size());
  for (const Member& member : selected.members) job.request.samples.push_back(member.sample);
  return job;
}

// `key` is also the setting that names the column of file names in a folder's metadata.
void route_key(Arguments& arguments) {
  if (!arguments.key) return;
  if (arguments.drop_lists.empty() && arguments.keep_lists.empty() && arguments.update.empty()) {
    arguments.settings["key"] = *std::exchange(arguments.key, std::nullopt);
    parse_settings(arguments.settings);
  } else if (arguments.settings.contains("metadata")) {
    refuse(
        "--key could be for --metadata, or for the lists and the table; `shardfs fork` the folder "
        "with its --metadata first, and copy that");
  }
}

// A name that ends like another format leaves it in doubt which format is meant.
void require_plain_name(const std::string& as_typed, const Arguments& arguments) {
  const Format* format = format_with_extension(extension_of(as_typed));
  if (format == nullptr || arguments.settings.contains("to")) return;
  refuse(
      "{}: the set would be MindRecord, whatever its name; give --to {} for a folder of such "
      "shards, or --to mindrecord",
      safe_location(as_typed, default_context()), format->key);
}

void check_copy(Arguments& arguments) {
  take_layout(arguments);
  route_key(arguments);
  if (!arguments.layout.empty()) return check_layout_copy(arguments);
  inputs_of(arguments);
  require_plain_name(arguments.path, arguments);
}

// Whether the job only drops samples or columns of the old set, or changes its values. It is then
// done as an edit, which keeps the names and can be reverted.
bool is_edit_in_place(const CopyJob& job, const OldSet& old, const Arguments& arguments) {
  const StoredSet* set = as_stored(*job.source);
  if (set == nullptr || !is_read_from(old, *set) || set->shard_count() != old.shards.size() ||
      !set->read_only_reason().empty()) {
    return false;
  }
  const auto is_about_tables = [](const auto& setting) {
    return find_setting(setting.first)->template is_for<TableOptions>();
  };
  const CopyRequest& request = job.request;
  const bool changes_set = !request.inputs.empty() || request.samples.size() < set->size() ||
                           request.columns.size() < set->schema().columns.size();
  return changes_set && !request.samples.empty() &&
         std::ranges::all_of(arguments.settings, is_about_tables) &&
         std::ranges::adjacent_find(request.samples, std::greater_equal()) == request.samples.end();
}

Report edit_in_place(const CopyJob& job, const Arguments& arguments) {
  const StoredSet& read = *as_stored(*job.source);
  const auto target = hold_for_editing({read.spelling()}, arguments.dry_run);
  if (target->set()->last_commit() != read.last_commit() || target->set()->size() != read.size())
    fail(EBUSY, "{}: a commit came in between; nothing was changed, so run it again", read.path());
  EditRequest request;
  request.commit = editing_request(arguments, show_progress("editing"));
  for (uint32_t sample = 0; sample < read.size(); ++sample) {
    if (!std::ranges::binary_search(job.request.samples, sample))
      request.commit.changes.dropped.insert(read.name_of(sample));
  }
  request.inputs = job.request.inputs;
  request.dropped_columns = columns_left_out(read.schema(), job.request.columns);
  return edit_set(*target, std::move(request));
}

std::unique_ptr<Store> acquire_folder(const std::string& as_typed, const Arguments& arguments,
                                      std::string_view choices) {
  wait_for_commits(as_typed);
  const WriteMode mode = arguments.overwrite ? WriteMode::kOverwrite
                         : arguments.append  ? WriteMode::kCreateOrAppend
                                             : WriteMode::kCreate;
  if (mode == WriteMode::kCreate && !own_shards_in(as_typed).empty())
    fail(EEXIST, "{}: the set already exists; give {}", real_path(as_typed), choices);
  return open_folder_store(as_typed, folder_format_in(arguments.settings), mode, arguments.dry_run);
}

std::unique_ptr<Store> acquire(const std::string& as_typed, const Arguments& arguments,
                               std::string_view choices) {
  const bool adds_to_folder =
      arguments.append && !arguments.settings.contains("to") && is_shard_folder(as_typed);
  if (converts(arguments) || adds_to_folder) return acquire_folder(as_typed, arguments, choices);
  require_writable_format(as_typed);
  wait_for_commits(as_typed);
  if (arguments.overwrite) return open_store(as_typed, WriteMode::kOverwrite, arguments.dry_run);
  if (arguments.append) return open_store(as_typed, WriteMode::kCreateOrAppend, arguments.dry_run);
  if (const auto set = open_stored_or_empty(as_typed); set->exists())
    fail(EEXIST, "{}: the set already exists; give {}", set->path(), choices);
  return open_store(as_typed, WriteMode::kCreate, arguments.dry_run);
}

OldSet old_set_at(const std::string& as_typed, const Destination& destination,
                  const Arguments& arguments) {
  if (!arguments.overwrite) return {};
  const std::string shown = safe_location(as_typed, default_context());
  if (destination.is_remote()) return {shown, destination.remote_shards()};
  if (converts(arguments)) {
    const std::string folder = real_path(as_typed);
    std::vector<std::string> shards = own_shards_in(folder);
    for (std::string& shard : shards) shard = join_path(folder, shard);
    return {shown, shards};
  }
  require_writable_format(as_typed);
  wait_for_commits(as_typed);
  return {shown, shards_to_overwrite(as_typed)};
}

CommitRequest request_of(const Arguments& arguments, const Destination& destination, OldSet old,
                         const Progress& progress) {
  CommitRequest request = editing_request(arguments, progress);
  request.source = arguments.path;
  request.settings.layout.is_compact |= !destination.keeps_holes() && !converts(arguments);
  request.old_set = std::move(old);
  return request;
}

void require_privacy(const std::vector<std::string>& sources, const Destination& destination,
                     const Arguments& arguments) {
  if (destination.is_encrypted() || arguments.plain || !is_key_in_use(sources)) return;
  refuse(
      "a key is in use, but the new set would not be encrypted; give --new-key-file FILE, or "
      "--plain");
}

Destination destination_of(const std::string& as_typed, const Arguments& arguments) {
  // An unset variable in a script must not give a plain set.
  if (arguments.new_key_file == "") refuse("--new-key-file needs a file's name");
  require_outside_mounts(as_typed);
  if (is_url(as_typed) && arguments.append) {
    refuse(
        "{}: a remote set takes no append; pack a local one, and `shardfs copy` both to a new set",
        safe_location(as_typed, default_context()));
  }
  return {as_typed, converts(arguments), arguments.overwrite, arguments.new_key_file.value_or(""),
          default_context()};
}

ExitCode finish(Destination& destination, Report report, const Arguments& arguments) {
  destination.finish(report, show_progress("finishing"));
  // The new set may be encrypted, or lack samples on purpose, so nothing keeps the old values.
  if (arguments.overwrite && !report.is_dry_run) {
    forget_fields_at(report.set, default_context());
    if (destination.is_encrypted()) SavedState(SetName::split(report.set)).forget_values();
  }
  const Json json = report_json(report);
  // `status` shows it. Its reasons may quote values, which a key is to keep off the disk.
  if (!report.is_dry_run && !report.rejected.empty() && !destination.is_remote() &&
      known_keys(default_context()).empty()) {
    SavedState(SetName::split(report.set)).save_report(json);
  }
  return print_report(json, arguments.json);
}

ExitCode run_pack(const Arguments& arguments) {
  Destination destination = destination_of(arguments.sets[0], arguments);
  const OldSet old = old_set_at(arguments.sets[0], destination, arguments);
  const auto target = acquire(destination.local_path(), arguments, "--append or --overwrite");
  if (!target->set()->exists()) {
    require_plain_name(arguments.sets[0], arguments);
    require_privacy({arguments.path}, destination, arguments);
  }
  const bool starts_set = arguments.append && !target->set()->exists();
  Report report = pack(*target, request_of(arguments, destination, old, show_progress("packing")));
  if (starts_set && report.added > 0) {
    report.notes.emplace_back("there was no set of this name to append to, so this is a new set");
  }
  return finish(destination, std::move(report), arguments);
}

ExitCode run_copy(const Arguments& arguments) {
  if (!arguments.layout.empty()) return run_layout_copy(arguments);
  Destination destination = destination_of(arguments.path, arguments);
  CopyJob job = open_copy_job(arguments);
  require_privacy(arguments.sets, destination, arguments);
  const OldSet old = old_set_at(arguments.path, destination, arguments);
  Report report = [&] {
    if (!destination.is_encrypted() && is_edit_in_place(job, old, arguments))
      return edit_in_place(job, arguments);
    const auto target = acquire(destination.local_path(), arguments, "--overwrite");
    job.request.commit = request_of(arguments, destination, old, show_progress("copying"));
    return copy_set(*target, *job.source, std::move(job.request));
  }();
  return finish(destination, std::move(report), arguments);
}

}  // namespace

std::vector<HelpRow> written_format_help() {
  std::vector<HelpRow> rows;
  for (const Format* format : written_formats()) {
    rows.push_back({std::string(format->key),
                    format->write == nullptr
                        ? fmt::format("{} shards, which can be edited in place", format->title)
                        : fmt::format("A folder of {} shards", format->title)});
  }
  return rows;
}

std::vector<Command> writing_commands() {
  const HelpTable formats = {"Formats of --to", written_format_help};
  const CommandOption key = {"--new-key-file", "FILE", &Arguments::new_key_file,
                             "Encrypt a new MindRecord set with the key in this file"};
  const CommandOption key_unless_append = {key.names, key.argument, key.target, key.help,
                                           "--append"};
  const CommandOption plain = {"--plain", "", &Arguments::plain,
                               "Leave the new set unencrypted, although a key is in use",
                               "--new-key-file"};
  return {
      {.name = "pack",
       .summary = "Build a set from a folder, a zip or a table",
       .examples = {"photos train.mindrecord --shards 4", "photos shards --to parquet"},
       .operands = {{Operand::kPath, "SRC",
                     "A folder, a zip, or a CSV, TSV, JSON Lines or LibSVM file"},
                    {Operand::kSet, "SET", "The set to write: a path, or s3://bucket/key"}},
       .options = {{"--append", "", &Arguments::append, "Add to the set if it exists"},
                   {"--overwrite", "", &Arguments::overwrite, "Replace the set if it exists",
                    "--append"},
                   key_unless_append,
                   plain,
                   kMessageOption,
                   kDryRunOption},
       .settings = {kForPack, kForReading},
       .explains = {formats},
       .writes = true,
       .run = run_pack},
      {.name = "copy",
       .summary = "Convert, merge, reshard, or take a part of a set",
       .examples = {"photos.zip shards --to webdataset",
                    "shards small --to imagefolder --steps @per=label:100"},
       .operands = {{Operand::kSetsAndPath, "NEW", "The set to write: a path, or s3://bucket/key"}},
       .options = {{"--steps", "STEPS", &Arguments::steps,
                    "The view to copy; `shardfs query --help` lists the steps"},
                   kDropOption,
                   kKeepOption,
                   kUpdateOption,
                   kKeyOption,
                   kSkipUnknownOption,
                   kAddColumnsOption,
                   kSinceOption,
                   kBlanksOption,
                   {"--overwrite", "", &Arguments::overwrite, "Replace NEW if it exists"},
                   key,
                   plain,
                   kAsBytesOption,
                   kDryRunOption},
       .settings = {kForCopy, kForOpening, kForReading},
       .explains = {formats, {"Layouts of --to, which are loose files", layout_help}},
       .validate = check_copy,
       .writes = true,
       .run = run_copy}};
}

}  // namespace shardfs
