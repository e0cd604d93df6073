#include "cli/editing_commands.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/fork_advice.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "daemon/daemon_client.h"
#include "daemon/saved_state.h"
#include "dataset/column_names.h"
#include "formats/as_bytes.h"
#include "ingest/edits/edit_set.h"
#include "ingest/pending/pending_commit.h"
#include "query/fields/field_store.h"
#include "query/step.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// Drops the samples of a view. Under @commit, it drops those that are still in the set.
void add_selected(const DatasetPtr& set, const std::string& steps, EditRequest& request) {
  uint64_t count = 0;
  in_context("--drop-steps", [&] {
    const auto view = view_of_steps(set, steps, show_progress("selecting"));
    const bool is_current = &view->set() == set.get();
    view->visit_samples([&](uint32_t sample) {
      const uint32_t name = view->set().name_of(sample);
      if (!is_current && !set->find(name)) return;
      request.commit.changes.dropped.insert(name);
      ++count;
    });
  });
  // A misspelled value selects either no sample or all of them.
  if (count == 0) {
    log_line(fmt::format("--drop-steps {} selects no sample", quote(steps)));
  } else if (count == set->size() && !request.may_empty_set) {
    refuse("--drop-steps {} selects every sample; --allow-empty drops them all", quote(steps));
  }
}

KeyField computed_key(const Dataset& set, const std::string& name) {
  const auto catalog = std::make_shared<Catalog>(DatasetPtr(DatasetPtr(), &set));
  const size_t position = catalog->require_column(name);
  return {catalog->column(position), [catalog, position](const ValueSink& sink) {
            const Selection all(catalog->set().size());
            const auto field = catalog->field_of(position, all);
            for (const Member member : all) {
              const uint32_t code = field->code(member.sample);
              if (code != CodedColumn::kNoCode) sink(member.sample, field->value(code));
            }
          }};
}

KeyOptions key_options(const Arguments& arguments) {
  KeyOptions keys{.skips_unknown = arguments.skip_unknown, .find_computed = computed_key};
  if (!arguments.key) return keys;
  const std::string_view text = *arguments.key;
  const size_t mark = text.find('=');
  const std::string_view theirs = mark == std::string_view::npos ? text : text.substr(mark + 1);
  keys.field = text.substr(0, mark);
  if (keys.field.empty() || theirs.empty())
    refuse("--key is COL, or COL=THEIRS if the table calls it otherwise, not {}", quote(text));
  keys.heading = mend_name(theirs);
  return keys;
}

void require_list(std::string_view flag, const std::string& list) {
  if (list.empty()) refuse("{} names no list", flag);
  if (is_url(list) || !looks_like_step(base_name(list))) return;
  // A folder of Parquet may be called day=2.
  const auto found = stat_path(list);
  if (found && (!S_ISDIR(found->st_mode) || !names_view(list))) return;
  refuse("{} {}: there is no such list; steps go after edit's --drop-steps, or copy's --steps",
         flag, quote(list));
}

void check_edit(Arguments& arguments) {
  // An unset shell variable must not select, and so drop, everything.
  for (const std::string& steps : arguments.drop_steps) {
    if (steps.find_first_not_of("./") == std::string::npos) refuse("--drop-steps names no step");
  }
  if (inputs_of(arguments).empty() && arguments.drop_steps.empty() &&
      arguments.dropped_columns.empty() && !arguments.settings.contains("default")) {
    refuse("edit needs --drop, --keep, --drop-steps, --update, --drop-column or --default");
  }
}

ExitCode run_edit(const Arguments& arguments) {
  const auto target = hold_for_editing(arguments.sets, arguments.dry_run);
  EditRequest request;
  request.may_empty_set = arguments.allow_empty;
  request.dropped_columns = arguments.dropped_columns;
  request.inputs = inputs_of(arguments);
  request.commit = editing_request(arguments, show_progress("editing"));
  const DatasetPtr viewed = with_arrays_as_bytes(target->set(), arguments.as_bytes.value_or(""));
  for (const std::string& steps : arguments.drop_steps) add_selected(viewed, steps, request);
  show_progress("editing");
  return print_report(report_json(edit_set(*target, std::move(request))), arguments.json);
}

std::optional<uint64_t> commit_to_restore(const Arguments& arguments) {
  if (arguments.path.empty()) return std::nullopt;
  return commit_count("N", arguments.path);
}

ExitCode run_revert(const Arguments& arguments) {
  const auto target = hold_for_editing(arguments.sets, arguments.dry_run);
  const Report report = revert(*target, commit_to_restore(arguments),
                               editing_request(arguments, show_progress("reverting")));
  return print_report(report_json(report), arguments.json);
}

ExitCode run_prune(const Arguments& arguments) {
  const auto target = hold_for_editing(arguments.sets, arguments.dry_run);
  show_progress("pruning");
  const Pruned pruned = target->prune(commit_count("--keep", arguments.keep), arguments.dry_run);
  // They may hold values of the samples that are now forgotten.
  if (!arguments.dry_run) forget_fields(*target->set());
  const std::string path = target->set()->name().path();
  if (arguments.json) {
    print_json({{"set", path},
                {"dry_run", arguments.dry_run},
                {"forgotten", pruned.forgotten},
                {"kept", pruned.kept},
                {"freed_bytes", pruned.freed_bytes}});
    return kDone;
  }
  print_line(fmt::format(
      "{}: {} {}, {} {} and {} {}", path, arguments.dry_run ? "would forget" : "forgot",
      count_of(pruned.forgotten, "commit"), arguments.dry_run ? "keep" : "kept", pruned.kept,
      arguments.dry_run ? "free about" : "freed", size_text(pruned.freed_bytes)));
  return kDone;
}

std::string utc_text(const timespec& time) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (::gmtime_r(&time.tv_sec, &parts) == nullptr) return "";
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

ExitCode run_log(const Arguments& arguments) {
  const auto set = open_stored(whole_sets(arguments.sets));
  const CommitLog log = set->log();
  if (arguments.json) {
    Json commits = Json::array();
    for (const CommitRecord& commit : log.commits) {
      commits.push_back({{"commit", commit.number},
                         {"time", utc_text(commit.time)},
                         {"author", commit.author.empty() ? Json() : Json(commit.author)},
                         {"added", commit.added},
                         {"dropped", commit.dropped},
                         {"changed", commit.changed},
                         {"samples", commit.samples},
                         {"message", commit.message}});
    }
    print_json({{"set", set->name().path()},
                {"commits", std::move(commits)},
                {"history_bytes", log.history_bytes},
                {"notes", log.notes}});
    return kDone;
  }
  size_t width = 0;
  for (const CommitRecord& commit : log.commits) width = std::max(width, commit.author.size());
  const auto print_row = [&](const auto&... cells) {
    const std::string row =
        fmt::format("{0:>6}  {1:<20}  {2:>8}  {3:>8}  {4:>8}  {5:>8}  {6:<{8}}  {7}", cells...,
                    std::max<size_t>(width, 6));
    print_line(row.substr(0, row.find_last_not_of(' ') + 1));
  };
  print_row("commit", "time", "added", "dropped", "changed", "samples", "author", "message");
  for (const CommitRecord& commit : log.commits) {
    print_row(commit.number, utc_text(commit.time), commit.added, commit.dropped, commit.changed,
              commit.samples, commit.author.empty() ? "-" : commit.author, commit.message);
  }
  print_line("history: " + (log.history_bytes == 0 ? "none" : size_text(log.history_bytes)));
  for (const std::string& note : log.notes) print_line("note: " + note);
  return kDone;
}

}  // namespace

EditInputs inputs_of(const Arguments& arguments) {
  for (const std::string& list : arguments.drop_lists) require_list("--drop", list);
  for (const std::string& list : arguments.keep_lists) require_list("--keep", list);
  EditInputs inputs{arguments.drop_lists, arguments.keep_lists, arguments.update,
                    key_options(arguments)};
  inputs.adds_columns = arguments.add_columns;
  if (!arguments.since.empty()) inputs.since = commit_count("--since", arguments.since);
  if (inputs.empty() && (inputs.since || arguments.key || arguments.skip_unknown)) {
    refuse("{} needs --drop, --keep or --update", inputs.since    ? "--since"
                                                  : arguments.key ? "--key"
                                                                  : "--skip-unknown");
  }
  if (arguments.blanks == "keep") {
    inputs.blanks = Blanks::kKeep;
  } else if (arguments.blanks == "clear") {
    inputs.blanks = Blanks::kClear;
  } else if (!arguments.blanks.empty()) {
    refuse("--blanks is keep or clear, not {}", quote(arguments.blanks));
  }
  return inputs;
}

uint64_t commit_count(std::string_view what, const std::string& text) {
  const auto count = parse_integer<uint64_t>(text);
  if (!count || *count == 0) refuse("{}: {} is not a whole number from 1 up", what, quote(text));
  return *count;
}

std::unique_ptr<Store> hold_for_editing(const std::vector<std::string>& as_typed, bool is_dry_run) {
  const std::vector<std::string> sets = whole_sets(as_typed);
  for (const std::string& spelling : sets) require_outside_mounts(spelling);
  require_editable_format(FoundSet(sets), as_typed, {});
  const StoredSetPtr set = open_stored(sets);
  const SetName name = set->name();
  if (const std::string why = set->read_only_reason(); !why.empty()) advise_fork(why, as_typed, {});
  const auto daemon = DaemonClient::connect_when_idle(name);
  if (daemon && !is_dry_run) {
    const std::string who = SetLock::holder(name).who;
    fail(EBUSY,
         "{}: another writer holds the set: {}; it is free once that mount has committed or, with "
         "-o edit, ended",
         name.path(), who.empty() ? "mounted at " + daemon->mount_point : who);
  }
  auto target = open_store(sets[0], WriteMode::kAppend, is_dry_run);
  require_no_pending_edits(name, daemon ? daemon->staging : SavedState(name).staging());
  return target;
}

CommitRequest editing_request(const Arguments& arguments, const Progress& progress) {
  CommitRequest request;
  request.settings = parse_settings(arguments.settings);
  request.is_dry_run = arguments.dry_run;
  request.progress = progress;
  request.message = arguments.message;
  return request;
}

std::vector<Command> editing_commands() {
  const Operand changed = {Operand::kSet, "SET", "A fork, or a MindRecord set"};
  return {
      fork_command(),
      {.name = "edit",
       .summary = "Drop samples, and change values or columns",
       .examples = {"clean.shardfs --drop blurry.list -m 'First review'",
                    "clean.shardfs --update scores.parquet --key id --add-columns"},
       .operands = {changed},
       .options = {kDropOption,
                   kKeepOption,
                   kUpdateOption,
                   kKeyOption,
                   kSkipUnknownOption,
                   kSinceOption,
                   kBlanksOption,
                   {"--drop-steps", "STEPS", &Arguments::drop_steps,
                    "Drop the samples of this view; repeatable"},
                   {"--allow-empty", "", &Arguments::allow_empty, "Let the edit drop every sample"},
                   kAddColumnsOption,
                   {"--drop-column", "COL", &Arguments::dropped_columns,
                    "Remove a column; repeatable"},
                   kMessageOption,
                   kAsBytesOption,
                   kDryRunOption},
       .settings = {kForEdit, kForReading},
       .validate = check_edit,
       .writes = true,
       .run = run_edit},
      {.name = "log",
       .summary = "List a set's commits",
       .examples = {"clean.shardfs"},
       .operands = {changed},
       .settings = {kForReading},
       .run = run_log},
      diff_command(),
      {.name = "revert",
       .summary = "Bring back an earlier commit, as a new one",
       .examples = {"clean.shardfs 3"},
       .operands = {changed,
                    {Operand::kOptionalPath, "N",
                     "The commit, as `log` numbers it (the one before the last)"}},
       .options = {kMessageOption, kDryRunOption},
       .settings = {kForReading},
       .validate = [](Arguments& given) { commit_to_restore(given); },
       .writes = true,
       .run = run_revert},
      {.name = "prune",
       .summary = "Forget old commits, and free their bytes",
       .examples = {"clean.shardfs --keep 5"},
       .operands = {changed},
       .options = {{"--keep", "N", &Arguments::keep, "How many of the last commits stay (1)"},
                   kDryRunOption},
       .settings = {kForReading},
       .validate = [](Arguments& given) { commit_count("--keep", given.keep); },
       .writes = true,
       .run = run_prune}};
}

}  // namespace shardfs
