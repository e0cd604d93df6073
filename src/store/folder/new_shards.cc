#include "store/folder/new_shards.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/files/permissions.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/own/folder_card.h"
#include "formats/own/own_shards.h"
#include "formats/streams/offsets_file.h"
#include "io/crypt/crypt.h"

namespace shardfs {
namespace {

constexpr std::string_view kPlaceholderSuffix = ".placeholder";

void remove_flat_folder(const std::string& path) {
  if (!stat_path(path)) return;
  const File folder = File::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  for (const DirectoryEntry& entry : folder.list()) {
    if (const int code = folder.try_unlink(entry.name))
      fail_system(join_path(path, entry.name), "remove", code);
  }
  if (::rmdir(path.c_str()) != 0) fail_system(path, "remove");
}

std::string hidden_beside(const SetName& name, std::string_view ending) {
  return name.file(fmt::format(".{}{}{}", name.name, kPendingInfix, ending));
}

std::string new_shards_path(const SetName& name) { return hidden_beside(name, "shards"); }
// The old folder, where two names cannot be exchanged.
std::string aside_path(const SetName& name) { return hidden_beside(name, "aside"); }
std::string folder_journal_path(const SetName& name) { return hidden_beside(name, "journal"); }
std::string draft_journal_path(const SetName& name) { return hidden_beside(name, "draft"); }

uint64_t size_on_disk(const std::string& folder, const std::string& name) {
  return stat_path(join_path(folder, name)).value_or(Stat{}).st_size;
}

// Tells the folder from one that took its place. It does not go by inodes or times, which a copy of
// the whole disk changes.
std::string stamp_of_shards(const std::string& folder, const std::vector<std::string>& shards) {
  std::string all;
  for (const std::string& name : shards)
    all += fmt::format("{} {}\n", name, size_on_disk(folder, name));
  return hash_text(all);
}

// Once it is on the disk, the commit is decided.
struct FolderJournal {
  static std::optional<FolderJournal> read(const SetName& name) {
    constexpr uint64_t kLargest = 64 << 20;
    const std::string path = folder_journal_path(name);
    if (!stat_path(path)) return {};
    const std::string text = File::open_regular(path).read_all(kLargest);
    return in_context(path, [&] {
      const Json json = parse_json(text);
      FolderJournal journal{
          text_member(json, "token"),
          name.staging_from(percent_decode(text_member(json, "staging")).value_or("")),
          text_member(json, "earlier")};
      for (const Json& shard : list_member(json, "shards"))
        journal.shards[text_member(shard, "name")] = count_member(shard, "size");
      const auto is_own = [](const auto& shard) {
        return OwnShardName::parse(shard.first).has_value();
      };
      if (!is_plain_relative(journal.token) || journal.shards.empty() ||
          !std::ranges::all_of(journal.shards, is_own)) {
        damaged("it is no journal of a folder of shards");
      }
      return journal;
    });
  }

  std::string text(const SetName& set) const {
    Json json = {{"token", token},
                 {"staging", percent_encode(set.recorded_staging(staging), "%")},
                 {"earlier", earlier}};
    for (const auto& [name, size] : shards)
      json["shards"].push_back({{"name", name}, {"size", size}});
    return json_text(json);
  }

  // Whether each new shard is whole in one of these directories.
  bool has_shards_in(std::initializer_list<std::string> directories) const {
    return std::ranges::all_of(shards, [&](const auto& shard) {
      return std::ranges::any_of(directories, [&](const std::string& directory) {
        return size_on_disk(directory, shard.first) == shard.second;
      });
    });
  }

  bool has_earlier_shards(const std::string& folder) const {
    std::vector<std::string> names = own_shards_in(folder);
    std::erase_if(names, [&](const std::string& name) { return shards.contains(name); });
    return stamp_of_shards(folder, names) == earlier;
  }

  // False if the user has since removed the folder or the new shards, or replaced the folder.
  bool can_finish(const SetName& name) const {
    const std::string folder = name.path();
    if (!earlier.empty())
      return has_earlier_shards(folder) && has_shards_in({folder, new_shards_path(name)});
    return has_shards_in({folder}) ||
           (has_shards_in({new_shards_path(name)}) && own_shards_in(folder).empty());
  }

  std::string token;
  std::string staging;
  std::string earlier;  // The stamp of the shards that were there. Empty for a new folder.
  std::map<std::string, uint64_t> shards = {};  // The sizes of the new ones.
};

void replace_folder(const SetName& name) {
  const std::string hidden = new_shards_path(name);
  const std::string path = name.path();
  if (::renameat2(AT_FDCWD, hidden.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP) fail_system(path, "replace");
  rename_file(path, aside_path(name));
  try {
    rename_file(hidden, path);
  } catch (const Error&) {
    rename_file(aside_path(name), path);
    throw;
  }
}

void move_as_folder(const SetName& name, bool overwrites) {
  const std::string path = name.path();
  require_free_folder(path, overwrites);  // Someone may have put a file there meanwhile.
  if (const auto old = stat_path(path)) {
    ::chmod(new_shards_path(name).c_str(), old->st_mode & ALLPERMS);
    for (const std::string& shard : own_shards_in(path))
      OffsetsFile::forget(join_path(path, shard), *name.context);
    replace_folder(name);
  } else {
    rename_file(new_shards_path(name), path);
  }
}

// Moves in what is still outside. Each step is on the disk before the next begins, so a reader
// meets a placeholder for as long as some shards are there and others are not.
void move_into_folder(const SetName& name, const FolderJournal& journal) {
  const auto outside = [&](std::string_view file) {
    return join_path(new_shards_path(name), file);
  };
  const auto inside = [&](std::string_view file) { return join_path(name.path(), file); };
  const auto move = [&](const std::string& from, std::string_view to) {
    if (stat_path(outside(from))) rename_file(outside(from), inside(to));
  };
  for (const auto& [shard, size] : journal.shards) {
    if (!stat_path(inside(shard))) move(shard + std::string(kPlaceholderSuffix), shard);
  }
  if (journal.shards.size() > 1) sync_directory(name.path());
  for (const auto& [shard, size] : journal.shards) move(shard, shard);
  sync_directory(name.path());
  move(kCardName, kCardName);
  sync_directory(name.path());
}

void finish_folder_commit(const SetName& name, const FolderJournal& journal,
                          const Receipt& receipt) {
  if (journal.earlier.empty()) {
    if (!journal.has_shards_in({name.path()})) move_as_folder(name, false);
    sync_directory(name.directory);
  } else {
    move_into_folder(name, journal);
  }
  consume(receipt);
}

// The next commit uses the same hidden names, so the journal must not come back.
void remove_folder_journal(const SetName& name, const FolderJournal& journal) {
  remove_file(folder_journal_path(name));
  sync_directory(name.directory);
  remove_receipts(journal.staging);
}

void clear_hidden_files(const SetName& name) {
  remove_flat_folder(new_shards_path(name));
  if (stat_path(name.path())) remove_flat_folder(aside_path(name));
  if (stat_path(draft_journal_path(name))) remove_file(draft_journal_path(name));
}

}  // namespace

bool is_written_file(std::string_view name) {
  return name == kCardName || OwnShardName::parse(name);
}

std::vector<std::string> own_shards_in(const std::string& folder) {
  std::vector<std::string> names;
  if (!is_local_folder(folder)) return names;
  for (DirectoryEntry& entry : File::open_directory(folder).list()) {
    if (entry.type != S_IFDIR && OwnShardName::parse(entry.name))
      names.push_back(std::move(entry.name));
  }
  std::ranges::sort(names);
  return names;
}

void require_free_folder(const std::string& path, bool overwrites) {
  const SetName name = SetName::split(path);
  const auto parent = stat_path(name.directory);
  if (!parent) fail(ENOENT, "{}: no such directory", name.directory);
  if (name.name.size() > kMaxWritableName)
    refuse("{}: a set's name has at most {} bytes", path, kMaxWritableName);
  const auto status = stat_path(path);
  if (!status) return;
  if (!S_ISDIR(status->st_mode))
    fail(EEXIST, "{}: a file is there, and the set is to be a directory of shards", path);
  if (status->st_dev != parent->st_dev)
    refuse("{}: a mount point, which cannot be replaced whole; name a directory in it", path);
  const std::vector<DirectoryEntry> entries = File::open_directory(path).list();
  for (const DirectoryEntry& entry : entries) {
    if (entry.type != S_IFDIR && is_written_file(entry.name)) continue;
    fail(EEXIST,
         "{}: it holds {}, which shardfs did not write, so it is not replaced; name a new "
         "directory",
         path, entry.name);
  }
  if (!entries.empty() && !overwrites)
    fail(EEXIST, "{}: the set already exists; give --overwrite", path);
}

bool has_folder_journal(const SetName& folder) {
  return !is_url(folder.directory) && stat_path(folder_journal_path(folder));
}

std::vector<StagedFile> files_taken_by_folder(const SetName& folder, const std::string& staging) {
  const auto journal = FolderJournal::read(folder);
  if (!journal || !journal->can_finish(folder)) return {};
  return read_receipt(staging, journal->token).files;
}

void recover_folder(const SetLock& lock) {
  const InterruptScope uninterrupted({});
  const SetName& name = lock.name();
  lock.confirm();
  if (stat_path(aside_path(name)) && !stat_path(name.path()))
    rename_file(aside_path(name), name.path());
  // A writer may have died before its journal, or the removal of that, was on the disk.
  if (has_folder_journal(name) || stat_path(new_shards_path(name))) sync_directory(name.directory);
  if (const auto journal = FolderJournal::read(name)) {
    if (journal->can_finish(name)) {
      finish_folder_commit(name, *journal, read_receipt(journal->staging, journal->token));
    } else if (!journal->earlier.empty() && journal->has_earlier_shards(name.path())) {
      // They were moved in from the first to the last, so the placeholders go last.
      for (const auto& [shard, size] : journal->shards) remove_file(join_path(name.path(), shard));
      sync_directory(name.path());
    }
    remove_folder_journal(name, *journal);
  }
  clear_hidden_files(name);
}

NewShards::NewShards(const SetLock& lock, std::vector<std::string> sources)
    : lock_(lock), hidden_(new_shards_path(lock.name())) {
  const std::string path = lock.name().path();
  recover_folder(lock);
  sources.push_back(path);
  for (const std::string& shard : own_shards_in(path)) sources.push_back(join_path(path, shard));
  permitted_ = permitted_bits(sources, lock.name().directory);
  make_directory(hidden_, permitted_);
}

NewShards::~NewShards() {
  const InterruptScope uninterrupted({});
  try {
    if (lock_.stands() && !has_folder_journal(lock_.name())) clear_hidden_files(lock_.name());
  } catch (const std::exception& error) {
    log_line(error.what());
  }
}

File NewShards::create(std::string_view name) const {
  return encrypted_if_keyed(File::create(join_path(hidden_, name), permitted_ & DEFFILEMODE),
                            *lock_.name().context);
}

void NewShards::rename(std::string_view from, std::string_view to) const {
  rename_file(join_path(hidden_, from), join_path(hidden_, to));
}

void NewShards::publish_as_folder(const Receipt& receipt, bool overwrites) const {
  // One rename does it all, unless staged files must go with it.
  if (!receipt.directory.empty()) {
    require_free_folder(lock_.name().path(), false);
    return publish_by_journal(receipt, "");
  }
  sync_directory(hidden_);
  check_interrupt();
  const InterruptScope uninterrupted({});
  lock_.confirm();
  move_as_folder(lock_.name(), overwrites);
  sync_directory(lock_.name().directory);
}

void NewShards::publish_in_folder(const Receipt& receipt,
                                  const std::vector<std::string>& earlier) const {
  const std::string path = lock_.name().path();
  if (own_shards_in(path) != earlier)
    fail(EBUSY, "{}: another program changed its shards meanwhile; nothing was added", path);
  if (const std::vector<std::string> shards = own_shards_in(hidden_); shards.size() > 1) {
    for (const std::string& shard : shards)
      write_new_file(join_path(hidden_, shard).append(kPlaceholderSuffix), kShardPlaceholder);
  }
  publish_by_journal(receipt, stamp_of_shards(path, earlier));
}

void NewShards::publish_by_journal(const Receipt& receipt, const std::string& earlier) const {
  const SetName& name = lock_.name();
  FolderJournal journal{random_token(), receipt.directory, earlier};
  for (const std::string& shard : own_shards_in(hidden_))
    journal.shards[shard] = size_on_disk(hidden_, shard);
  sync_directory(hidden_);
  write_receipt(receipt, journal.token);
  {
    const File draft = File::create(draft_journal_path(name), permitted_ & DEFFILEMODE);
    draft.write(0, journal.text(name));
    draft.sync();
  }
  sync_directory(name.directory);
  check_interrupt();
  const InterruptScope uninterrupted({});
  lock_.confirm();
  rename_file(draft_journal_path(name), folder_journal_path(name));
  try {
    sync_directory(name.directory);
    finish_folder_commit(name, journal, receipt);
    remove_folder_journal(name, journal);
  } catch (const Error& error) {
    reword(error, "{}; the commit is decided, and `shardfs commit {}` finishes it", error.what(),
           name.path());
  }
}

}  // namespace shardfs
