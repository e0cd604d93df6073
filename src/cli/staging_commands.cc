#include <fcntl.h>
#include <sys/stat.h>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "daemon/access_handover.h"
#include "daemon/daemon_client.h"
#include "daemon/mount_committer.h"
#include "daemon/saved_state.h"
#include "dataset/pending/side_files.h"
#include "fuse/adapter/mount_table.h"
#include "fuse/adapter/unmounting.h"
#include "ingest/pending/pending_commit.h"
#include "ingest/pending/pending_drafts.h"
#include "ingest/report.h"
#include "io/location.h"
#include "store/folder/folder_store.h"
#include "store/folder/new_shards.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

constexpr std::string_view kDaemonGoesOn =
    "the daemon goes on with the commit, and `shardfs status` will show its report";

// A mount that has staged nothing does not hold its set, so no command can reach its daemon. Any
// change in staging/ has it take the set. This one fails harmlessly if the daemon is dead.
void wake(const MountEntry& mount, const SetName& name) {
  if (mount.is_read_only || mount.root != "/" || SetLock::holder(name).is_present) return;
  ::utimensat(AT_FDCWD, join_path(mount.mount_point, "staging").c_str(), nullptr, 0);
}

// What DIR|SET leads to, once no commit is due.
struct StagedSet {
  explicit StagedSet(const Arguments& arguments) : mount(named_mount(arguments.path)) {
    if (is_url(arguments.path)) {
      fail(EROFS, "{}: a remote set is read-only; `shardfs copy` writes a changed one",
           safe_location(arguments.path, default_context()));
    }
    if (!mount && !is_shard_folder(arguments.path)) require_writable_format(arguments.path);
    if (!mount) wait_for_commits(arguments.path);
    if (mount) adopt_access_of(*mount);
    name = mount ? set_of(*mount) : open_stored_or_empty(arguments.path)->name();
    daemon = DaemonClient::connect_when_idle(name);
    if (daemon) {
      staging = daemon->staging;
    } else if (arguments.staging.empty()) {
      staging = SavedState(name).staging();
    } else {
      require_outside_mounts(arguments.staging);
      staging = real_path(arguments.staging);
    }
    if (daemon || mount || has_folder_journal(name) || open_stored_or_empty(name.path())->exists())
      return;
    if (const auto bytes = arguments.dry_run ? std::nullopt : clear_leftovers(name)) {
      log_line(fmt::format(
          "{}: a command was killed before it had made this set; removed the {} that it left",
          name.path(), size_text(*bytes)));
    } else if (!stat_path(staging)) {
      fail(ENOENT, "{}: neither a shardfs mount, a set, nor one with staged files", arguments.path);
    }
  }

  // A mount commits what is in its own staging/, and never what another mount is at work on.
  void ask_own_daemon() {
    if (!mount) return;
    if (const StagingDirectory directory(staging, name.staging());
        !daemon && directory.find() && !directory.is_empty()) {
      wake(*mount, name);
      daemon = DaemonClient::connect_when_idle(name);
    }
    if (daemon && daemon->device != mount->device) SetLock::refuse_for(name, SetLock::holder(name));
  }

  std::optional<MountEntry> mount;
  SetName name;
  std::optional<DaemonClient> daemon;
  std::string staging;
};

Json commit_offline(const StagedSet& subject, bool is_dry_run, const std::string& message,
                    const Progress& progress) {
  const StagingDirectory directory(subject.staging, subject.name.staging());
  const std::string path = subject.name.path();
  // The files of a set that does not exist yet were staged for a format.
  const Format* to = folder_format_in(directory.settings({}));
  const auto target = to != nullptr && !open_stored_or_empty(path)->exists()
                          ? open_folder_store(path, to, WriteMode::kCreateOrAppend, is_dry_run)
                          : open_store(path, WriteMode::kCreateOrAppend, is_dry_run);
  if (!is_dry_run) directory.claim();
  const Report report = commit_with_edits(*target, {directory.path(),
                                                    parse_settings(directory.settings({})),
                                                    {},
                                                    false,
                                                    is_dry_run,
                                                    progress,
                                                    message});
  if (!is_dry_run) {
    const InterruptScope committed({});
    directory.release();
    if (!report.is_idle()) SavedState(subject.name).save_report(report_json(report));
  }
  return report_json(report);
}

// For a mount whose daemon was gone, or had nothing to write.
Json report_without_commit(const MountEntry& mount, const SetName& name) {
  if (mount.is_read_only) {
    Report report;
    report.set = name.path();
    return report_json(report);
  }
  const bool answers = DaemonClient::connect_when_idle(name).has_value();
  const SetLock::Holder holder = SetLock::holder(name);
  const bool has_other_mount =
      answers || (!holder.who.empty() && !holder.who.ends_with(' ' + harmless(mount.mount_point)));
  if (!has_other_mount && holder.is_present) {
    fail(EIO,
         "{}: unmounted, but its daemon does not answer; `shardfs status` shows when it has "
         "committed",
         name.path());
  }
  const StagingDirectory directory(SavedState(name).staging(), name.staging());
  StoredSetPtr set;
  try {
    set = open_stored_or_empty(name.path());
  } catch (const Error& error) {
    // A mount that only read has ended well, even if a fork's base is out of reach by now.
    if (!directory.is_empty() || directory.has_edits()) throw;
    log_line(fmt::format("unmounted, with nothing to commit; {}", error.what()));
    return nullptr;
  }
  return report_json(has_other_mount ? blank_report(*set, false) : waiting_report(*set, directory));
}

Json pending_edits_of(const StagedSet& subject) {
  Json json = {
      {"dropped", Json::array()}, {"changed", Json::array()}, {"incomplete", Json::array()}};
  const auto add_incomplete = [&](const std::string& file, const std::string& reason) {
    json["incomplete"].push_back({{"file", percent_encode(file)}, {"reason", reason}});
  };
  for (const std::string& draft : list_drafts(subject.staging)) {
    const std::string path = shown_path_of_draft(draft);
    add_incomplete(path, subject.daemon && side_kind_of_file(path)
                             ? "the commit takes it if it is closed and lies beside a sample's file"
                             : "it is still open, was cut off, or is no column's file");
  }
  if (!has_pending_edits(subject.name, subject.staging)) return json;
  const PendingEdits edits =
      read_pending_edits(open_stored_or_empty(subject.name.path()), subject.staging);
  const Delta changes = pending_changes(edits);
  for (const uint32_t name : changes.dropped) json["dropped"].push_back(fmt::format("{:08}", name));
  for (const auto& [name, values] : changes.values) {
    const SampleEdit& edit = *edits.find(edits.set()->find(name).value_or(0));
    Json columns = Json::array();
    for (size_t at = 0; at < edits.set()->schema().columns.size(); ++at) {
      const std::string& column = edits.set()->schema().columns[at].name;
      if (values.contains(column) && (!edit.values.contains(at) || edit.values.at(at).is_change))
        columns.push_back(column);
    }
    for (const auto& [kind, file] : edit.side_files) columns.push_back(kSideExtensions.at(kind));
    json["changed"].push_back({{"sample", fmt::format("{:08}", name)}, {"columns", columns}});
  }
  for (const LeftOut& left : incomplete_edits(edits)) add_incomplete(left.file, left.reason);
  return json;
}

void print_pending_edits(const Json& edits) {
  const auto print = [](const Json& list, const auto& line) {
    print_some(list, line, 20, "lists");
  };
  if (std::ranges::all_of(edits, &Json::empty)) return;
  print_line(fmt::format("pending edits: {} to drop, {} to change",
                         count_of(edits["dropped"].size(), "sample"), edits["changed"].size()));
  print(edits["dropped"], [](const Json& name) { return "drop " + name.get<std::string>(); });
  print(edits["changed"], [](const Json& entry) {
    return fmt::format("change {}: {}", text_member(entry, "sample"),
                       join(text_list_member(entry, "columns"), ", "));
  });
  print(edits["incomplete"], [](const Json& entry) {
    return fmt::format("{}: {}", text_member(entry, "file"), text_member(entry, "reason"));
  });
}

Json status_of(const StagedSet& subject) {
  const StagingDirectory directory(subject.staging, subject.name.staging());
  const Listing staged = staged_files(subject.name, directory.path());
  uint64_t bytes = 0;
  for (const StagedFile& file : staged.files) bytes += file.size;
  const SetLock::Holder holder = SetLock::holder(subject.name);
  const bool is_held = holder.is_present;
  const bool interrupted =
      subject.daemon ? subject.daemon->was_interrupted : !is_held && directory.is_marked_in_use();
  return {
      {"set", subject.name.path()},
      {"staging", directory.path()},
      {"mounted", is_held},
      {"writer", holder.who.empty() ? Json() : Json(holder.who)},
      {"interrupted", interrupted && (!staged.files.empty() || directory.has_edits())},
      {"commit_unfinished", stat_path(subject.name.journal()) || has_folder_journal(subject.name)},
      {"staged_files", staged.files.size()},
      {"staged_bytes", bytes},
      {"unfinished", staged.unfinished},
      {"pending_edits", pending_edits_of(subject)},
      {"last_report", SavedState(subject.name).last_report()}};
}

// A dead mount must go even if it cannot say what its set was.
std::optional<SetName> set_if_known(const MountEntry& mount) {
  try {
    return set_of(mount);
  } catch (const Error& error) {
    log_line(
        fmt::format("{}; `shardfs status` on its set shows what is still staged", error.what()));
    return std::nullopt;
  }
}

ExitCode report_last_commit(DaemonClient& daemon, const MountEntry& mount, const SetName& name,
                            const Arguments& arguments) {
  const auto report = daemon.await_last_commit(show_progress("committing"));
  if (report) return print_report(*report, arguments.json);
  log_line(fmt::format(
      "{}: unmounted here, but the mount lives on elsewhere, in a bind mount, a container or an "
      "open file. It commits when that ends; `shardfs commit {}` commits now",
      mount.mount_point, name.path()));
  // No one who removes a bind mount expects a commit.
  return arguments.lazy || mount.mount_point != daemon.mount_point ? kDone : kFailed;
}

// The daemon will commit files that were put into its staging directory by hand, and must hold the
// set for this command to hear of that.
void prepare_unmount(const MountEntry& mount, const SetName& name) {
  try {
    if (StagingDirectory(SavedState(name).staging(), name.staging()).is_unattended())
      wake(mount, name);
  } catch (const Error&) {
    // The mount must go all the same, and the report meets the fault again.
  }
}

ExitCode run_unmount(const Arguments& arguments) {
  show_progress("unmounting");
  const auto mount = mount_at(mount_point_path(arguments.path));
  if (!mount || !mount->is_shardfs) refuse("{}: no shardfs mount is there", arguments.path);
  const std::optional<SetName> name = set_if_known(*mount);
  if (name && !mount->is_read_only) prepare_unmount(*mount, *name);
  auto daemon =
      !name || mount->is_read_only ? std::nullopt : DaemonClient::connect_when_idle(*name);
  if (daemon && daemon->device != mount->device) daemon.reset();
  if (daemon && arguments.commit) daemon->stop_holding();
  // The report then comes from the set, whose base may need the mount's settings.
  if (!daemon && !mount->is_read_only) adopt_access_of(*mount);
  unmount_path(mount->mount_point, arguments.lazy);

  if (!name) return kDone;
  if (daemon) {
    return run_interruptibly(kDaemonGoesOn,
                             [&] { return report_last_commit(*daemon, *mount, *name, arguments); });
  }
  const Json report = report_without_commit(*mount, *name);
  if (report.is_null()) return kDone;
  return mount->is_read_only && !arguments.json ? kDone : print_report(report, arguments.json);
}

ExitCode run_commit(const Arguments& arguments) {
  const std::string& message = arguments.message;
  StagedSet subject(arguments);
  if (subject.mount && subject.mount->is_read_only) {
    fail(EROFS, "{}: the mount is read-only, so it has no staging", subject.mount->mount_point);
  }
  subject.ask_own_daemon();
  const auto commit = [&] {
    const Json report =
        subject.daemon
            ? subject.daemon->commit(arguments.dry_run, message, show_progress("committing"))
            : commit_offline(subject, arguments.dry_run, message, show_progress("committing"));
    return print_report(report, arguments.json);
  };
  if (arguments.dry_run) return commit();
  return run_interruptibly(
      subject.daemon ? kDaemonGoesOn : "the files stay staged, and the set is as it was", commit);
}

Json discard_offline(const StagedSet& subject) {
  const StagingDirectory directory(subject.staging, subject.name.staging());
  const auto target = open_store(subject.name.path(), WriteMode::kCreateOrAppend);
  directory.claim();
  const Discarded discarded = discard_edits(*target, directory.path());
  // Staged files that a dead daemon left must go on waiting.
  if (staged_files(subject.name, directory.path()).files.empty()) directory.release();
  return discard_report(*target->set(), discarded);
}

ExitCode run_discard(const Arguments& arguments) {
  StagedSet subject(arguments);
  if (subject.mount && subject.mount->is_read_only)
    fail(EROFS, "{}: the mount is read-only, so it has no edits", subject.mount->mount_point);
  subject.ask_own_daemon();
  const Json report = subject.daemon ? subject.daemon->discard() : discard_offline(subject);
  if (arguments.json) {
    print_json(report);
  } else if (report.value("discarded", false)) {
    print_line(
        fmt::format("{}: discarded the pending edits, which would have dropped {} and changed {}",
                    subject.name.path(), count_of(count_member(report, "dropped"), "sample"),
                    count_member(report, "changed")));
  } else {
    print_line(subject.name.path() + ": no edits are pending");
  }
  return kDone;
}

ExitCode run_status(const Arguments& arguments) {
  const StagedSet subject(arguments);
  const Json status = status_of(subject);
  if (arguments.json) {
    print_json(status);
    return kDone;
  }
  print_line(fmt::format("{}: {}", subject.name.path(),
                         status["mounted"] == true ? "mounted for writing" : "no writer holds it"));
  if (status["writer"].is_string()) print_line("writer: " + text_member(status, "writer"));
  print_line(fmt::format("staged: {} ({}) in {}", count_of(status["staged_files"], "file"),
                         size_text(status["staged_bytes"]), subject.staging));
  for (const std::string& file : text_list_member(status, "unfinished")) {
    print_line(fmt::format("  {}: still being written, or cut off", file));
  }
  print_pending_edits(status["pending_edits"]);
  if (status["interrupted"] == true) {
    print_line(StagingDirectory(subject.staging, subject.name.staging())
                   .interruption_notice(subject.name.path()));
  }
  if (status["commit_unfinished"] == true) {
    print_line(
        "a commit was interrupted; run `shardfs commit` before another program reads the set");
  }
  if (!status["last_report"].is_null()) {
    print_line("last report:");
    print_report(status["last_report"], false);
  }
  return kDone;
}

}  // namespace

std::vector<Command> staging_commands() {
  const Operand subject = {Operand::kPath, "DIR|SET", "A mount point, or a set"};
  const CommandOption staging = {"--staging", "DIR", &Arguments::staging,
                                 "The staging directory, if it was moved"};
  return {{.name = "unmount",
           .alias = "umount",
           .summary = "Unmount, and wait for the commit",
           .examples = {"mnt"},
           .operands = {{Operand::kPath, "DIR", "The mount point"}},
           .options = {{"--commit", "", &Arguments::commit,
                        "Commit although it was mounted with -o hold"},
                       {"-l,--lazy", "", &Arguments::lazy,
                        "Detach it even if busy; the commit follows the last close"}},
           .run = run_unmount},
          {.name = "commit",
           .summary = "Put staged files and pending edits into the set",
           .examples = {"mnt --dry-run", "clean.shardfs -m 'Left by a killed mount'"},
           .operands = {subject},
           .options = {staging, kMessageOption, kDryRunOption},
           .settings = {kForReading},
           .run = run_commit},
          {.name = "discard",
           .summary = "Forget pending edits; staged files stay",
           .examples = {"mnt"},
           .operands = {subject},
           .options = {staging},
           .settings = {kForReading},
           .run = run_discard},
          {.name = "status",
           .summary = "Show what is staged or edited, and the last report",
           .examples = {"mnt"},
           .operands = {subject},
           .options = {staging},
           .settings = {kForReading},
           .run = run_status}};
}

}  // namespace shardfs
