// Finds where shards, sets or added samples that are used together number their classes apart.
#include <algorithm>

#include "base/context/context.h"
#include "base/context/passed_checks.h"
#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/system/limits.h"
#include "base/text.h"
#include "dataset/boxes/box_columns.h"
#include "formats/stored/stored_set.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/folders/listing.h"
#include "ingest/folders/path_rules.h"
#include "store/folder/folder_store.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// The classes of several sets, with the place where each was first seen.
class SharedNumbering {
 public:
  // Returns the first class that does not fit, in words; empty if all do.
  std::string add(const ClassList& classes, const std::string& place) {
    for (const auto& [name, label] : classes) {
      const auto same_name = by_name_.try_emplace(name, label, place).first->second;
      if (same_name.first != label) {
        return fmt::format("{} is label {} in {}, but {} in {}", quote(name), same_name.first,
                           same_name.second, label, place);
      }
    }
    for (const auto& [name, label] : classes) {
      const auto same_label = by_label_.try_emplace(label, name, place).first->second;
      if (same_label.first != name && !classes.contains(same_label.first)) {
        return fmt::format("label {} is {} in {}, but {} in {}", label, quote(same_label.first),
                           same_label.second, quote(name), place);
      }
    }
    return "";
  }

 private:
  std::map<std::string, std::pair<int64_t, std::string>> by_name_;
  std::map<int64_t, std::pair<std::string, std::string>> by_label_;
};

// The shards that were numbered together, with the path of the first.
std::vector<std::pair<std::string, ShardRange>> numbered_parts(const Dataset& set) {
  const StoredSet* own = as_stored(set);
  std::vector<std::pair<std::string, ShardRange>> parts;
  size_t shard = 0;
  uint64_t sample = 0;
  for (const ShardFacts& facts : set.shard_facts()) {
    if (has_folder_names(facts)) return {};
    if (own == nullptr || own->starts_member(shard))
      parts.push_back({facts.path, {shard, shard, sample, sample}});
    parts.back().second.end_shard = ++shard;
    parts.back().second.end_sample = sample += facts.samples;
  }
  return parts;
}

ClassList numbering_of(const Dataset& set, const ShardRange& part) {
  const ClassColumns columns(set.schema());
  if (columns.name && !columns.name_is_path && columns.label)
    return ClassCensus::of(set, IfDamaged::kSkip, part).numbering();
  ClassList boxes = box_classes_of(set, part.first_sample, part.end_sample);
  std::erase_if(boxes, [](const auto& box) { return is_unnamed_class(box.first, box.second); });
  return boxes;
}

// Empty where the check is not worth a note: MindRecord counts each shard's classes in its index.
std::string name_of_numbering_check(const Dataset& set) {
  constexpr uint64_t kQuicklyRead = 1 << 20;
  uint64_t bytes = 0;
  for (const ShardFacts& shard : set.shard_facts()) bytes += shard.bytes;
  const std::string state =
      as_stored(set) == nullptr && bytes > kQuicklyRead ? set.fingerprint() : "";
  return state.empty() ? "" : "numbering-" + hash_text(state);
}

// The name with a star for the split that it mentions; empty if it mentions none.
std::string split_pattern(std::string_view name) {
  const std::string_view word = split_in_name(name);
  return word.empty() ? "" : std::string(name).replace(word.data() - name.data(), word.size(), "*");
}

// A shard of each set whose name, or whose folder's, differs from this one's only in the split.
std::map<std::string, std::string> split_neighbours(const SetName& set) {
  std::map<std::string, std::string> shards;  // By set.
  const auto look_in = [&](const std::string& directory, const auto& is_wanted) {
    for (const DirectoryEntry& entry : File::open_directory(directory).list()) {
      const std::string path = join_path(directory, entry.name);
      if (!is_companion(entry.name) && is_wanted(entry.name))
        shards.emplace(without_number(path), path);
    }
  };
  if (const std::string own = split_pattern(set.name); !own.empty()) {
    look_in(set.directory, [&](const std::string& name) {
      return !set.could_own(name) &&
             (split_pattern(name) == own || split_pattern(without_number(name)) == own);
    });
  } else if (is_split_name(base_name(set.directory))) {
    const std::string above(parent_of(set.directory));
    for (const DirectoryEntry& entry : File::open_directory(above + "/").list()) {
      const std::string directory = join_path(above, entry.name);
      if (directory == set.directory || !is_split_name(entry.name) ||
          !S_ISDIR(stat_path(directory).value_or(Stat{}).st_mode))
        continue;
      look_in(directory, [&](const std::string& name) { return set.could_own(name); });
    }
  }
  return shards;
}

}  // namespace

std::string numbering_conflict(const Dataset& set) {
  const bool has_classes = (set.schema().find("class_name") && set.schema().find("label")) ||
                           set.schema().find("box_labels");
  // An earlier commit is one set, and its shards' counts are those of today.
  const bool is_wrapped = as_stored(set) == nullptr && set.origins().size() == 1;
  if (!has_classes || (is_wrapped && !stored_origins(set).empty())) return "";
  const auto parts = numbered_parts(set);
  if (parts.size() < 2) return "";
  const std::string check = name_of_numbering_check(set);
  if (!check.empty() && has_passed_check(set.context().disk(), check)) return "";
  SharedNumbering numbering;
  std::vector<ClassList> ahead(as_stored(set) == nullptr ? core_count() : 1);
  for (size_t at = 0; at < parts.size(); ++at) {
    if (at % ahead.size() == 0) {
      parallel_for(std::min(ahead.size(), parts.size() - at), ahead.size(),
                   [&](size_t nth) { ahead[nth] = numbering_of(set, parts[at + nth].second); });
    }
    const std::string conflict = numbering.add(ahead[at % ahead.size()], parts[at].first);
    if (conflict.empty()) continue;
    return fmt::format("{}; {}", conflict,
                       set.schema().find("label")
                           ? "`shardfs copy SET... NEW --classes merge` gives each class one label"
                           : "pack one of them again with --classes and the other's name");
  }
  if (!check.empty()) note_passed_check(set.context().disk(), check);
  return "";
}

void require_one_numbering(const Dataset& set) {
  if (set.is_remote() && as_stored(set) == nullptr) return;
  if (const std::string conflict = numbering_conflict(set); !conflict.empty())
    refuse("{}, and a mount with -o classes=none shows them as they are", conflict);
}

bool has_labelled_classes(const Schema& schema) {
  const ClassColumns columns(schema);
  return columns.name && !columns.name_is_path && columns.label &&
         schema.columns[*columns.label].is_integer();
}

std::string label_conflict(const ClassCensus& known, const ClassCensus& added) {
  ClassCensus all = known.normalised();
  if (!all.is_one_to_one()) return "";
  const ClassCensus joining = added.normalised();
  all.add(joining);
  const std::vector<std::string> lines = all.disagreements(joining);
  return lines.empty() ? "" : lines[0] + "; classes=none takes the labels as they are given";
}

std::string neighbour_disagreement(const SetName& set, const ClassList& classes) {
  // What has no classes that we can read is no set to agree with.
  std::map<std::string, std::string> neighbours;
  fault_of([&] { neighbours = split_neighbours(set); });
  for (const auto& neighbour : neighbours) {
    const std::string& path = neighbour.second;
    ClassList theirs;
    fault_of([&] {
      if (S_ISREG(stat_path(path).value_or(Stat{}).st_mode) ? is_stored_shard(path)
                                                            : is_shard_folder(path))
        theirs = read_class_list(path, {}, *set.context);
    });
    // Splits with no class in common, as in few-shot learning, are numbered apart.
    const auto is_shared = [&](const auto& entry) { return theirs.contains(entry.first); };
    if (std::ranges::none_of(classes, is_shared)) continue;
    SharedNumbering numbering;
    numbering.add(theirs, path);
    if (const std::string conflict = numbering.add(classes, set.name); !conflict.empty()) {
      return fmt::format(
          "{}; classes={} takes that set's labels, and classes=none numbers this one alone",
          conflict, path);
    }
  }
  return "";
}

}  // namespace shardfs
