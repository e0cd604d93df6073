#include "store/fork/fork_store.h"

#include <unistd.h>

#include <climits>

#include "base/files/file.h"
#include "base/files/path.h"
#include "base/files/permissions.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "store/fork/fork_change.h"
#include "store/fork/fork_prune.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// While a commit takes staged files, this file says where they are. The fork itself names no
// folder, so one that was sent or copied can have nothing removed.
std::string staging_note(const SetName& fork) { return fork.path() + ".shardfs-receipt"; }

void remove_unfinished_forks(const SetName& name) {
  const std::string prefix = name.name + std::string(kPendingInfix);
  for (const DirectoryEntry& entry : File::open_directory(name.directory).list()) {
    if (entry.name.starts_with(prefix)) remove_file(name.file(entry.name));
  }
}

// Puts a whole new file in the fork's place. `fill` returns its head. Returns the file's size.
template <typename Create, typename Fill>
uint64_t replace_fork(const SetLock& lock, const KeyPtr& key, const Create& create,
                      const Fill& fill) {
  const SetName& name = lock.name();
  const std::string pending = name.path() + std::string(kPendingInfix) + random_token();
  const ScopeExit clear([&] { ::unlink(pending.c_str()); });
  uint64_t size = 0;
  {
    const File file = create(pending);
    ForkAppender out(&file, key);
    out.commit(fill(out));
    size = out.end();
  }
  lock.confirm();
  rename_file(pending, name.path());
  sync_directory(name.directory);
  return size;
}

void require_room_for(const SetName& name, uint64_t bytes) {
  const uint64_t room = free_space(name.directory);
  if (bytes <= room) return;
  fail(ENOSPC, "{}: it needs {}, and {} is free", name.path(), size_text(bytes), size_text(room));
}

class ForkStore final : public Store {
 public:
  ForkStore(ForkSetPtr set, OpenOptions options, bool is_dry_run)
      : set_(std::move(set)), options_(std::move(options)) {
    options_.progress = nullptr;
    if (is_dry_run) return;
    if (const std::string why = set_->read_only_reason(); !why.empty()) fail(EROFS, "{}", why);
    lock_ = std::make_unique<SetLock>(set_->name());
    remove_unfinished_forks(set_->name());
    refresh();
  }

  StoredSetPtr set() const override { return set_; }
  const SetLock& lock() const override { return *lock_; }
  void refresh() override;
  CommitResult commit(const Commit& commit) override;
  Pruned prune(uint64_t keep, bool is_dry_run) override;

 private:
  File open_to_write() const;
  void write(ForkState state, const Receipt& receipt, ForkAppender& out);

  ForkSetPtr set_;
  OpenOptions options_;
  std::unique_ptr<SetLock> lock_;
};

// Throws unless the file is still the one that the snapshot was read from.
File ForkStore::open_to_write() const {
  lock_->confirm();
  File file = File::open_regular(set_->path(), O_RDWR | O_NOFOLLOW);
  const ForkFile now(open_bytes(set_->path(), set_->context()));
  if (now.head() != set_->file().head() ||
      now.source().status().identity.first != file.stat().st_ino)
    fail(EBUSY, "{}: another program has replaced the fork; nothing was changed", set_->path());
  return file;
}

void ForkStore::refresh() {
  const InterruptScope uninterrupted({});
  lock_->confirm();
  set_ = ForkSet::open(set_->path(), options_, set_->context(), set_.get());
  const ForkFile& file = set_->file();
  if (!file.has_equal_heads() || file.source().status().size > file.head().end())
    settle_fork_file(open_to_write(), file);
  const std::string note = staging_note(set_->name());
  if (!stat_path(note)) return;
  const std::string staging =
      set_->name().staging_from(File::open_regular(note).read_all(PATH_MAX));
  if (const Receipt receipt = read_receipt(staging, set_->state().token);
      !receipt.directory.empty()) {
    open_to_write().sync();  // The commit must outlast its files.
    consume(receipt);
    remove_receipts(staging);
  }
  remove_file(note);
}

CommitResult ForkStore::commit(const Commit& commit) {
  require_loggable(commit.message);
  const ForkSetPtr before = set_;
  const JoinedRows none;
  const RowSource& rows = commit.rows != nullptr ? *commit.rows : none;
  CommitResult result;
  result.shards = before->shard_count();
  result.samples = before->size();
  result.bytes = rows.total_bytes(0, rows.size());
  if (result.bytes > 0) require_room_for(before->name(), result.bytes);

  const File file = commit.is_dry_run ? File() : open_to_write();
  ForkAppender out(file ? &file : nullptr, before->file(), [&] { return lock_->stands(); });
  ForkChange change(*before, out, commit.progress);
  if (commit.restores) {
    change.restore(*commit.restores);
  } else if (commit.delta != nullptr) {
    change.apply(*commit.delta);
  }
  if (!commit.is_dry_run) change.add(rows);
  if (!commit.is_dry_run && commit.after_reading) commit.after_reading();
  std::optional<ForkState> next = change.finish();

  const CommitRecord record = next ? next->commit : CommitRecord{.samples = before->size()};
  const uint64_t unread = commit.is_dry_run ? rows.size() : 0;
  result.added = record.added + unread;
  result.samples = record.samples + unread;
  if (commit.restores || commit.delta != nullptr) {
    result.dropped = record.dropped;
    result.changed = record.changed;
  }
  if (next || unread > 0) result.commit = before->last_commit() + 1;
  if (commit.is_dry_run) return result;
  if (!next) {
    consume(commit.receipt);
    return result;
  }
  next->commit.message = commit.message;
  write(std::move(*next), commit.receipt, out);
  return result;
}

void ForkStore::write(ForkState state, const Receipt& receipt, ForkAppender& out) {
  state.commit.author = commit_author();
  state.token = random_token();
  // A base that was found in another place is remembered there.
  const std::string base = json_text(set_->found_base().record.json());
  if (base != set_->file().read(state.base)) state.base = out.append(base);
  const RecordPlace head = state.write(out);
  require_backed_samples(set_->path(), state.commit.samples, set_->found_base().set->size(),
                         out.end());
  if (!receipt.directory.empty()) {
    const std::string note = staging_note(set_->name());
    write_receipt(receipt, state.token);
    remove_file(note);
    write_new_file(note, set_->name().recorded_staging(real_path(receipt.directory)));
    sync_directory(set_->name().directory);
  }
  lock_->confirm();
  out.commit(head);
  refresh();
}

Pruned ForkStore::prune(uint64_t keep, bool is_dry_run) {
  if (keep == 0) refuse("at least the last commit must be kept");
  if (!is_dry_run) refresh();
  const ForkSetPtr set = set_;
  const ForkFile& file = set->file();
  std::vector<ForkState> states = read_states(file);
  Pruned result{.kept = std::min<uint64_t>(keep, states.size())};
  result.forgotten = states.size() - result.kept;
  if (result.forgotten == 0) return result;
  states.erase(states.begin(), states.end() - static_cast<ptrdiff_t>(result.kept));

  uint64_t most_samples = 0;
  for (const ForkState& state : states) most_samples = std::max(most_samples, state.commit.samples);
  const auto fill = [&](ForkAppender& out) {
    const RecordPlace head = copy_states(file, std::move(states), out);
    require_backed_samples(set->path(), most_samples, set->found_base().set->size(), out.end());
    return head;
  };
  uint64_t size = 0;
  if (is_dry_run) {
    ForkAppender out(nullptr, file.key());
    size = fill(out).end();
  } else {
    size = replace_fork(
        *lock_, file.key(), [&](const std::string& path) { return create_like(path, set->path()); },
        fill);
    refresh();
  }
  result.freed_bytes = file.head().end() - std::min(size, file.head().end());
  return result;
}

void require_free_name(const SetName& name) {
  Stat status{};
  if (::lstat(name.path().c_str(), &status) == 0 || has_first_shard(name))
    fail(EEXIST, "{}: it already exists; give the new fork another name", name.path());
}

}  // namespace

std::string new_fork_path(const std::string& as_typed, Context& context) {
  if (is_url(as_typed)) {
    refuse("{}: a fork is made on a disk; it can be uploaded afterwards",
           safe_location(as_typed, context));
  }
  const SetName name = SetName::from_path(as_typed, context);
  if (!name.may_be_file(as_typed) || is_companion(name.name) ||
      name.name.size() > kMaxWritableName) {
    refuse("{}: name the fork's file, such as clean.shardfs, in at most {} bytes", as_typed,
           kMaxWritableName);
  }
  if (!stat_path(name.directory)) fail(ENOENT, "{}: no such directory", name.directory);
  require_free_name(name);
  return name.path();
}

uint64_t create_fork(const std::string& path, const ForkBase& base, const NewFork& fork) {
  require_loggable(fork.message);
  const Dataset& set = *base.set;
  const KeyPtr key = base.record.is_encrypted ? known_keys(set.context()).at(0) : nullptr;
  const SetName name = SetName::split(path, set.context());
  const uint64_t samples = set.size() - fork.dropped.size();
  ForkState state{{.number = 1,
                   .time = current_time(),
                   .added = samples,
                   .samples = samples,
                   .message = fork.message,
                   .author = commit_author()}};
  state.token = random_token();
  state.slots = set.size();
  state.dropped_columns = fork.dropped_columns;
  state.schema_over(set.schema());

  const SetLock lock(name);
  require_free_name(name);
  remove_unfinished_forks(name);
  const mode_t mode = 0666 & permitted_bits(shard_paths(set), name.directory);
  return replace_fork(
      lock, key, [&](const std::string& pending) { return File::create(pending, mode); },
      [&](ForkAppender& out) {
        state.base = out.append(json_text(base.record.json()));
        state.drops = DroppedSlots::with_more(nullptr, {}, fork.dropped, out);
        return state.write(out);
      });
}

std::unique_ptr<Store> open_fork_store(const std::string& as_typed, WriteMode mode, bool is_dry_run,
                                       const OpenOptions& options, Context& context) {
  if (mode == WriteMode::kCreate || mode == WriteMode::kOverwrite) {
    fail(EEXIST, "{}: a fork is there, which is not overwritten; remove it, or choose another name",
         safe_location(as_typed, context));
  }
  return std::make_unique<ForkStore>(ForkSet::open(as_typed, options, context), options,
                                     is_dry_run);
}

std::vector<StagedFile> files_taken_by_fork(const SetName& fork, const std::string& staging) {
  if (!stat_path(staging_note(fork))) return {};
  const ForkFile file(open_bytes(fork.path(), *fork.context));
  return read_receipt(staging, ForkState::read(file, file.head()).token).files;
}

}  // namespace shardfs
