#include "store/writable_set.h"

#include <algorithm>

#include "base/fail.h"
#include "base/path.h"
#include "base/text.h"
#include "store/set_finder.h"
#include "store/transaction.h"

namespace shardfs {
namespace {

void check_new_name(const SetName& name) {
  if (!is_utf8(name.name) || name.name.find('\\') != std::string::npos || is_companion(name.name)) {
    refuse("{}: a set's name must be UTF-8, with no backslash, and not end in .db or .staging",
           name.path());
  }
  if (!stat_path(name.directory)) fail(ENOENT, "{}: no such directory", name.directory);
  if (const auto status = stat_path(name.path()); status && S_ISDIR(status->st_mode)) {
    refuse("{}: is a directory; name the set itself, such as {}", name.path(),
           join_path(name.path(), "train.mindrecord"));
  }
}

// Only a set's own shards may go: a numbered neighbour such as train2 beside train stays.
std::vector<std::string> shards_to_replace(const SetName& name) {
  std::vector<std::string> files = files_in_the_way(name);
  if (std::ranges::find(files, name.name) != files.end()) files = {name.name};
  for (const std::string& file : files) {
    const std::string path = name.file(file);
    if (!looks_like_shard(path) && !stat_path(index_path(path))) {
      fail(EEXIST, "{}: not a MindRecord file, so it is not overwritten", path);
    }
  }
  return files;
}

WritableSet acquire_to_overwrite(const std::string& spelled) {
  SetName name = SetName::from_path(spelled);
  std::vector<std::string> shards;
  try {
    const auto old = ShardSet::open({spelled});
    name = old->name();
    for (const auto& shard : old->shards()) shards.emplace_back(base_name(shard->file.path()));
  } catch (const Error&) {
    shards = shards_to_replace(name);  // A broken set, or none.
  }
  check_new_name(name);
  auto lock = std::make_unique<SetLock>(name);
  recover(*lock);
  return {std::move(lock),
          std::make_shared<ShardSet>(std::move(name), std::vector<std::unique_ptr<Shard>>{}),
          std::move(shards)};
}

void require_writable(const ShardSet& set) {
  if (const std::string reason = set.read_only_reason(); !reason.empty()) fail(EROFS, "{}", reason);
}

}  // namespace

WritableSet WritableSet::acquire(const std::string& spelled, WriteMode mode) {
  if (mode == WriteMode::kOverwrite) return acquire_to_overwrite(spelled);
  WritableSet held;
  held.set =
      mode == WriteMode::kAppend ? ShardSet::open({spelled}) : ShardSet::open_or_empty(spelled);
  const auto check_mode = [&] {
    if (mode == WriteMode::kCreate && held.set->exists()) {
      fail(EEXIST, "{}: the set already exists", held.set->name().path());
    }
  };
  check_mode();
  if (!held.set->exists()) check_new_name(held.set->name());
  require_writable(*held.set);
  held.lock = std::make_unique<SetLock>(held.set->name());
  held.refresh();
  check_mode();
  require_writable(*held.set);
  return held;
}

void WritableSet::refresh() {
  recover(*lock);
  // By a shard where there is one, as the bare name may also be that of another file.
  set =
      ShardSet::open_or_empty(set->exists() ? set->shards()[0]->file.path() : lock->name().path());
}

}  // namespace shardfs
