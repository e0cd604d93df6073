#include "formats/mindrecord/find/set_finder.h"

#include <algorithm>
#include <ctime>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/files/filesystem.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/common/shard_names.h"
#include "formats/mindrecord/find/header_pattern.h"
#include "formats/mindrecord/find/shard_folder.h"
#include "formats/mindrecord/history/history.h"
#include "io/crypt/crypt.h"
#include "io/location.h"

namespace shardfs {
namespace {

constexpr size_t kMaxSetFiles = 4096;

// Numbers compare by value: x9 comes before x10.
auto number_order(std::string_view name) {
  std::string_view digits = name.substr(without_number(name).size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return std::tuple(digits.size(), digits, name);
}

// An index stands for its shard. So does a link, unless the index is beside the link only.
SetName shard_meant_by(const std::string& as_typed, Context& context) {
  SetName set = SetName::from_path(as_typed, context);
  if (is_index_of_shard(set.path(), context)) set.name = std::string(without_extension(set.name));
  if (is_url(as_typed)) return set;
  const std::string target = real_path(set.path());
  return target != set.path() && stat_path(index_path(target)) ? SetName::from_path(target, context)
                                                               : set;
}

[[noreturn]] void fail_missing_shard(const std::string& path) {
  fail(ENOENT, "{}: this shard of the set is missing", path);
}

void check_sibling(const ShardFile& known, const ShardFile& sibling, size_t id) {
  const Header& a = known.header();
  const Header& b = sibling.header();
  if (b.shard_id != id || b.shard_names.size() != a.shard_names.size() ||
      b.packs_integers != a.packs_integers || b.header_size != a.header_size ||
      b.page_size != a.page_size || sibling.is_encrypted() != known.is_encrypted() ||
      b.schema.index != a.schema.index || !same_columns(a.schema, b.schema)) {
    refuse("{}: not shard {} of the set that {} belongs to", sibling.path(), id, known.path());
  }
}

// A set's name, and those of its shards.
struct Naming {
  std::string set;
  std::vector<std::string> shards;
};

// Empty unless the file's name ends in its own number.
std::optional<Naming> numbered_like(const ShardFile& known, bool is_padded) {
  const uint64_t count = known.header().shard_names.size();
  const auto number = [&](uint64_t id) {
    return is_padded ? shard_name("", id, count) : std::to_string(id);
  };
  const std::string_view file = base_name(known.path());
  const std::string own = number(known.header().shard_id);
  if (!file.ends_with(own)) return std::nullopt;
  Naming found{std::string(file.substr(0, file.size() - own.size())), {}};
  for (uint64_t id = 0; id < count; ++id) found.shards.push_back(found.set + number(id));
  return found;
}

// It goes by the file's own name, as a renamed set's header lists the old ones.
Naming naming_of(const ShardFile& known, const ShardFolder& files) {
  const Header& header = known.header();
  auto found = numbered_like(known, true);
  const auto is_there = [&](const std::string& name) { return files.has(name); };
  if (has_unpadded_names(header) && !(found && std::ranges::all_of(found->shards, is_there))) {
    found = numbered_like(known, false);
  }
  if (found) return std::move(*found);
  const std::string& listed = header.shard_names[header.shard_id];
  if (listed == base_name(known.path())) return {listed, header.shard_names};
  const size_t count = header.shard_names.size();
  refuse("{}: it is shard {} of {}, so its name must end in {}", known.path(), header.shard_id,
         count, shard_name("", header.shard_id, count));
}

int64_t index_time(const std::string& shard) {
  Stat status{};
  return ::stat(index_path(shard).c_str(), &status) == 0 ? nanoseconds(status.st_mtim) : 0;
}

// Text that any change to the shard or its index would change. Empty if a change might not show, as
// one within the same tick of the disk's clock. It opens neither file.
std::string stamp_of_shard(const std::string& shard) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  std::string stamp;
  for (const std::string& path : {shard, index_path(shard)}) {
    // No program can set the change time back. A link may lead to another kind of disk.
    Stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        !has_fine_times(status) ||
        nanoseconds(status.st_ctim) > nanoseconds(now) - kFileTimeStep.count()) {
      return "";
    }
    stamp += fmt::format("{} {} {} {} {} ", status.st_dev, status.st_ino, status.st_size,
                         nanoseconds(status.st_mtim), nanoseconds(status.st_ctim));
  }
  return stamp;
}

std::string headers_of(const SharedShards& shards) {
  std::string hashes = "headers";
  for (const auto& shard : shards) hashes += hash_text(header_json(shard->file.header()));
  return hashes;
}

class SetFinder {
 public:
  SetFinder(IfCutShort if_cut_short, const SharedShards* earlier, Context& context)
      : context_(context), if_cut_short_(if_cut_short), is_for_writer_(earlier != nullptr) {
    if (earlier != nullptr) remember(*earlier);
  }

  std::shared_ptr<const ShardSet> find(const std::vector<std::string>& as_typed) {
    std::vector<std::string> paths;
    for (const std::string& spelling : as_typed) {
      if (as_typed.size() > 1 && is_companion(base_name(safe_location(spelling, context_))))
        continue;
      const size_t before = paths.size();
      expand(spelling, paths);
      if (paths.size() == before && as_typed.size() > 1) {
        fail(ENOENT, "{}: no such set", safe_location(spelling, context_));
      }
    }
    sort_by_number(paths);
    for (const std::string& path : paths) {
      if (opened_.contains(path)) continue;
      // The first set is done, so this is a union.
      if (is_url(path) && !shards_.empty() && !opened_early_.contains(path)) {
        std::vector<std::string> rest = paths;
        std::erase_if(rest, [&](const std::string& other) { return opened_.contains(other); });
        open_side_by_side(rest);
      }
      add_set_of(path);
    }
    SetName name = shards_.empty() ? SetName::from_path(as_typed.at(0), context_) : shards_[0]->set;
    if (!shards_.empty() && shards_.back()->set != name) name.name = without_number(name.name);
    for (size_t id = 1; id < shards_.size(); ++id) {
      if (shards_[id]->file.is_remote()) shards_[id]->index.follow(shards_[id - 1]->index);
    }
    return std::make_shared<ShardSet>(std::move(name), std::move(shards_));
  }

  // Whether a commit changed files while find() was looking at them.
  bool was_overtaken() const {
    // In this order: by the time that a journal is gone, its index has the new time.
    return std::ranges::any_of(
               folders_, [&](const auto& entry) { return entry.second.has_changed(prefixes_); }) ||
           std::ranges::any_of(index_times_, [](const auto& entry) {
             return index_time(entry.first) != entry.second;
           });
  }

 private:
  const ShardFolder& folder(const std::string& directory) {
    return folders_.try_emplace(directory, directory, context_).first->second;
  }

  // Other disks answer from caches. The last shard is opened anyway: a lock on it leaves no trace.
  void remember(const SharedShards& shards) {
    if (shards.size() < 2 || shards[0]->file.is_costly() || shards[0]->set != shards.back()->set)
      return;
    const std::string& directory = shards[0]->set.directory;
    if (!stat_path(directory) || !is_on_local_disk(File::open_directory(directory))) return;
    for (const auto& shard : std::span(shards).first(shards.size() - 1)) {
      if (shard->index.is_trusted() && !shard->is_renamed) earlier_[shard->file.path()] = shard;
    }
  }

  // Prefixes keep the order in which they were given.
  static void sort_by_number(std::vector<std::string>& paths) {
    std::map<std::string, size_t, std::less<>> ranks;
    for (const std::string& path : paths) ranks.emplace(without_number(path), ranks.size());
    std::ranges::sort(paths, {}, [&](const std::string& path) {
      return std::pair(ranks.find(without_number(path))->second, number_order(path));
    });
  }

  void expand(const std::string& as_typed, std::vector<std::string>& paths) {
    SetName set = shard_meant_by(as_typed, context_);
    prefixes_.emplace(without_number(set.name));
    std::vector<std::string> names;
    if (set.may_be_file(as_typed)) names = folder(set.directory).numbered(set.name);
    if (std::ranges::find(names, set.name) != names.end()) {
      names = {set.name};
    } else if (names.empty() && is_folder(set.path(), context_)) {
      set.directory = is_url(as_typed) ? set.path() : real_path(set.path());
      prefixes_.emplace("");
      names = folder(set.directory).shards();
      require_one_prefix(set.directory, names);
    }
    std::ranges::sort(names, {}, [](const std::string& name) { return number_order(name); });
    // The shards of a set that lists them all are all of it: a stray beside them is not.
    if (names.size() > 1 && !is_self_contained(set.directory, names[0])) names.resize(1);
    for (std::string& name : names) name = set.file(name);
    // The files of a parallel writer count from 0. Others, such as train2 and train4, need not.
    if (names.size() > 1 && std::get<0>(number_order(names[0])) == 0)
      require_no_gaps(names, context_);
    std::ranges::move(names, std::back_inserter(paths));
  }

  void require_one_prefix(const std::string& directory,
                          const std::vector<std::string>& names) const {
    std::set<std::string> prefixes;
    for (const std::string& name : names) prefixes.emplace(without_number(name));
    if (prefixes.size() < 2) return;
    // It may be of any format.
    refuse_if_encrypted(*open_bytes(join_path(directory, names[0]), context_));
    refuse("{}: the directory holds several sets; name one of {:.500}", directory,
           join({prefixes.begin(), prefixes.end()}, ", "));
  }

  bool is_self_contained(const std::string& directory, const std::string& name) {
    ShardSource source = folder(directory).source(name);
    watch_index(source.path);
    return ShardFile(std::move(source), if_cut_short_).header().shard_names.size() == 1;
  }

  // Each remote header costs a round trip. With `known`, the paths are those of its set, in order.
  void open_side_by_side(const std::vector<std::string>& paths, const ShardFile* known = nullptr) {
    const SiblingSource sibling = known != nullptr ? siblings_of(*known) : SiblingSource();
    SharedShards shards(paths.size());
    parallel_for(paths.size(), opening_threads(paths[0]), [&](size_t id) {
      const std::string& path = paths[id];
      if (!is_url(path) || opened_early_.contains(path) || (known && path == known->path())) return;
      try {
        shards[id] = std::make_shared<Shard>(
            sibling ? sibling(path, id) : ShardSource{&context_, path}, if_cut_short_);
      } catch (const Error& error) {
        if (error.code() != ENOENT) throw;
        fail_missing_shard(path);
      }
    });
    for (size_t id = 0; id < paths.size(); ++id) {
      if (shards[id]) opened_early_[paths[id]] = std::move(shards[id]);
    }
  }

  // A commit that patches an index leaves the folder as it was.
  void watch_index(const std::string& shard) {
    if (!is_url(shard)) index_times_.emplace(shard, index_time(shard));
  }

  // A writer's earlier shard, if nothing can have changed in it. It is in use, so leave it as it
  // is.
  std::shared_ptr<Shard> unchanged_shard(const ShardFolder& files, const std::string& name) const {
    const ShardSource source = files.source(name);
    const auto found = earlier_.find(source.path);
    if (found == earlier_.end() || !source.pending_index.empty()) return nullptr;
    const std::string index = index_path(name);
    if (files.has(index + "-journal") || files.has(index + "-wal")) return nullptr;
    const std::string& stamp = found->second->stamp;
    return !stamp.empty() && stamp == stamp_of_shard(source.path) ? found->second : nullptr;
  }

  std::shared_ptr<Shard> open_shard(ShardSource source) {
    if (auto early = opened_early_.extract(source.path)) return std::move(early.mapped());
    watch_index(source.path);
    if (!is_for_writer_) return std::make_shared<Shard>(std::move(source), if_cut_short_);
    // A writer gets all that its commit and its next look will want of the shard.
    const bool is_settled = source.pending_index.empty() && !is_url(source.path);
    std::string stamp = is_settled ? stamp_of_shard(source.path) : "";  // Before any read.
    auto shard = std::make_shared<Shard>(std::move(source), if_cut_short_);
    shard->stamp = std::move(stamp);
    if (shard->file.is_costly()) return shard;
    // Now, while its files are open: the pools do not hold those of many shards.
    stored_census(*shard);
    mark_of(*shard);
    return shard;
  }

  void add_set_of(const std::string& path) {
    SetName set = SetName::split(path, context_);
    const ShardFolder& files = folder(set.directory);
    auto given = unchanged_shard(files, set.name);
    const bool is_given_kept = given != nullptr;
    if (!given) given = open_shard(files.source(set.name));
    const ShardFile& known = given->file;
    const size_t own_id = known.header().shard_id;

    const Naming naming = naming_of(known, files);
    const std::vector<std::string>& names = naming.shards;
    set.name = naming.set;
    if (shards_.size() + names.size() > kMaxSetFiles) {
      refuse("{}: a set has at most {} files", path, kMaxSetFiles);
    }

    std::vector<std::string> paths;
    std::vector<std::string> stored_names;
    for (size_t id = 0; id < names.size(); ++id) {
      paths.push_back(set.file(names[id]));
      stored_names.push_back(stored_base_name(names[id]));
      if (id != own_id && !files.may_have(names[id])) fail_missing_shard(paths.back());
    }
    if (known.is_remote()) open_side_by_side(paths, &known);

    SharedShards members(names.size());
    for (size_t id = 0; id < names.size(); ++id) {
      members[id] = id == own_id ? given : unchanged_shard(files, names[id]);
      const bool is_new = id == own_id && !is_given_kept;
      if (is_new || !members[id] || members[id]->set != set) {
        if (!is_new) members[id] = open_shard(files.source(names[id]));
        members[id]->set = set;
        members[id]->is_renamed = members[id]->file.header().shard_names != stored_names;
      }
      check_sibling(known, members[id]->file, id);
      opened_.insert(members[id]->file.path());
    }
    if (!shards_.empty() &&
        !same_columns(shards_[0]->file.header().schema, known.header().schema)) {
      refuse("{}: its columns differ from those of {}", path, shards_[0]->file.path());
    }
    std::ranges::move(members, std::back_inserter(shards_));
  }

  Context& context_;
  IfCutShort if_cut_short_;
  std::map<std::string, ShardFolder> folders_;
  bool is_for_writer_;
  std::map<std::string_view, std::shared_ptr<Shard>> earlier_;  // By path.
  std::map<std::string, int64_t> index_times_;                  // By shard.
  std::map<std::string, std::shared_ptr<Shard>> opened_early_;
  std::set<std::string> prefixes_;
  std::set<std::string> opened_;
  SharedShards shards_;
};

}  // namespace

std::shared_ptr<const ShardSet> find_set(const std::vector<std::string>& as_typed,
                                         IfCutShort if_cut_short, const SharedShards* earlier,
                                         Context& context) {
  // Readers take no lock. They look again if a commit got in between.
  constexpr int kAttempts = 200;
  // Some filesystems, such as rclone's, give a file a new time whenever it is opened. One commit
  // overtakes two attempts at most, so what is found three times in a row is not its doing.
  std::string found_before;
  int repeats = 0;
  const auto holds_still = [&](const std::string& found) {
    repeats = std::exchange(found_before, found) == found ? repeats + 1 : 0;
    return repeats == 2;
  };
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    SetFinder finder(if_cut_short, earlier, context);
    try {
      auto set = finder.find(as_typed);
      // A commit between opening the shards and opening the history makes the two disagree.
      const bool is_in_doubt = finder.was_overtaken() || !set->history().problems.empty();
      if (!is_in_doubt || holds_still(headers_of(set->shards()))) return set;
    } catch (const Error& error) {
      if (!finder.was_overtaken() || holds_still(error.what())) throw;
    }
  }
  fail(EBUSY, "{}: it changes too often to be opened", safe_location(as_typed[0], context));
}

bool names_set(const std::string& as_typed, Context& context) {
  const SetName set = SetName::from_path(as_typed, context);
  if (set.may_be_file(as_typed) && names_file(set.path(), context))
    return looks_like_shard(set.path(), context) || is_index_of_shard(set.path(), context);
  // A set's prefix holds even beside a directory that has the same name.
  if (set.may_be_file(as_typed) && ShardFolder(set.directory, context).may_have_set(set.name))
    return true;
  return is_folder(set.path(), context) && ShardFolder(set.path(), context).may_have_set("");
}

std::vector<std::string> files_in_the_way(const SetName& name) {
  return ShardFolder(name.directory, *name.context).numbered(name.name);
}

}  // namespace shardfs
