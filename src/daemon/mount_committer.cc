#include "daemon/mount_committer.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "daemon/saved_state.h"
#include "ingest/folders/listing.h"
#include "ingest/plan.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// Whether `now` is `before` with the same samples, and perhaps more after them.
bool has_only_grown(const StoredSet& before, const StoredSet& now) {
  if (now.schema().columns != before.schema().columns || now.size() < before.size() ||
      now.last_commit() < before.last_commit())
    return false;
  // A set that was written anew counts its commits from 1 again, but its samples have other times.
  if (const uint32_t last = before.size() - 1;
      before.size() > 0 && (now.name_of(last) != before.name_of(last) ||
                            nanoseconds(now.modified(last)) != nanoseconds(before.modified(last))))
    return false;
  if (now.last_commit() == before.last_commit()) return true;
  const CommitLog log = now.log();
  return log.commits.front().number <= before.last_commit() + 1 &&
         std::ranges::none_of(log.commits, [&](const CommitRecord& commit) {
           return commit.number > before.last_commit() && commit.dropped + commit.changed > 0;
         });
}

}  // namespace

Report waiting_report(const StoredSet& set, const StagingDirectory& directory) {
  Report report = blank_report(set, false);
  for (const StagedFile& file : staged_files(set.name(), directory.path()).files) {
    report.rejected.push_back({file.path, "it waits for `shardfs commit`"});
  }
  if (directory.has_edits())
    report.rejected.push_back(
        {"pending edits", "they wait for `shardfs commit` or `shardfs discard`"});
  if (!report.rejected.empty() && directory.is_marked_in_use())
    report.notes.push_back(directory.interruption_notice(set.path()));
  return report;
}

Json discard_report(const StoredSet& set, const Discarded& discarded) {
  return {{"set", set.name().path()},
          {"discarded", discarded.had_any},
          {"dropped", discarded.dropped},
          {"changed", discarded.changed}};
}

MountCommitter::MountCommitter(std::unique_ptr<Store> target, StoreOpener open_again,
                               const MountOptions& options)
    : target_(std::move(target)),
      open_again_(std::move(open_again)),
      directory_(options.staging.empty() ? set()->name().staging() : options.staging,
                 set()->name().staging(), shard_paths(*set())),
      given_(options.settings),
      texts_(directory_.settings(given_)),
      settings_(parse_settings(texts_)),
      keeps_set_(options.edits || options.creates || has_pending_edits()),
      holds_(options.holds),
      staging_(directory_, [this]() -> const SettingTexts& { return take_set(); }) {
  update_page_size(*set());
}

void MountCommitter::introduce(uint64_t address, std::string mount_point) {
  address_ = address;
  mount_point_ = std::move(mount_point);
  free_set_if_idle();
}

void MountCommitter::sign_lock() const {
  target_->lock().publish(address_);
  target_->lock().sign(mount_point_);
}

void MountCommitter::set_busy(bool busy) const {
  if (!is_held_) return;
  if (!busy) sign_lock();  // Since it took the lock, the daemon may have become another process.
  target_->lock().set_busy(busy);
}

const SettingTexts& MountCommitter::take_set() {
  if (is_held_) return texts_;
  const auto lock = lock_interruptibly(taking_);
  if (is_held_) return texts_;
  // A copy goes on after a refusal, and need not open the set for each of its files.
  if (const auto other = SetLock::holder(last_set_->name()); other.is_present && !other.is_busy)
    SetLock::refuse_for(last_set_->name(), other);
  std::unique_ptr<Store> store = open_again_();
  texts_ = directory_.settings(given_);
  settings_ = parse_settings(texts_);
  bool can_follow = false;
  refusal_of([&] { can_follow = has_only_grown(*last_set_, *store->set()); });
  // Edits that another mount left go in with this one's next commit.
  if (!can_follow || directory_.has_edits()) is_left_behind_ = true;
  update_page_size(*store->set());
  directory_.claim();
  SavedState(last_set_->name()).save_staging(directory_.path());
  target_ = std::move(store);
  sign_lock();
  target_->lock().set_busy(false);
  is_held_ = true;
  return texts_;
}

// No request may be changing staging/.
void MountCommitter::free_set_if_idle() {
  if (keeps_set_ || has_unfinished_commit() || directory_.has_edits() ||
      !scan_staging(directory_.path()).files.empty())
    return;
  directory_.give_up();
  last_set_ = target_->set();
  target_.reset();
  is_held_ = false;
}

void MountCommitter::update_page_size(const StoredSet& set) {
  staging_.set_largest_file(page_limit(set, settings_.layout) - kLengthSize);
}

bool MountCommitter::has_pending_edits() const {
  return shardfs::has_pending_edits(set()->name(), directory_.path());
}

bool MountCommitter::has_unfinished_commit() const {
  const StoredSetPtr latest = set();
  return stat_path(latest->name().journal()) ||
         !taken_files(latest->name(), directory_.path()).empty();
}

Report MountCommitter::commit_live(CommitRequest request,
                                   const std::set<std::string>& drafts_in_use,
                                   std::vector<Namespace::Name>& removed) {
  request.source = directory_.path();
  request.keeps_folders = true;
  Report report;
  staging_.with_writers_paused(
      [&](std::unordered_set<std::string> open_files) {
        request.open_files = std::move(open_files);
        request.settings = settings_;
        report = commit_with_edits(*target_, request, drafts_in_use);
        if (!request.is_dry_run) directory_.forget_interruption();
        update_page_size(*set());
        free_set_if_idle();
      },
      removed);
  if (is_left_behind_ && !request.is_dry_run && report.commit) {
    report.notes.emplace_back(
        "another writer has changed the set since it was mounted, so this mount goes on showing "
        "it as it was; mount it again to see the new samples");
  }
  return report;
}

Discarded MountCommitter::discard(const std::set<std::string>& drafts_in_use) {
  take_set();
  const Discarded discarded = discard_edits(*target_, directory_.path(), drafts_in_use);
  if (staged_files(set()->name(), directory_.path()).files.empty())
    directory_.forget_interruption();
  return discarded;
}

Report MountCommitter::commit_last(bool unmounted, const Progress& progress) {
  const std::unordered_set<std::string> unmarked = staging_.close_all(unmounted);
  // Files that were put in by hand are staged too. What another mount has left is not this one's.
  if (!is_held_ && (!directory_.is_unattended() || SetLock::holder(set()->name()).is_present))
    return blank_report(*set(), false);
  take_set();
  set_busy(true);
  directory_.claim();
  const bool has_work = !directory_.is_empty() || directory_.has_edits();
  if ((holds_ || was_interrupted()) && has_work) return waiting_report(*set(), directory_);
  // Where the disk keeps no mark on a cut-off file, the whole directory has to stay suspect.
  const auto release = [&] {
    if (unmarked.empty()) directory_.release();
  };
  Report report = blank_report(*set(), false);
  try {
    if (has_work) {
      report = commit_with_edits(*target_,
                                 {directory_.path(), settings_, unmarked, false, false, progress});
    }
  } catch (const Error&) {
    release();
    throw;
  }
  release();
  return report;
}

}  // namespace shardfs
