#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/fork_advice.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "daemon/daemon.h"
#include "daemon/daemon_client.h"
#include "formats/as_bytes.h"
#include "fuse/adapter/mount_table.h"
#include "fuse/adapter/session.h"
#include "fuse/adapter/unmounting.h"
#include "ingest/classes/class_numbers.h"
#include "io/crypt/crypt.h"
#include "io/location.h"
#include "store/folder/folder_store.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

std::string checked_mount_point(const std::string& as_typed) {
  std::string path = mount_point_path(as_typed);
  Stat status{};
  struct statvfs space {};
  const auto mounted = mount_at(path);
  // Attributes may come from the cache, but this always asks the daemon.
  if (mounted && ::statvfs(path.c_str(), &space) != 0 &&
      (errno == ENOTCONN || errno == ECONNABORTED)) {
    fail(ENOTCONN, "{}: a stale mount, whose daemon has died; run `shardfs unmount` on it", path);
  }
  if (mounted && mounted->is_shardfs) {
    fail(EBUSY, "{}: {} is already mounted there", path, mounted->source);
  }
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_system(path, "use as a mount point");
    fail(ENOENT, "{}: the mount point does not exist; create it with mkdir", path);
  }
  if (!S_ISDIR(status.st_mode)) fail(ENOTDIR, "{}: the mount point is not a directory", path);
  return path;
}

// The daemon would have to go through its own mount to reach the path.
void require_outside(const std::string& path, const std::string& mount_point) {
  if (!is_within(path, mount_point)) return;
  refuse("{}: the mount at {} would hide it; choose another mount point", path, mount_point);
}

// Null, after a line that says why, if the set can only be read.
std::unique_ptr<MountCommitter> try_to_write(const std::string& as_typed,
                                             const MountOptions& options) {
  try {
    const WriteMode mode = options.creates ? WriteMode::kCreateOrAppend : WriteMode::kAppend;
    const auto open = [mode, to = folder_format_in(options.settings)](const std::string& path) {
      return to != nullptr ? open_folder_store(path, to, mode) : open_store(path, mode);
    };
    const auto reopen = [open, path = absolute_path(as_typed)] { return open(path); };
    return std::make_unique<MountCommitter>(open(as_typed), reopen, options);
  } catch (const Error& error) {
    // A wrong option is the user's to mend, not a reason to mount without staging.
    if (error.code() == EINVAL || options.edits || !open_stored_or_empty(as_typed)->exists()) throw;
    log_line(fmt::format("{}; mounting read-only", error.what()));
    return nullptr;
  }
}

DatasetPtr open_to_mount(const Arguments& arguments) {
  const MountOptions& options = arguments.mount;
  if (options.creates && is_url(arguments.sets[0])) {
    fail(EROFS, "{}: a remote set mounts read-only; `shardfs pack` writes one to s3://",
         safe_location(arguments.sets[0], default_context()));
  }
  if (options.creates) require_outside_mounts(arguments.sets[0]);
  if (const Format* to = folder_format_in(options.settings)) {
    if (arguments.sets.size() > 1) refuse("-o to takes one folder, to which it adds shards");
    if (has_key(default_context())) refuse("-o to cannot stage files for an encrypted set");
    wait_for_commits(arguments.sets[0]);
    return open_folder_store(arguments.sets[0], to, WriteMode::kCreateOrAppend, true)->set();
  }
  OpenOptions opening{.if_cut_short = options.salvages ? IfCutShort::kSalvage : IfCutShort::kRefuse,
                      .settings = options.settings};
  const std::vector<std::string> sets = whole_sets(arguments.sets, &opening);
  if (options.edits)
    require_editable_format(FoundSet(sets, opening.settings), arguments.sets, options.settings);
  if (options.creates) require_writable_format(sets[0]);
  const bool may_be_new =
      !options.salvages && sets.size() == 1 && !is_url(sets[0]) && !has_key(default_context());
  if (may_be_new && options.creates) return open_stored_or_empty(sets[0]);
  const FoundSet found(sets, opening.settings);
  if (may_be_new && !found.exists() && !stat_path(sets[0]))
    fail(ENOENT, "{}: no such file or set; -o create starts a new one", sets[0]);
  return open_with_progress(found, opening);
}

void start_log(const Arguments& arguments, const SetName& set) {
  if (!arguments.mount.log.empty()) return log_to_file(arguments.mount.log);
  try {
    if (!arguments.foreground) log_to_file(SavedState(set).log_path());
  } catch (const Error& error) {
    log_line(fmt::format("{}; the daemon keeps no log unless -o log=FILE is given", error.what()));
  }
}

// Only the child returns. The parent exits once the mount answers.
void detach(const Daemon& daemon, const std::string& mount_point) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child < 0) fail_system(mount_point, "start the daemon");
  if (child > 0) {
    ::close(daemon.connection());  // Then a daemon that dies ends the wait.
    Stat root{};
    const bool answers = ::stat(mount_point.c_str(), &root) == 0;
    if (!answers) {
      fmt::print(stderr, "shardfs: {}: the daemon ended at its start; see its log\n", mount_point);
      unmount_path(mount_point, true);
    }
    ::_exit(answers ? kDone : kFailed);  // The lock and the mount are the child's now.
  }
  ::setsid();
  const File nowhere = File::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::dup2(nowhere.descriptor(), stream);
  }
  if (::chdir("/") != 0) fail_system("/", "enter");
}

// Null for a read-only mount, after a line for each reason that the user did not give.
std::unique_ptr<MountCommitter> committer_for(const Dataset& any, const Arguments& arguments) {
  const StoredSet* set = as_stored(any);
  if (arguments.mount.edits && set != nullptr && !set->read_only_reason().empty())
    advise_fork(set->read_only_reason(), arguments.sets, arguments.mount.settings);
  if (set == nullptr || is_url(any.path()) || has_key(default_context())) {
    log_warnings(any);
    return nullptr;
  }
  if (arguments.mount.is_read_only) {
    for (const std::string& warning : any.warnings()) log_line(warning + "; mounting read-only");
    return nullptr;
  }
  const std::string reason = shardfs_mount_around(set->name().directory)
                                 ? set->path() + ": it lies in another mount"
                                 : set->read_only_reason();
  if (reason.empty())
    return try_to_write(set->exists() ? set->spelling() : arguments.sets[0], arguments.mount);
  if (arguments.mount.edits) fail(EROFS, "{}; so it cannot be mounted with -o edit", reason);
  log_line(reason + "; mounting read-only");
  return nullptr;
}

ExitCode mount_and_serve(const Arguments& arguments, DatasetPtr set,
                         const std::string& mount_point) {
  const MountOptions& options = arguments.mount;
  const SetName name = SetName::split(set->path());
  if (!set->exists() && folder_format_in(options.settings) == nullptr)
    name.require_mindspore_name();
  for (const ShardFacts& shard : set->shard_facts()) require_outside(shard.path, mount_point);
  for (const std::string& path : {name.directory, options.staging, options.log})
    require_outside(path, mount_point);
  if (const std::string& cache = set->context().access().disk_cache_dir; is_url(set->path()))
    require_outside(cache.empty() ? cache_folder() : cache, mount_point);
  require_outside(mount_point, options.staging.empty() ? name.staging() : options.staging);

  std::unique_ptr<MountCommitter> writer = committer_for(*set, arguments);
  if (options.edits && !writer)
    fail(EROFS,
         "{}: a mount with a key takes no edits, as they would wait unencrypted; `shardfs edit` "
         "changes an encrypted fork",
         set->path());
  if (writer) set = writer->set();
  if (writer && !options.edits && writer->has_pending_edits())
    log_line(set->path() +
             ": edits are pending, which only -o edit shows; `shardfs status` lists them");
  if (writer && writer->was_interrupted())
    log_line(writer->staging().directory().interruption_notice(set->path()));
  const std::string path = set->path();  // A writer leaves a numbered neighbour alone.
  const StoredSet* stored = as_stored(without_as_bytes(*set));
  // A folder of shards takes more samples, but no edits.
  const bool takes_edits = stored != nullptr && stored->read_only_reason().empty() &&
                           folder_format_in(options.settings) == nullptr;
  const std::string fork = takes_edits ? "" : command_to_fork(arguments.sets, options.settings);
  Daemon daemon(std::move(set), std::move(writer), mount_point, options, fork);
  hide_progress();
  Daemon::hold_signals();
  check_interrupt();
  start_log(arguments, SetName::split(path));
  if (!arguments.foreground) detach(daemon, mount_point);
  log_line(fmt::format("mounted {} at {}", path, mount_point));
  const Json report = daemon.run([] { return show_progress("committing"); });
  return report.is_null() ? kDone : print_report(report, false);
}

void take_mount_options(Arguments& arguments) {
  arguments.mount = parse_mount_options(arguments.option_lists);
  check_libfuse_options(arguments.mount.for_libfuse, mount_option_names());
}

ExitCode run_mount(const Arguments& arguments) {
  const std::string mount_point = checked_mount_point(arguments.path);
  for (const std::string& path : {arguments.mount.staging, arguments.mount.log}) {
    if (!path.empty()) require_outside_mounts(path);
  }
  DatasetPtr stored = open_to_mount(arguments);
  if (!arguments.mount.settings.contains("classes")) require_one_numbering(*stored);
  auto set = with_arrays_as_bytes(std::move(stored), arguments.mount.as_bytes);
  return run_interruptibly("nothing was mounted",
                           [&] { return mount_and_serve(arguments, std::move(set), mount_point); });
}

}  // namespace

Command mount_command() {
  return {.name = "mount",
          .summary = "Mount a set as a directory",
          .examples = {"'s3://bucket/train-{000..127}.tar' mnt", "clean.shardfs mnt -o edit",
                       "new-shards mnt -o to=parquet"},
          .operands = {{Operand::kSetsAndPath, "DIR", "The mount point"}},
          .options = {{"-o", "OPTIONS", &Arguments::option_lists,
                       "Those below and FUSE's, such as allow_other, with commas between them"},
                      {"-f,--foreground", "", &Arguments::foreground,
                       "Stay in the foreground, and log there"}},
          .explains = {{"Formats of -o to", written_format_help}},
          .validate = take_mount_options,
          .mounts = true,
          .run = run_mount};
}

}  // namespace shardfs
