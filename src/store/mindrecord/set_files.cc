#include <unistd.h>

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "formats/mindrecord/commit/transaction.h"
#include "formats/mindrecord/find/set_finder.h"
#include "store/mindrecord/mindrecord_files.h"
#include "store/mindrecord/mindrecord_store.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

void check_new_name(const SetName& name) {
  if (!is_utf8(name.name) || name.name.find('\\') != std::string::npos || is_companion(name.name)) {
    refuse("{}: a set's name must be UTF-8, with no backslash, and not end in .db or .staging",
           name.path());
  }
  if (name.name.size() > kMaxWritableName) {
    refuse("{}: a set's name has at most {} bytes", name.path(), kMaxWritableName);
  }
  if (!stat_path(name.directory)) fail(ENOENT, "{}: no such directory", name.directory);
  if (is_local_folder(name.path())) {
    refuse("{}: is a directory; name the set itself, such as {}", name.path(),
           join_path(name.path(), "train.mindrecord"));
  }
}

// A reader takes `train` for a prefix of train2 or train2024. A writer that may create `train` must
// not take those for it.
SharedSet open_own(const std::string& as_typed, const SharedShards& earlier, Context& context) {
  SharedSet found = ShardSet::open_or_empty(as_typed, context, &earlier);
  const SetName wanted = SetName::from_path(as_typed, context);
  if (!found->exists() || stat_path(wanted.path())) return found;
  const std::string_view first = base_name(found->shards()[0]->file.path());
  if (!wanted.could_own(first) || first == wanted.name) return found;
  const bool starts_at_zero = first.find_first_not_of('0', wanted.name.size()) == std::string::npos;
  return found->name().name == wanted.name && starts_at_zero ? found : ShardSet::empty(wanted);
}

// Only a set's own shards may go: a numbered neighbour such as train2 beside train stays.
std::vector<std::string> shards_to_replace(const SetName& name) {
  std::vector<std::string> files = files_in_the_way(name);
  if (std::ranges::find(files, name.name) != files.end()) {
    files = {name.name};
  } else {
    std::erase_if(files,
                  [&](const std::string& file) { return !may_be_shard_of(name, name.file(file)); });
  }
  for (const std::string& file : files) {
    const std::string path = name.file(file);
    if (!looks_like_shard(path, *name.context) && !stat_path(index_path(path))) {
      fail(EEXIST, "{}: not a MindRecord file, so it is not overwritten", path);
    }
  }
  return files;
}

// Null if the set is broken, which one that cannot be read now is not.
SharedSet open_unless_broken(const std::string& as_typed, Context& context) {
  try {
    return open_own(as_typed, {}, context);
  } catch (const Error& error) {
    if (error.is_unavailable() && error.code() != ENOENT) throw;
    return nullptr;
  }
}

// `old` is null if the set is broken.
std::vector<std::string> old_shard_names(const SharedSet& old, const SetName& name) {
  if (!old) return shards_to_replace(name);
  std::vector<std::string> names;
  for (const auto& shard : old->shards()) names.emplace_back(base_name(shard->file.path()));
  return names;
}

}  // namespace

std::vector<std::string> shards_to_overwrite(const std::string& as_typed, Context& context) {
  const SharedSet old = open_unless_broken(as_typed, context);
  const SetName name = old ? old->name() : SetName::from_path(as_typed, context);
  check_new_name(name);
  std::vector<std::string> paths = old_shard_names(old, name);
  for (std::string& path : paths) path = name.file(path);
  return paths;
}

MindRecordStore MindRecordStore::acquire_to_overwrite(const std::string& as_typed, IfBusy if_busy,
                                                      Context& context) {
  auto old = open_unless_broken(as_typed, context);
  const SetName name = old ? old->name() : SetName::from_path(as_typed, context);
  check_new_name(name);
  MindRecordStore held(ShardSet::empty(name));
  held.lock_ = std::make_unique<SetLock>(name, if_busy);
  recover(*held.lock_);
  // Again, as a commit may have come before the lock.
  old = open_unless_broken(stat_path(as_typed) ? as_typed : name.path(), context);
  held.replaced_shards_ = old_shard_names(old, name);
  return held;
}

MindRecordStore MindRecordStore::acquire(const std::string& as_typed, WriteMode mode,
                                         IfBusy if_busy, Context& context) {
  if (mode == WriteMode::kOverwrite) return acquire_to_overwrite(as_typed, if_busy, context);
  const SharedShards none;
  MindRecordStore held(mode == WriteMode::kAppend
                           ? ShardSet::open_or_empty(as_typed, context, &none)
                           : open_own(as_typed, {}, context));
  if (mode == WriteMode::kAppend && !held.set_->exists()) fail_no_such_set(as_typed, context);
  const auto check_mode = [&] {
    const std::string path = held.set_->name().path();
    if (mode == WriteMode::kCreate && held.set_->exists())
      fail(EEXIST, "{}: the set already exists", path);
    if (mode == WriteMode::kAppend && !held.set_->exists())
      fail(ENOENT, "{}: no such file or set", path);
    if (const std::string why = held.set_->read_only_reason(); !why.empty()) fail(EROFS, "{}", why);
  };
  check_mode();
  if (!held.set_->exists()) check_new_name(held.set_->name());
  held.lock_ = std::make_unique<SetLock>(held.set_->name(), if_busy);
  held.refresh();
  check_mode();
  if (held.set_->exists()) require_replaceable_index(held.set_->name());
  return held;
}

void MindRecordStore::refresh() {
  const InterruptScope uninterrupted({});
  set_ = open_recovered(*lock_, [&] {
    // By a shard where there is one, as the bare name may also be that of another file.
    const bool has_shard = set_->exists() && stat_path(set_->shards()[0]->file.path());
    return open_own(has_shard ? set_->shards()[0]->file.path() : lock_->name().path(),
                    set_->shards(), set_->context());
  });
}

std::unique_ptr<Store> open_mindrecord_store(const std::string& as_typed, WriteMode mode,
                                             bool is_dry_run, Context& context) {
  if (!is_dry_run)
    return std::make_unique<MindRecordStore>(
        MindRecordStore::acquire(as_typed, mode, IfBusy::kWait, context));
  return std::make_unique<MindRecordStore>(
      mode == WriteMode::kOverwrite ? ShardSet::empty(SetName::from_path(as_typed, context))
                                    : ShardSet::open_or_empty(as_typed, context));
}

StoredSetPtr open_mindrecord_or_empty(const std::string& as_typed) {
  return ShardSet::open_or_empty(as_typed);
}

StoredSetPtr empty_stored_set(const SetName& name) { return ShardSet::empty(name); }

bool is_stored_shard(const std::string& path) { return looks_like_shard(path, default_context()); }

bool is_numbered_for(const SetName& set, const std::string& path) {
  return may_be_shard_of(set, path);
}

bool has_first_shard(const SetName& set) {
  return std::ranges::any_of(files_in_the_way(set), [&](const std::string& file) {
    return file.find_first_not_of('0', set.name.size()) == std::string::npos &&
           looks_like_shard(set.file(file), *set.context);
  });
}

bool belongs_to(const SetName& set, const std::string& file_name) {
  return set.could_own(file_name) || SetLock::is_own_file(set, file_name) ||
         is_history_of(set, file_name) ||
         (is_companion(file_name) && set.could_own(without_extension(file_name)));
}

std::vector<StagedFile> files_taken_by_mindrecord(const SetName& set, const std::string& staging) {
  const auto journal = read_journal(set);
  return journal ? read_receipt(staging, journal->token).files : std::vector<StagedFile>();
}

std::optional<uint64_t> clear_leftovers(const SetName& name) {
  if (::access(name.directory.c_str(), R_OK | W_OK) != 0) return std::nullopt;
  const auto is_leftover = [&](const DirectoryEntry& entry) {
    return entry.name.starts_with(name.name + std::string(kPendingInfix)) ||
           SetLock::is_own_file(name, entry.name);
  };
  if (std::ranges::none_of(File::open_directory(name.directory).list(), is_leftover)) return {};
  try {
    return recover(SetLock(name, IfBusy::kFail)).value_or(0);
  } catch (const Error& error) {
    if (error.code() != EBUSY) throw;
    return std::nullopt;
  }
}

}  // namespace shardfs
