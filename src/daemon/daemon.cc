#include "daemon/daemon.h"

#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/open_dataset.h"
#include "ingest/report.h"
#include "io/remote/http/retry_policy.h"

namespace shardfs {
namespace {

constexpr size_t kMaxClients = 128;
constexpr size_t kMaxRequestSize = 32 << 10;  // With a commit's message.
constexpr int kHousekeepingInterval = 1000;
// The pause between attempts while descriptors or memory are short.
constexpr int kRetryInterval = 50;

TreeOptions tree_options(const std::string& mount_point, const MountOptions& options,
                         const MountCommitter* writer, const std::string& fork_command) {
  return {mount_point,
          options.name_column,
          options.content_column,
          options.bins_from.empty() ? nullptr : open_dataset({options.bins_from}),
          options.cache,
          writer != nullptr,
          writer != nullptr && (options.edits || writer->has_pending_edits()),
          fork_command};
}

struct statvfs space_taken_by(const Dataset& set) {
  constexpr uint64_t kBlockSize = 512;
  struct statvfs space {};
  space.f_bsize = space.f_frsize = kBlockSize;
  for (const ShardFacts& shard : set.shard_facts())
    space.f_blocks += shard.stored_bytes / kBlockSize;
  space.f_files = set.size();
  return space;
}

sigset_t ending_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals, signal);
  return signals;
}

// Logs what `step` throws, and returns whether it got through. No shortage may end a mount.
template <typename Step>
bool survive(const Step& step) noexcept {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    try {
      log_line(error.what());
    } catch (const std::exception&) {
      return false;  // There is not even memory for a line.
    }
    return false;
  }
}

// Whoever may write to staging/ may also commit it.
bool may_write(const Channel& client, const Stat& staging) {
  const mode_t needed = client.peer().uid == staging.st_uid ? S_IWUSR
                        : client.is_peer_in(staging.st_gid) ? S_IWGRP
                                                            : S_IWOTH;
  return (staging.st_mode & needed) != 0;
}

// Sends a few messages a second, and never waits for a reader.
Progress progress_to(std::vector<const Channel*> channels) {
  using Clock = std::chrono::steady_clock;
  return [channels = std::move(channels), next = Clock::time_point()](
             std::string_view stage, uint64_t done, uint64_t total) mutable {
    if (Clock::now() < next && done != total) return;
    next = Clock::now() + std::chrono::milliseconds(100);
    for (const Channel* channel : channels) {
      channel->offer({{"stage", stage}, {"done", done}, {"total", total}});
    }
  };
}

void add_refusals(Editor& editor, Report& report) {
  for (const auto& [path, reason] : editor.refusals()) report.rejected.push_back({path, reason});
  if (!report.is_dry_run) editor.refusals().clear();
}

// Returns {"report": ...} or {"error": ...}.
Json outcome_of(const std::function<Json()>& commit) {
  try {
    return {{"report", commit()}};
  } catch (const std::bad_alloc&) {
    log_line("commit failed: out of memory");
    return {{"error", "the daemon is out of memory; nothing is lost: commit again later"}};
  } catch (const std::exception& error) {
    log_line(fmt::format("commit failed: {}", error.what()));
    return {{"error", error.what()}};
  }
}

}  // namespace

Daemon::Daemon(DatasetPtr set, std::unique_ptr<MountCommitter> writer,
               const std::string& mount_point, const MountOptions& options,
               const std::string& fork_command)
    : saved_(SetName::split(set->path())),
      prefetch_budget_(options.prefetch ? *options.prefetch : default_prefetch_budget()),
      is_shared_(std::ranges::count(options.for_libfuse, "allow_other") > 0),
      writer_(std::move(writer)),
      tree_(std::move(set), tree_options(mount_point, options, writer_.get(), fork_command)) {
  if (tree_.options().may_be_edited) editor_.emplace(tree_, writer_->staging(), options.edits);
  filesystem_.tree = editor_ ? &*editor_ : &plain_tree_;
  filesystem_.has_editor = editor_.has_value();
  filesystem_.space = [this] {
    return writer_ ? writer_->staging().disk_space() : space_taken_by(*tree_.set());
  };
  filesystem_.admits_root_only = std::ranges::count(options.for_libfuse, "allow_root") > 0;
  filesystem_.max_read = options.max_read;
  if (writer_) {
    filesystem_.staging = &writer_->staging();
    std::random_device random;
    const auto address = std::uniform_int_distribution<uint64_t>(3, uint64_t{1} << 62)(random);
    listener_ = Channel::listen(address);
    saved_.save_staging(writer_->staging().directory().path());
    writer_->introduce(address, mount_point);
  }
  session_.emplace(filesystem_, tree_.set()->path(), mount_point, options.for_libfuse);
  handover_.emplace(session_->device());
}

void Daemon::hold_signals() {
  const sigset_t signals = ending_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Json Daemon::run(const std::function<Progress()>& before_commit) {
  std::signal(SIGPIPE, SIG_IGN);
  const sigset_t signals = ending_signals();
  serve(File(::signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
  const bool unmounted = !session_->is_connected() && !session_->is_at_mount_point();
  session_.reset();
  resume_remote_reads(default_context());  // The commit of a fork reads its base.
  return writer_ ? finish(unmounted, before_commit) : Json();
}

void Daemon::serve(const File& signals) {
  Watcher watcher(connection());
  const bool is_watched = survive([&] { watcher.keep_running(); });
  std::optional<Prefetcher> prefetcher;
  // With an editor, what it pushed could be out of date by the time that it arrives.
  if (prefetch_budget_ > 0 && is_watched && !editor_) {
    filesystem_.tree->set_prefetcher(&prefetcher.emplace(
        tree_, prefetch_budget_, session_->device(),
        FileCache{
            [this](Inode inode, std::string_view bytes) { return session_->push(inode, bytes); },
            [this](Inode inode) { session_->drop(inode); }}));
  }
  const RequestLoop loop(session_->get(), watcher, editor_.has_value());
  if (writer_) writer_->set_busy(false);

  for (bool goes_on = true; goes_on;) {
    const auto turn = [&] {
      goes_on = take_turn(signals, loop);
      if (goes_on && is_watched) watcher.keep_running();
    };
    if (!survive(turn)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(kRetryInterval));
    }
  }
  if (writer_) survive([&] { writer_->set_busy(true); });
  if (writer_ && session_->is_connected()) writer_->staging().await_closes();
  if (editor_ && session_->is_connected()) editor_->await_closes();
  abandon_remote_reads(default_context());  // Threads that wait out an outage would delay the end.
  if (prefetcher) prefetcher->stop();
}

// Waits for something to do, and does it. Returns false when the mount is to end.
bool Daemon::take_turn(const File& signals, const RequestLoop& loop) {
  if (listener_ && !spare_descriptor_) {
    const int copy = ::fcntl(signals.descriptor(), F_DUPFD_CLOEXEC, 0);
    if (copy >= 0) spare_descriptor_ = File(copy, "spare");
  }
  // A client that cannot be accepted yet keeps the listener readable.
  const bool rests = std::exchange(is_listener_resting_, false);
  std::vector<pollfd> watched = {{signals.descriptor(), POLLIN, 0},
                                 {loop.ended_descriptor(), POLLIN, 0},
                                 {rests ? -1 : listener_.descriptor(), POLLIN, 0},
                                 {rests ? -1 : handover_->descriptor(), POLLIN, 0}};
  const size_t first_client = watched.size();
  for (const Client& client : clients_) watched.push_back({client.channel.descriptor(), POLLIN, 0});
  if (::poll(watched.data(), watched.size(), rests ? kRetryInterval : kHousekeepingInterval) < 0 &&
      errno != EINTR) {
    fail_system("control socket", "wait");
  }
  if (watched[0].revents != 0 || watched[1].revents != 0 || !session_->is_connected()) return false;

  auto client = clients_.begin();
  for (const pollfd& event : std::span(watched).subspan(first_client)) {
    bool stays = event.revents == 0;
    if (!stays) survive([&] { stays = answer(*client); });
    client = stays ? std::next(client) : clients_.erase(client);
  }
  if (watched[2].revents != 0) accept_clients();
  if (watched[3].revents != 0) handover_->answer();
  keep_house();
  return true;
}

void Daemon::keep_house() {
  // Showing the latest set may have failed after the last commit, so it is tried again here. An
  // edit may be waiting for a long read, and clients must not wait behind it.
  if (const auto paused = editor_ ? editor_->try_to_pause() : std::unique_lock<std::mutex>();
      writer_ && (!editor_ || paused))
    show_latest_set(false);
  const std::vector<Namespace::Name> surplus = tree_.take_surplus_steps();
  for (const Namespace::Name& step : surplus) session_->invalidate(step);
  if (!surplus.empty()) ::malloc_trim(0);  // A stream of new views leaves holes in the heap.
}

void Daemon::accept_clients() {
  while (true) {
    const int socket =
        ::accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0 && errno == EMFILE && spare_descriptor_) {
      spare_descriptor_ = {};
      continue;
    }
    if (socket < 0) {
      is_listener_resting_ = errno != EAGAIN;
      return;
    }
    Channel channel(File(socket, "control socket"));
    const ucred peer = channel.peer();
    const bool is_trusted =
        peer.uid == 0 || peer.uid == ::geteuid() ||
        (is_shared_ && may_write(channel, writer_->staging().stat(kStagingRoot)));
    if (is_trusted || clients_.size() < kMaxClients) {
      clients_.push_back({std::move(channel), is_trusted});
    }
  }
}

// Returns whether to keep the client.
bool Daemon::answer(Client& client) {
  const auto request = client.channel.receive(0, kMaxRequestSize);
  if (!request || !request->contains("do")) return false;
  const Json& action = request->at("do");
  if (action == "settle") {
    // If the mount has just gone, the last commit's report is the answer.
    if (!session_->is_connected()) return true;
    client.channel.offer({{"mounted", session_->device()},
                          {"mount_point", percent_encode(session_->mount_point(), "%")},
                          {"staging", percent_encode(writer_->staging().directory().path(), "%")},
                          {"interrupted", writer_->was_interrupted()}});
    return true;
  }
  if (!client.is_trusted) {
    client.channel.offer(
        {{"error", writer_->set()->name().path() +
                       ": permission denied: only those who can write to staging/ can commit"}});
    return false;
  }
  if (action == "stop holding") {
    writer_->stop_holding();
    return client.channel.send({{"report", Json::object()}});
  }
  writer_->set_busy(true);
  Json outcome;
  survive([&] {
    outcome = outcome_of([&] {
      if (action == "discard") return discard();
      return commit_live({.source = {},
                          .is_dry_run = action != "commit",
                          .progress = progress_to({&client.channel}),
                          .message = percent_decode(request->value("message", "")).value_or("")});
    });
  });
  writer_->set_busy(false);
  const bool was_heard = !outcome.is_null() && client.channel.send(outcome);
  // The commit's plan and the old snapshot's views leave holes that malloc would keep for good.
  ::malloc_trim(0);
  return was_heard;
}

// Needs the editor to be paused.
void Daemon::show_latest_set(bool edits_were_taken) {
  const StoredSetPtr latest = writer_->set();
  if (editor_) {
    // An edit now would spoil the receipt by which the next commit finishes this one.
    return writer_->has_unfinished_commit() ? editor_->hold_off()
                                            : editor_->follow(latest, edits_were_taken);
  }
  if (writer_->is_left_behind()) return;
  if (latest->size() != tree_.set()->size() || latest->exists() != tree_.set()->exists())
    tree_.switch_to(latest);
}

// Runs `change` while nothing is edited, and shows the result, also if it throws.
void Daemon::change_set(
    bool is_dry_run,
    const std::function<void(const std::set<std::string>& drafts_in_use)>& change) {
  if (editor_) editor_->await_closes();
  const auto paused = editor_ ? editor_->pause() : std::unique_lock<std::mutex>();
  if (editor_) editor_->adopt_loose_files();
  const bool takes_edits = !is_dry_run && writer_->has_pending_edits();
  try {
    change(editor_ ? editor_->drafts_in_use() : std::set<std::string>());
  } catch (const std::exception&) {
    show_latest_set(takes_edits && !writer_->has_pending_edits());
    throw;
  }
  show_latest_set(takes_edits);
}

Json Daemon::commit_live(const CommitRequest& request) {
  std::vector<Namespace::Name> removed;
  // Call it only once staging is released: the kernel may hold a folder for a change that waits.
  const auto forget_removed = [&] {
    for (const Namespace::Name& name : removed) session_->invalidate(name);
  };
  Report report;
  try {
    change_set(request.is_dry_run, [&](const std::set<std::string>& drafts_in_use) {
      report = writer_->commit_live(request, drafts_in_use, removed);
      if (editor_) add_refusals(*editor_, report);
    });
  } catch (const std::exception&) {
    forget_removed();
    throw;
  }
  forget_removed();
  return record(report);
}

Json Daemon::discard() {
  Discarded discarded;
  change_set(false, [&](const std::set<std::string>& drafts_in_use) {
    discarded = writer_->discard(drafts_in_use);
  });
  return discard_report(*writer_->set(), discarded);
}

Json Daemon::finish(bool unmounted, const std::function<Progress()>& before_commit) {
  survive([&] { accept_clients(); });
  listener_ = {};
  spare_descriptor_ = {};
  clients_.remove_if([](const Client& client) { return !client.is_trusted; });
  std::vector<const Channel*> channels;
  for (const Client& client : clients_) channels.push_back(&client.channel);
  Json outcome = outcome_of([&] {
    if (editor_) editor_->close_all(unmounted);
    if (editor_) editor_->adopt_loose_files();
    Report report =
        writer_->commit_last(unmounted, channels.empty() ? before_commit() : progress_to(channels));
    if (editor_) add_refusals(*editor_, report);
    return record(report);
  });
  editor_.reset();
  writer_.reset();  // The set is free before anyone hears that the commit is done.
  for (const Channel* channel : channels) channel->send(outcome);
  if (outcome.contains("error")) fail(EIO, "{}", text_member(outcome, "error"));
  return std::move(outcome["report"]);
}

Json Daemon::record(const Report& report) const {
  Json json = report_json(report);
  if (report.is_dry_run || report.is_idle()) return json;
  saved_.save_report(json);
  const std::string edits =
      report.dropped || report.changed
          ? fmt::format(", dropped {}, changed {}", report.dropped.value_or(0),
                        report.changed.value_or(0))
          : "";
  log_line(fmt::format("commit: added {}{}, left out {}", count_of(report.added, "sample"), edits,
                       count_of(report.rejected.size(), "file")));
  return json;
}

}  // namespace shardfs
