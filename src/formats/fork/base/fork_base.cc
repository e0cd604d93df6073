#include "formats/fork/base/fork_base.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/wrappers/concat.h"
#include "dataset/wrappers/wrapper.h"
#include "formats/fork/base/base_places.h"
#include "formats/fork/base/content_marks.h"
#include "formats/open_dataset.h"
#include "formats/stored/stored_set.h"
#include "io/crypt/crypt.h"
#include "io/remote/http/web_url.h"

namespace shardfs {
namespace {

constexpr size_t kMostNestedForks = 32;

// Marks a fork as being opened, while it lives. A fork may be the base of another, so one that
// someone crafted could otherwise lead back to itself, or to forks without end.
class OpeningFork {
 public:
  explicit OpeningFork(const std::string& fork_path) {
    const std::string path = is_url(fork_path) ? fork_path : real_path(fork_path);
    if (chain.empty()) opened = 0;
    if (std::ranges::count(chain, path) > 0) refuse("{}: the fork is its own base", fork_path);
    if (++opened > kMostNestedForks) {
      refuse("{}: it rests on more than {} forks; `shardfs copy` makes plain shards of one",
             chain[0], kMostNestedForks - 1);
    }
    chain.push_back(path);
  }
  OpeningFork(const OpeningFork&) = delete;
  OpeningFork& operator=(const OpeningFork&) = delete;
  ~OpeningFork() { chain.pop_back(); }

 private:
  static inline thread_local std::vector<std::string> chain;
  static inline thread_local size_t opened = 0;
};

// A set with the columns and the count of names that it had when it was forked.
class PinnedSet final : public Wrapper {
 public:
  PinnedSet(DatasetPtr set, Schema columns, uint64_t names, std::vector<std::string> lines)
      : Wrapper(std::move(set), std::move(columns), std::vector<size_t>()),
        names_(names),
        lines_(std::move(lines)) {
    std::ranges::move(base().warnings(), std::back_inserter(lines_));
  }

  uint64_t names_given() const override { return names_; }
  std::vector<std::string> warnings() const override { return lines_; }
  std::string fingerprint() const override { return base().fingerprint(); }
  DatasetPtr at_commit(uint64_t commit) const override { refuse_commit(commit); }

 private:
  uint64_t names_;
  std::vector<std::string> lines_;
};

DatasetPtr pinned(DatasetPtr set, const std::vector<Column>& columns, uint64_t names,
                  std::vector<std::string> warnings = {}) {
  if (set->size() > 0 && set->name_of(set->size() - 1) >= names)
    refuse("{} has other names than it had", set->path());
  if (set->schema().columns == columns && set->names_given() == names && warnings.empty())
    return set;
  std::vector<size_t> positions;
  for (const Column& column : columns) {
    const auto position = set->schema().find(column.name);
    if (!position || set->schema().columns[*position] != column) {
      refuse("{} no longer has the column {} as {}", set->path(), quote(column.name),
             describe(column));
    }
    positions.push_back(*position);
  }
  Schema schema = with_columns(set->schema(), positions);
  return std::make_shared<PinnedSet>(std::move(set), std::move(schema), names, std::move(warnings));
}

// The sets with histories of which this is made, each opened alone. Empty for any other set.
std::vector<DatasetPtr> members_of(const DatasetPtr& set, bool is_of_forks,
                                   const OpenOptions& options) {
  std::vector<std::string> paths;
  for (const StoredSet* stored : stored_origins(*set)) {
    if (is_of_forks) {
      paths.push_back(stored->name().path());
      continue;
    }
    const std::vector<std::string> shards = shard_paths(*stored);
    for (size_t i = 0; i < shards.size(); ++i) {
      if (stored->starts_member(i)) paths.push_back(shards[i]);
    }
  }
  if (paths.size() == 1 && as_stored(*set) != nullptr) return {set};
  std::vector<DatasetPtr> members;
  members.reserve(paths.size());
  for (const std::string& path : paths)
    members.push_back(open_dataset({path}, options, set->context()));
  return members;
}

bool only_adds(const CommitRecord& commit) {
  return commit.dropped == 0 && commit.changed == 0 && (commit.number == 1 || commit.added > 0);
}

// The number of the commit at which the set was forked. Throws if it is not kept.
uint64_t forked_commit(const StoredSet& set, const BasePart& part) {
  const std::vector<CommitRecord> commits = set.log().commits;
  for (const CommitRecord& commit : commits) {
    if (part.commit == 0 && !only_adds(commit)) break;
    if (part.commit == 0 ? commit.samples == part.samples
                         : commit.number == part.commit &&
                               std::cmp_equal(nanoseconds(commit.time), part.commit_time))
      return commit.number;
  }
  refuse("{} no longer has the commit{} with {} that was forked", set.path(),
         part.commit == 0 ? "" : fmt::format(" {}", part.commit), count_of(part.samples, "sample"));
}

// Where each recorded part is among those that were found. Parts may have other names only if
// `may_be_renamed`, and none was added or removed; their content then tells.
std::vector<size_t> match_parts(const std::vector<std::string>& names,
                                const std::vector<BasePart>& recorded, bool may_be_renamed) {
  std::map<std::string_view, size_t> unused;
  for (size_t i = 0; i < names.size(); ++i) unused.emplace(names[i], i);
  std::vector<size_t> positions;
  for (const BasePart& part : recorded) {
    const auto found = unused.extract(part.name);
    if (found.empty()) break;
    positions.push_back(found.mapped());
  }
  if (positions.size() == recorded.size()) return positions;
  if (!may_be_renamed || names.size() != recorded.size())
    refuse("{} is missing", harmless(recorded[positions.size()].name));
  positions.clear();
  while (positions.size() < names.size()) positions.push_back(positions.size());
  return positions;
}

// A base may gain classes, but the fork's labels must keep their meaning.
void require_same_classes(const Dataset& set, const BaseRecord& record) {
  for (const ClassFeature& now : set.provenance().features.classes) {
    const auto then = record.classes.find(now.label_column);
    if (then != record.classes.end() && !ClassFeature{"", "", then->second}.extend(now.names))
      refuse("{} gives the labels in {} other names than it did", set.path(), now.label_column);
  }
}

// This is part of what a stored digest means, so it must not change for a format.
ReadAtOpening reading_of(const Format& format) {
  if (format.key == "mds") return ReadAtOpening::kNothing;
  return format.key == "parquet" || format.key == "zip" ? ReadAtOpening::kEnd
                                                        : ReadAtOpening::kStart;
}

// Finds and opens the parts of a base, either for a new record or as a record has them.
class BaseOpener {
 public:
  BaseOpener(std::vector<std::string> locations, const SettingTexts& settings,
             const OpenOptions& given, Context& context)
      : locations_(std::move(locations)),
        options_{.progress = given.progress,
                 .verifies_digests = given.verifies_digests,
                 .allows_plain = given.allows_plain,
                 .settings = settings,
                 .has_recorded_settings = true,
                 .named_sets = given.named_sets},
        found_(locations_, settings, context),
        context_(context) {}

  // Fills in all of the record but its locations and settings.
  DatasetPtr open_new(BaseRecord& record) {
    if (found_.is_mixed()) {
      refuse("{}: the sets are of several formats; fork each alone, and then those forks together",
             locations_[0]);
    }
    DatasetPtr set = found_.open(options_);
    record.format = found_.format().key;
    record.columns = set->schema().columns;
    for (const ClassFeature& feature : set->provenance().features.classes)
      record.classes[feature.label_column] = feature.names;
    record.samples = set->size();
    record.names_given = set->names_given();
    record.is_encrypted = is_encrypted(*set);
    if (const auto& runs = set->provenance().given_runs) record.given_runs = runs();
    const std::vector<DatasetPtr> members = members_of(set, is_of_forks(), options_);
    for (size_t i = 0; i < members.size(); ++i) {
      BasePart& part = add_member(members[i], record.columns, members.size()).facts;
      const std::vector<CommitRecord> commits = as_stored(*members[i])->log().commits;
      if (!is_of_forks() && commits[0].number == 1 && std::ranges::all_of(commits, only_adds))
        continue;
      part.commit = commits.back().number;
      part.commit_time = nanoseconds(commits.back().time);
    }
    if (members.empty()) add_files(set, record.columns);
    take_digests(parts_);
    const auto keep = [&](std::span<const FoundPart> parts, std::vector<BasePart>& kept) {
      for (const FoundPart& part : parts) kept.push_back(part.facts);
    };
    keep(std::span(parts_).first(shard_count_), record.shards);
    keep(std::span(parts_).subspan(shard_count_), record.sets);
    rename_parts(record);
    return set;
  }

  DatasetPtr open_recorded(const BaseRecord& record, bool is_named) {
    if (found_.format().key != record.format)
      refuse("it is {}, and was {}", found_.format().key, quote(record.format));
    std::vector<std::string> warnings = keep_recorded_shards(record, is_named);
    DatasetPtr set = found_.open(options_);
    if (const std::vector<DatasetPtr> members = members_of(set, is_of_forks(), options_);
        members.empty()) {
      add_files(set, record.columns);
    } else {
      set = unite(set->path(), forked_members(members, record));
    }
    if (shard_count_ != record.shards.size() || parts_.size() != shard_count_ + record.sets.size())
      refuse("it has {}, and had {}", count_of(shard_count_, "shard"), record.shards.size());
    std::vector<BasePart> recorded = record.shards;
    recorded.insert(recorded.end(), record.sets.begin(), record.sets.end());
    require_same_content(parts_, recorded, is_named, has_key(context_), context_);
    if (set->size() != record.samples)
      refuse("it has {}, and had {}", count_of(set->size(), "sample"), record.samples);
    require_same_classes(*set, record);
    if (!record.is_encrypted && is_encrypted(*set))
      refuse("it is encrypted now, and the fork is not");
    return pinned(std::move(set), record.columns, record.names_given, std::move(warnings));
  }

  // Notes what the parts are called, and their states, in the place where they were found.
  void rename_parts(BaseRecord& record) const {
    auto part = parts_.begin();
    for (std::vector<BasePart>* kept : {&record.shards, &record.sets}) {
      std::vector<std::string> paths;
      for (BasePart& one : *kept) {
        one.mark.place = part->facts.mark.place;
        one.mark.state = part->facts.mark.state;
        paths.push_back((part++)->path);
      }
      std::vector<std::string> names = part_names(paths, locations_);
      for (size_t i = 0; i < names.size(); ++i) (*kept)[i].name = std::move(names[i]);
    }
  }

 private:
  bool is_of_forks() const { return found_.format().key == "fork"; }

  bool is_encrypted(const Dataset& set) const {
    // Without a key nothing encrypted opens, and with one nothing plain does unless it is allowed.
    if (!has_key(context_) || !options_.allows_plain) return has_key(context_);
    return std::ranges::any_of(shard_paths(set), [&](const std::string& path) {
      return file_size(path, context_) && open_bytes(path, context_)->is_encrypted();
    });
  }

  FoundPart& add_member(const DatasetPtr& set, const std::vector<Column>& columns, size_t count) {
    // The samples of a fork may be anywhere, and it vouches for them itself.
    const bool is_costly = set->is_remote() || is_of_forks() || has_key(context_);
    const auto files = is_of_forks() ? std::vector{set->path()} : shard_paths(*set);
    return parts_.emplace_back(
        found_stored_set(set, files, columns, is_costly ? SampleCost::kRemote : SampleCost::kLocal,
                         parts_.size(), count));
  }

  void add_files(const DatasetPtr& set, const std::vector<Column>& columns) {
    const Format& format = found_.format();
    if (!format.takes_folders) parts_ = found_shards(*set, reading_of(format));
    shard_count_ = parts_.size();
    if (!format.takes_folders && format.as_folder == nullptr) return;
    std::vector<std::string> inputs;
    for (const auto& [key, text] : options_.settings) {
      if (is_input_setting(key, text)) inputs.push_back(text);
    }
    parts_.push_back(found_loose_files(set, columns, inputs));
  }

  // The recorded order holds, whichever order this release would choose. Returns warnings.
  std::vector<std::string> keep_recorded_shards(const BaseRecord& record, bool is_named) {
    const std::vector<std::string> paths = found_.listed_shards();
    if (paths.empty()) return {};
    if (record.shards.empty()) refuse("the fork knows none of its shards");
    const std::vector<size_t> kept =
        match_parts(part_names(paths, locations_), record.shards, is_named);
    found_.keep_shards(kept);
    if (kept.size() == paths.size()) return {};
    return {fmt::format("{}: the fork leaves out the {} that its base has gained", locations_[0],
                        count_of(paths.size() - kept.size(), "shard"))};
  }

  std::vector<DatasetPtr> forked_members(const std::vector<DatasetPtr>& members,
                                         const BaseRecord& record) {
    if (record.sets.empty()) refuse("the fork knows none of its sets");
    std::vector<std::string> paths;
    paths.reserve(members.size());
    for (const DatasetPtr& member : members) paths.push_back(member->path());
    std::vector<DatasetPtr> forked;
    for (const size_t position : match_parts(part_names(paths, locations_), record.sets, true)) {
      const BasePart& part = record.sets[forked.size()];
      const StoredSet& now = *as_stored(*members[position]);
      const uint64_t commit = forked_commit(now, part);
      const bool is_latest = commit == now.last_commit();
      const DatasetPtr then = is_latest ? members[position] : now.at_commit(commit);
      FoundPart& found = add_member(then, record.columns, record.sets.size());
      found.facts.commit = commit;
      found.has_later_commits = !is_latest;
      forked.push_back(pinned(then, then->schema().columns, part.names_given));
    }
    return forked;
  }

  std::vector<std::string> locations_;
  OpenOptions options_;
  FoundSet found_;
  Context& context_;
  std::vector<FoundPart> parts_;  // The shards, and then the sets.
  size_t shard_count_ = 0;
};

// Those of the user's settings that a fork records. A table outside the base gets its whole path.
SettingTexts settings_to_record(const SettingTexts& given, const std::string& base) {
  SettingTexts settings;
  for (const std::string_view key : recorded_settings()) {
    if (const auto found = given.find(std::string(key)); found != given.end())
      settings.insert(*found);
  }
  const auto table = settings.find("metadata");
  if (table == settings.end() || is_url(base) || table->second == "none") return settings;
  const std::string folder = real_path(base);
  const bool is_inside = !table->second.starts_with('/') && is_local_folder(folder) &&
                         stat_path(join_path(folder, table->second));
  if (is_inside || !stat_path(table->second)) return settings;
  const std::string path = absolute_path(table->second);
  table->second = is_within(path, folder) ? path.substr(folder.size() + 1) : path;
  return settings;
}

std::vector<std::string> recorded_locations(const std::vector<std::string>& as_typed,
                                            const std::string& fork_path, Context& context) {
  std::vector<std::string> locations;
  locations.reserve(as_typed.size());
  for (const std::string& typed : as_typed)
    locations.push_back(recorded_location(typed, fork_path, context));
  return locations;
}

// A command may open its fork several times, and other forks too. Access::base is about the first.
struct MovedFork {
  std::mutex mutex;
  std::string path;
};

std::string given_base(const std::string& fork_path, const OpenOptions& options, Context& context) {
  // A mount passes its own on in this way.
  if (context.access().base.empty())
    return options.settings.contains("base") ? options.settings.at("base") : "";
  auto& moved = context.state<MovedFork>();
  const std::lock_guard lock(moved.mutex);
  if (moved.path.empty()) moved.path = fork_path;
  return moved.path == fork_path ? context.access().base : "";
}

// The user has named these servers, so they may have the token.
std::vector<std::string> named_places(const std::string& lines, Context& context) {
  std::vector<std::string> places;
  for (const std::string_view typed : split(lines, '\n')) {
    if (typed.empty()) continue;
    places.push_back(safe_location(std::string(typed), context));
    if (is_web_url(typed)) withhold_token(origin_of(typed), false, context);
  }
  return places;
}

}  // namespace

ForkBase new_base(const std::vector<std::string>& as_typed, const std::string& fork_path,
                  const OpenOptions& options, Context& context) {
  const OpeningFork opening(fork_path);
  std::vector<std::string> places;
  places.reserve(as_typed.size());
  for (const std::string& typed : as_typed) places.push_back(safe_location(typed, context));
  in_context(fork_path, [&] { require_fork_outside(places, fork_path); });
  const SettingTexts settings = settings_to_record(options.settings, places.at(0));
  ForkBase base;
  base.set = BaseOpener(places, settings, options, context).open_new(base.record);
  base.record.locations = recorded_locations(places, fork_path, context);
  for (const auto& [key, text] : settings) {
    if (is_input_setting(key, text)) {
      base.record.inputs[key] = recorded_location(text, fork_path, context);
    } else {
      base.record.settings[key] = text;
    }
  }
  in_context(fork_path, [&] { BaseRecord::from_json(base.record.json()); });
  return base;
}

ForkBase open_base(const BaseRecord& record, const std::string& fork_path,
                   const OpenOptions& options, Context& context) {
  const OpeningFork opening(fork_path);
  std::vector<std::string> places = named_places(given_base(fork_path, options, context), context);
  const bool is_named = !places.empty();
  try {
    std::vector<std::string> unnamed;
    if (!is_named) unnamed = places = base_locations(record, fork_path);
    SettingTexts settings = record.settings;
    for (const auto& [key, location] : record.inputs)
      unnamed.push_back(settings[key] = followed_location(location, fork_path));
    distrust_locations(unnamed, fork_path, context);
    require_fork_outside(places, fork_path);
    OpenOptions of_base = options;
    of_base.named_sets.clear();  // Those are about the fork's own name.
    BaseOpener opener(places, settings, of_base, context);
    ForkBase base{record, opener.open_recorded(record, is_named)};
    if (is_named) {
      base.record.locations = recorded_locations(places, fork_path, context);
      opener.rename_parts(base.record);
      base.named = join(places, "\n");
    }
    return base;
  } catch (const Error& error) {
    const bool is_absent = error.code() == ENOENT;
    if (!is_absent && error.kind() == Error::Kind::kUnavailable)
      reword(error, "{}: its base: {}", fork_path, error.what());
    // The fork itself is there, so no caller may take this for a set that is yet to be created.
    refuse("{}: its base {}: {}{}", fork_path, is_absent ? "is not found" : "is not the one forked",
           error.what(), is_named ? "" : "; --base SET, or -o base=SET, says where that is now");
  }
}

std::vector<std::string> base_locations(const BaseRecord& record, const std::string& fork_path) {
  std::vector<std::string> locations;
  locations.reserve(record.locations.size());
  for (const std::string& location : record.locations)
    locations.push_back(followed_location(location, fork_path));
  return locations;
}

}  // namespace shardfs
