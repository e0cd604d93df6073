#include "cli/source.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/progress_line.h"
#include "daemon/access_handover.h"
#include "daemon/daemon_client.h"
#include "formats/as_bytes.h"
#include "formats/common/shard_names.h"
#include "formats/registry.h"
#include "ingest/pending/pending_commit.h"
#include "io/crypt/crypt.h"
#include "query/step.h"
#include "store/folder/folder_store.h"

namespace shardfs {
namespace {

struct PlaceInMount {
  MountEntry mount;
  std::string path;  // From the filesystem's root, with no slash at either end.

  bool is_view() const {
    return path.empty() || std::ranges::all_of(split(path, '/'), looks_like_step);
  }
};

std::optional<PlaceInMount> place_in_mount(const std::string& as_typed) {
  if (is_url(as_typed)) return std::nullopt;
  const WaitNotice notice(as_typed + ": waiting for its filesystem to answer");
  const std::string path = mount_point_path(as_typed);
  auto mount = shardfs_mount_around(path);
  if (!mount) return std::nullopt;
  const std::string below = path.substr(std::min(mount->mount_point.size() + 1, path.size()));
  std::string inside = join_path(mount->root.substr(1), below);
  return PlaceInMount{std::move(*mount), std::move(inside)};
}

[[noreturn]] void refuse_as_no_view(const std::string& as_typed, const MountEntry& mount) {
  refuse(
      "{0}: a place in the mount at {1}, but no view; name the mount point, or steps below it such "
      "as {1}/label=1",
      as_typed, mount.mount_point);
}

Json info_of(const MountEntry& mount) {
  const WaitNotice notice(mount.mount_point + ": waiting for its daemon to answer");
  return parse_json(
      File::open_regular(join_path(mount.mount_point, "info.json")).read_all(kMaxHeaderSize));
}

std::vector<std::string> spellings_of(const SetName& set, const Json& info) {
  if (info.contains("named")) return text_list_member(info, "named");
  std::vector<std::string> paths;
  for (const Json& shard : list_member(info, "shards"))
    paths.push_back(join_path(shard.value("directory", set.directory), text_member(shard, "name")));
  return paths;
}

// Waits until no commit is due or running.
bool shows_pending_edits(const PlaceInMount& place, const SetName& set) {
  if (is_url(set.path())) return false;
  const auto daemon = DaemonClient::connect_when_idle(set);
  if (!daemon || place.path.starts_with("@commit=")) return false;
  const auto writable = mount_at(daemon->mount_point);
  return writable && writable->device == place.mount.device &&
         has_pending_edits(set, daemon->staging);
}

// Any folder can be opened as loose files, so that does not show that it is meant as a set.
bool has_shards(const FoundSet& found) { return found.exists() && !found.format().takes_folders; }

struct TypedSets {
  std::vector<std::string> sets;
  std::vector<uint32_t> named_sets;  // As in OpenOptions.
  std::string steps;
  std::string as_bytes;
  std::optional<uint64_t> mounted_samples;  // If a mount was all that was named.
  std::string edited_mount;                 // One that shows edits which the set does not have yet.
  bool is_salvaged = false;
  SettingTexts settings;  // Those that were given, and then those that a mount was opened with.
};

TypedSets resolve(const std::vector<std::string>& as_typed, const SettingTexts& settings,
                  std::string_view more_steps = "") {
  TypedSets named;
  named.settings = settings;
  std::vector<std::pair<std::string, uint32_t>> spellings;
  for (uint32_t nth = 0; nth < as_typed.size(); ++nth) {
    for (std::string& spelling : expand_patterns({as_typed[nth]}, default_context()))
      spellings.emplace_back(std::move(spelling), nth);
  }
  for (const auto& [spelling, given] : spellings) {
    const auto place = place_in_mount(spelling);
    if (!place || !place->is_view()) {
      // A mount's files can be the shards of another set.
      if (place && !has_shards(FoundSet({spelling}, settings)))
        refuse_as_no_view(spelling, place->mount);
      if (!is_url(spelling)) wait_for_commits(spelling);
      named.sets.push_back(spelling);
      named.named_sets.push_back(given);
      continue;
    }
    if (!place->path.empty() && spellings.size() > 1) {
      refuse("{}: a view cannot be part of a union; copy it to a set first", spelling);
    }
    adopt_access_of(place->mount);
    const SetName set = set_of(place->mount);
    if (shows_pending_edits(*place, set)) named.edited_mount = place->mount.mount_point;
    const Json info = info_of(place->mount);
    const Json& shards = list_member(info, "shards");
    if (shards.empty())
      fail(ENOENT, "{}: nothing has been committed to {} yet", spelling, set.path());
    std::ranges::move(spellings_of(set, info), std::back_inserter(named.sets));
    if (spellings.size() == 1) named.named_sets = info.value("named_sets", std::vector<uint32_t>());
    named.named_sets.resize(named.sets.size(), given);
    named.settings.merge(info.value("settings", SettingTexts()));
    // A salvaged mount of another format has whole samples only, which is how they are saved.
    if (std::ranges::any_of(shards, [](const Json& shard) { return shard.contains("damage"); }))
      named.is_salvaged = true;
    named.steps = place->path;
    named.as_bytes = shards[0].value(kAsBytesDetail, named.as_bytes);
    if (spellings.size() == 1)
      named.mounted_samples = info.value("set_samples", count_member(info, "samples"));
  }
  named.steps = join_path(named.steps, more_steps);
  return named;
}

TypedSets resolve_unedited(const Arguments& arguments, std::string_view command) {
  TypedSets named = resolve(arguments.sets, arguments.settings, arguments.steps);
  if (named.edited_mount.empty()) return named;
  fail(EBUSY,
       "{0}: a {1} would lack the pending edits; run `shardfs commit {0}` first, or name the set "
       "to {1} it without them",
       named.edited_mount, command);
}

NamedSource open_named(const TypedSets& named, const FoundSet& found, const Arguments& arguments,
                       OpenOptions options) {
  if (named.is_salvaged) options.if_cut_short = IfCutShort::kSalvage;
  options.settings = named.settings;
  options.named_sets = named.named_sets;
  DatasetPtr set = open_with_progress(found, std::move(options));
  if (!named.edited_mount.empty()) {
    log_line(
        fmt::format("{0}: this leaves out the pending edits; `shardfs commit {0}` puts them in",
                    named.edited_mount));
  } else if (named.mounted_samples && *named.mounted_samples != set->size()) {
    log_line(fmt::format(
        "{}: the mount shows the set as it was with {}; taking it as it is now, with {}",
        arguments.sets[0], count_of(*named.mounted_samples, "sample"), set->size()));
  }
  const std::string as_bytes = arguments.as_bytes.value_or(named.as_bytes);
  return {with_arrays_as_bytes(set, as_bytes), named.steps, set, found.format()};
}

}  // namespace

DatasetPtr open_with_progress(const FoundSet& found, OpenOptions options) {
  options.progress = show_progress("opening");
  return found.open(options);
}

void log_warnings(const Dataset& set) {
  for (const std::string& warning : set.warnings()) log_line(warning);
}

NamedSource open_to_copy(const Arguments& arguments, const OpenOptions& options) {
  const TypedSets named = resolve_unedited(arguments, "copy");
  return open_named(named, FoundSet(named.sets, named.settings), arguments, options);
}

SetsToFork sets_to_fork(const Arguments& arguments) {
  const TypedSets named = resolve_unedited(arguments, "fork");
  return {named.sets, named.steps, named.settings, named.named_sets};
}

NamedSource open_to_read(const Arguments& arguments,
                         const std::function<void(const FoundSet&)>& on_found) {
  const TypedSets named = resolve(arguments.sets, arguments.settings, arguments.path);
  const FoundSet found(named.sets, named.settings);
  if (on_found) on_found(found);
  NamedSource source = open_named(named, found, arguments, {});
  log_warnings(*source.set);
  return source;
}

NamedSource open_to_check(const Arguments& arguments) {
  TypedSets named = resolve(arguments.sets, arguments.settings);
  const FoundSet found(named.sets, named.settings);
  // A format that finds its own shards names the one that is cut short, and says what to do.
  named.is_salvaged |= !found.format().can_change;
  return open_named(named, found, arguments, {});
}

std::vector<std::string> whole_sets(const std::vector<std::string>& as_typed,
                                    OpenOptions* options) {
  TypedSets named = resolve(as_typed, options != nullptr ? options->settings : SettingTexts());
  if (options != nullptr) {
    options->settings = named.settings;
    options->named_sets = named.named_sets;
  }
  if (!named.steps.empty())
    refuse("{}: a view, where a whole set is needed; name the mount point", as_typed[0]);
  return std::move(named.sets);
}

void require_writable_format(const std::string& as_typed) {
  // A new set may have a name that is the prefix of others' shards.
  if (is_url(as_typed) || !stat_path(as_typed)) return;
  if (names_file(as_typed, default_context())) return FoundSet({as_typed}).require_changeable();
  // It may also have the name of the folder that it is packed from, whatever that holds.
  std::optional<FoundSet> found;
  try {
    found.emplace(std::vector{as_typed});
  } catch (const DataError&) {
    return;
  }
  if (!found->exists() || std::ranges::count(all_formats(), &found->format()) == 0) return;
  if (found->format().write != nullptr && is_shard_folder(as_typed)) {
    fail(EROFS,
         "{0}: the set is a folder of {1} shards; to write such shards, give --to {2}, or -o "
         "to={2} for a mount",
         as_typed, found->format().title, found->format().key);
  }
  found->require_changeable();
}

bool names_view(const std::string& as_typed) {
  const auto place = place_in_mount(as_typed);
  return place && !place->path.empty() && place->is_view();
}

std::optional<MountEntry> named_mount(const std::string& as_typed) {
  const auto place = place_in_mount(as_typed);
  if (!place) return std::nullopt;
  if (!place->is_view() && !mount_at(mount_point_path(as_typed)))
    refuse_as_no_view(as_typed, place->mount);
  return place->mount;
}

// The mount's source is the set's path, unless -o fsname has replaced it.
SetName set_of(const MountEntry& mount) {
  const bool is_own = mount.source.starts_with('/') || is_url(mount.source);
  return SetName::split(is_own ? mount.source : text_member(info_of(mount), "set"));
}

bool is_key_in_use(const std::vector<std::string>& sources) {
  if (has_key(default_context())) return true;
  return std::ranges::any_of(sources, [](const std::string& source) {
    const auto place = place_in_mount(source);
    return place && was_given_key(place->mount);
  });
}

void require_outside_mounts(const std::string& as_typed) {
  const auto place = place_in_mount(as_typed);
  // Shards train0 and train1 may be mounted at train.
  if (!place || place->mount.source == mount_point_path(as_typed)) return;
  refuse(
      "{}: that is in the mount at {}, where only files to be added belong, in staging/; name a "
      "place outside it",
      as_typed, place->mount.mount_point);
}

}  // namespace shardfs
