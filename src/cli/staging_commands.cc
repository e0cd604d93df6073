#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/signals.h"
#include "cli/source.h"
#include "daemon/daemon_client.h"
#include "daemon/mount_committer.h"
#include "daemon/saved_state.h"
#include "formats/mindrecord/commit/recovery.h"
#include "fuse/adapter/mount_table.h"
#include "fuse/adapter/unmounting.h"
#include "ingest/commit.h"
#include "ingest/report.h"

namespace shardfs {
namespace {

constexpr std::string_view kDaemonGoesOn =
    "the daemon goes on with the commit, and `shardfs status` will show its report";

// What DIR|SET leads to, once no commit is due.
struct Subject {
  explicit Subject(const Arguments& arguments) : mount(named_mount(arguments.path)) {
    if (!mount) wait_for_commits(arguments.path);
    name = mount ? set_of(*mount) : ShardSet::open_or_empty(arguments.path)->name();
    daemon = DaemonClient::connect_when_idle(name);
    if (daemon) {
      staging = daemon->staging();
    } else if (arguments.staging.empty()) {
      staging = SavedState(name).staging();
    } else {
      require_outside_mounts(arguments.staging);
      staging = real_path(arguments.staging);
    }
    if (daemon || mount || ShardSet::open_or_empty(name.path())->exists()) return;
    if (const auto bytes = arguments.dry_run ? std::nullopt : clear_leftovers(name)) {
      log_line(fmt::format(
          "{}: a command was killed before it had made this set; removed the {} that it left",
          name.path(), size_text(*bytes)));
    } else if (!stat_path(staging)) {
      fail(ENOENT, "{}: neither a shardfs mount, a set, nor one with staged files", arguments.path);
    }
  }

  std::optional<MountEntry> mount;
  SetName name;
  std::optional<DaemonClient> daemon;
  std::string staging;
};

Json commit_offline(const Subject& subject, bool is_dry_run, const Progress& progress) {
  const StagingDirectory directory(subject.staging, subject.name.staging());
  WritableSet target = is_dry_run
                           ? WritableSet{nullptr, ShardSet::open_or_empty(subject.name.path()), {}}
                           : WritableSet::acquire(subject.name.path(), WriteMode::kCreateOrAppend);
  if (!is_dry_run) directory.claim();
  const Report report = commit_staging(
      target,
      {directory.path(), parse_settings(directory.settings({})), {}, false, is_dry_run, progress});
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
  const bool has_other_mount = DaemonClient::connect_when_idle(name).has_value();
  if (!has_other_mount && SetLock::holder(name).is_present) {
    fail(EIO,
         "{}: unmounted, but its daemon does not answer; `shardfs status` shows when it has "
         "committed",
         name.path());
  }
  const auto set = ShardSet::open_or_empty(name.path());
  if (has_other_mount) return report_json(blank_report(*set, false));
  const StagingDirectory directory(SavedState(name).staging(), name.staging());
  return report_json(waiting_report(*set, directory));
}

Json status_of(const Subject& subject) {
  const StagingDirectory directory(subject.staging, subject.name.staging());
  const Listing staged = staged_files(subject.name, directory.path());
  uint64_t bytes = 0;
  for (const StagedFile& file : staged.files) bytes += file.size;
  Json unfinished = Json::array();
  for (const auto& [path, reason] : staged.obstacles) {
    if (reason == kUnfinishedReason) unfinished.push_back(path);
  }
  const bool is_held = SetLock::holder(subject.name).is_present;
  const bool interrupted =
      subject.daemon ? subject.daemon->was_interrupted() : !is_held && directory.is_marked_in_use();
  return {{"set", subject.name.path()},
          {"staging", directory.path()},
          {"mounted", is_held},
          {"interrupted", interrupted && !staged.files.empty()},
          {"commit_unfinished", stat_path(subject.name.journal()).has_value()},
          {"staged_files", staged.files.size()},
          {"staged_bytes", bytes},
          {"unfinished", std::move(unfinished)},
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
  const auto report = daemon.await_last_commit(ProgressBar().progress());
  if (report) return print_report(*report, arguments.json);
  log_line(fmt::format(
      "{}: unmounted here, but the mount lives on elsewhere, in a bind mount, a container or an "
      "open file. It commits when that ends; `shardfs commit {}` commits now",
      mount.mount_point, name.path()));
  // No one who removes a bind mount expects a commit.
  return arguments.lazy || mount.mount_point != daemon.mount_point() ? kDone : kFailed;
}

ExitCode run_unmount(const Arguments& arguments) {
  const auto mount = mount_at(mount_point_path(arguments.path));
  if (!mount || !mount->is_shardfs) refuse("{}: no shardfs mount is there", arguments.path);
  const std::optional<SetName> name = set_if_known(*mount);
  auto daemon =
      !name || mount->is_read_only ? std::nullopt : DaemonClient::connect_when_idle(*name);
  if (daemon && daemon->device() != mount->device) daemon.reset();
  unmount_path(mount->mount_point, arguments.lazy);

  if (!name) return kDone;
  if (daemon) {
    return run_interruptibly(kDaemonGoesOn,
                             [&] { return report_last_commit(*daemon, *mount, *name, arguments); });
  }
  const Json report = report_without_commit(*mount, *name);
  return mount->is_read_only && !arguments.json ? kDone : print_report(report, arguments.json);
}

ExitCode run_commit(const Arguments& arguments) {
  Subject subject(arguments);
  if (subject.mount && subject.mount->is_read_only) {
    fail(EROFS, "{}: the mount is read-only, so it has no staging", subject.mount->mount_point);
  }
  const auto commit = [&] {
    const Json report = subject.daemon
                            ? subject.daemon->commit(arguments.dry_run, ProgressBar().progress())
                            : commit_offline(subject, arguments.dry_run, ProgressBar().progress());
    return print_report(report, arguments.json);
  };
  if (arguments.dry_run) return commit();
  return run_interruptibly(
      subject.daemon ? kDaemonGoesOn : "the files stay staged, and the set is as it was", commit);
}

ExitCode run_status(const Arguments& arguments) {
  const Subject subject(arguments);
  const Json status = status_of(subject);
  if (arguments.json) {
    print_json(status);
    return kDone;
  }
  print_line(fmt::format("{}: {}", subject.name.path(),
                         status["mounted"] == true ? "mounted for writing" : "no writer holds it"));
  print_line(fmt::format("staged: {} ({}) in {}", count_of(status["staged_files"], "file"),
                         size_text(status["staged_bytes"]), subject.staging));
  for (const std::string& file : text_list_member(status, "unfinished")) {
    print_line(fmt::format("  {}: still being written, or cut off", file));
  }
  if (status["interrupted"] == true) {
    print_line(StagingDirectory(subject.staging, subject.name.staging())
                   .interruption_notice(subject.name.path()));
  }
  if (status["commit_unfinished"] == true) {
    print_line("a commit was interrupted; run `shardfs commit` before MindSpore reads the set");
  }
  if (!status["last_report"].is_null()) {
    print_line("last report:");
    print_report(status["last_report"], false);
  }
  return kDone;
}

}  // namespace

void add_staging_commands(Commands& commands) {
  Arguments& arguments = commands.arguments();
  const auto on_staged_set = [&](Command& command) -> Command& {
    return command.path("DIR|SET", "A mount point, or a set")
        .option("--staging", "DIR", arguments.staging, "The staging directory, if it was moved");
  };
  commands.add("unmount", run_unmount, "Unmount, and wait for the commit", "mnt")
      .alias("umount")
      .path("DIR", "The mount point")
      .flag("-l,--lazy", arguments.lazy,
            "Detach it even if busy; the commit follows the last close");
  on_staged_set(commands.add("commit", run_commit, "Commit a live mount, or staging left behind",
                             "mnt --dry-run"))
      .dry_run();
  on_staged_set(
      commands.add("status", run_status, "Show what is staged, and the last report", "mnt"));
}

}  // namespace shardfs
