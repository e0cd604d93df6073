#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "daemon/access_handover.h"
#include "daemon/channel.h"
#include "daemon/mount_committer.h"
#include "daemon/saved_state.h"
#include "fuse/adapter/request_loop.h"
#include "fuse/adapter/session.h"
#include "fuse/editing/editor.h"

namespace shardfs {

// One mount, from mounting to its last commit.
class Daemon {
 public:
  // Mounts, but starts no thread and answers nothing yet, so the process can still fork.
  // `writer` is null for a read-only mount. `fork_command` is as in TreeOptions.
  Daemon(DatasetPtr set, std::unique_ptr<MountCommitter> writer, const std::string& mount_point,
         const MountOptions& options, const std::string& fork_command);

  int connection() const { return fuse_session_fd(session_->get()); }

  // From here on, SIGTERM, SIGINT and SIGHUP wait for run(). Threads and a fork inherit that.
  static void hold_signals();

  // Serves until an unmount, SIGTERM, SIGINT or SIGHUP, and then commits. Returns the report, or
  // null for a read-only mount. Throws if the commit fails. `before_commit` gives what is to hear
  // of its progress, unless a command waits for it.
  Json run(const std::function<Progress()>& before_commit);

 private:
  struct Client {
    Channel channel;
    bool is_trusted;  // To ask for commits, and to hear of the staged files.
  };

  void serve(const File& signals);
  bool take_turn(const File& signals, const RequestLoop& loop);
  void keep_house();
  void accept_clients();
  bool answer(Client& client);
  void show_latest_set(bool edits_were_taken);
  void change_set(bool is_dry_run,
                  const std::function<void(const std::set<std::string>& drafts_in_use)>& change);
  Json commit_live(const CommitRequest& request);
  Json discard();
  Json finish(bool unmounted, const std::function<Progress()>& before_commit);
  Json record(const Report& report) const;

  const SavedState saved_;
  const uint64_t prefetch_budget_;
  const bool is_shared_;
  std::unique_ptr<MountCommitter> writer_;
  Namespace tree_;
  TreeArea plain_tree_{tree_};
  std::optional<Editor> editor_;
  Filesystem filesystem_;
  File listener_;
  File spare_descriptor_;  // Given up for a client when there is no other.
  bool is_listener_resting_ = false;
  std::list<Client> clients_;
  std::optional<Session> session_;
  std::optional<AccessHandover> handover_;
};

}  // namespace shardfs
