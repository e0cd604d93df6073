#include "ingest/classes/class_numbers.h"

#include <algorithm>

#include "base/context/context.h"
#include "base/context/passed_checks.h"
#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/system/limits.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/open_dataset.h"
#include "formats/stored/stored_set.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/listing.h"
#include "ingest/folders/path_rules.h"
#include "ingest/tables/read/line_reader.h"
#include "media/unicode.h"
#include "store/folder/folder_store.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

bool is_label_number(std::string_view name) { return is_digits(name) || name == "-1"; }
bool is_named_class(const std::string& name) { return !name.empty() && !is_label_number(name); }

// A class that has lost its last sample keeps its label, unless another class has taken that. So
// does one that the shards only list.
void add_former_classes(const Dataset& set, bool has_pending_edits, ClassCensus& census) {
  const ClassColumns columns(set.schema());
  if (!columns.name || !columns.label) return;
  std::set<std::string> names = {""};
  std::set<int64_t> labels;
  for (const auto& [key, samples] : census.counts()) {
    names.insert(nfc(key.name));
    if (key.label) labels.insert(*key.label);
  }
  const auto add = [&](std::string_view name, std::optional<int64_t> label) {
    if (label && !labels.contains(*label) && names.insert(nfc(name)).second) {
      labels.insert(*label);
      census.add({std::string(name), label}, 0);
    }
  };
  if (has_pending_edits) {
    for (const auto& [name, label] : ClassCensus::of(set, IfDamaged::kSkip).labels())
      add(name, label);
  }
  // `check` reports a damaged history, which must not stop the set from growing.
  refusal_of([&] {
    if (as_stored(set) == nullptr) return;
    as_stored(set)->visit_former_samples([&](uint32_t /*name*/, const FormerValue& former) {
      const auto name = former(*columns.name);
      const auto label = name ? former(*columns.label) : std::nullopt;
      if (label) add(columns.name_in(view_of(*name)), columns.label_in(view_of(*label)));
    });
  });
  for (const ClassFeature& listed : set.provenance().features.classes) {
    if (listed.label_column != set.schema().columns[*columns.label].name) continue;
    for (size_t label = 0; label < listed.names.size(); ++label) {
      if (!listed.is_filler(label)) add(listed.names[label], label);
    }
  }
}

ClassList read_names(const TextFile& file) {
  LineReader lines(file);
  ClassList list;
  while (const auto name = lines.next_filled()) {
    if (list.empty()) refuse_heading(*name, lines.number());
    if (!list.emplace(nfc(*name), list.size()).second) {
      refuse("line {}: {} is named a second time", lines.number(), quote(*name));
    }
  }
  return list;
}

// Whether the text is JSON Lines, or a table whose header has `label` and `class_name`.
bool holds_rows(const TextFile& file) {
  LineReader lines(file);
  const std::string_view first = lines.next_filled().value_or("");
  return first.starts_with('{') || (first.find_first_of(",;\t") != std::string_view::npos &&
                                    first.find("label") != std::string_view::npos &&
                                    first.find("class_name") != std::string_view::npos);
}

ClassList classes_at(const std::string& path, const TableOptions& options, Context& context) {
  std::optional<TextFile> file;
  if (file_size(path, context)) file.emplace(open_bytes(path, context), options.encoding);
  const auto names = [&] { return in_context(path, [&] { return read_names(*file); }); };
  if (file && !may_be_set(*file->bytes) && !in_context(path, [&] { return holds_rows(*file); }))
    return names();
  const FoundSet found({path}, {}, context);
  if (file && !found.exists()) return names();
  const DatasetPtr set = found.open({.allows_plain = true});
  ClassList list = known_classes(*set, *set).normalised().labels();
  list.erase("");
  if (as_stored(*set) == nullptr) return list;
  list.merge(box_classes_of(*set));
  // It may have been given a list with classes of which it has no sample.
  list.merge(settings_for(*set, {}).class_list.value_or(ClassList()));
  return list;
}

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
    const auto is_folder_names = [](const auto& detail) {
      return std::string_view(detail.first) == kFolderNamesDetail;
    };
    if (std::ranges::any_of(facts.details, is_folder_names)) return {};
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

ClassCensus known_classes(const Dataset& set, const Dataset& edited, IfDamaged if_damaged,
                          std::vector<std::string>* notes) {
  ClassCensus census = ClassCensus::of(edited, if_damaged);
  const StoredSet* stored = as_stored(set);
  add_former_classes(set, &edited != &set, census);
  if (stored == nullptr) return census;
  const ClassColumns columns(set.schema());
  if (!columns.name || !columns.name_is_path || !columns.label) return census;

  // A converter's partitions share one numbering.
  std::vector<std::string> partitions;
  for (const auto& [file, other] : stored->other_partitions()) {
    census.add(ClassCensus::of(*other, if_damaged));
    partitions.push_back(file);
  }
  if (notes != nullptr && !partitions.empty())
    notes->push_back("classes are numbered together with the partitions " + some_of(partitions));
  return census;
}

void require_agreement(const ClassList& list, const ClassCensus& known) {
  std::map<int64_t, std::string_view> owners;
  for (const auto& [name, label] : list) owners[label] = name;
  for (const auto& [name, label] : known.normalised().labels()) {
    const auto listed = list.find(name);
    if (listed != list.end() && listed->second != label) {
      refuse(
          "classes: {} would be {}, but is {} in the set; `shardfs copy --classes` renumbers a set",
          quote(name), listed->second, label);
    }
    if (listed == list.end() && !name.empty() && owners.contains(label)) {
      refuse("classes: {} would be {}, which is {} in the set", quote(owners[label]), label,
             quote(name));
    }
  }
}

ClassNumbers::ClassNumbers(const Schema& schema, uint64_t samples, const ClassCensus& known,
                           const std::set<std::string>& given, const std::optional<ClassList>& list)
    : is_closed_(list.has_value()),
      has_class_names_(!ClassColumns(schema).name_is_path),
      is_new_set_(samples == 0 && known.counts().empty()),
      remembers_names_(samples == 0 || !ClassColumns(schema).label || ClassColumns(schema).name) {
  labels_[""] = -1;
  if (has_class_names_ || std::ranges::any_of(given, is_named_class)) {
    for (const auto& [name, label] : known.labels()) learn(name, label);
    for (const auto& [name, label] : known.normalised().labels()) learn(name, label);
  }
  for (const auto& [key, count] : known.counts())
    largest_ = std::max(largest_, key.label.value_or(-1));
  if (list) labels_.insert(list->begin(), list->end());
  number(given);
}

void ClassNumbers::learn(const std::string& class_name, int64_t label) {
  largest_ = std::max(largest_, label);
  if (labels_.try_emplace(class_name, label).second)
    are_own_labels_ &= parse_integer(class_name) == label;
}

void ClassNumbers::number(const std::set<std::string>& given) {
  if (is_closed_) return;
  std::set<std::string> classes;
  for (const std::string& name : given) classes.insert(nfc(name));
  // Numbered folders are their own labels unless names have made the labels a sequence.
  const bool keeps_numbers = is_new_set_ ? std::ranges::none_of(classes, is_named_class)
                                         : are_own_labels_ || !has_class_names_;
  for (const std::string& name : classes) {
    if (!keeps_numbers || !is_label_number(name)) continue;
    // One that overflows is refused when its row is made.
    const auto own = parse_integer<int32_t>(name);
    largest_ = std::max<int64_t>(largest_, own.value_or(-1));
    labels_.try_emplace(name, parse_integer(name).value_or(INT64_MAX));
  }
  if (!remembers_names_) return;
  for (const std::string& name : classes) {
    if (largest_ < INT64_MAX && !labels_.contains(name)) learn(name, largest_ + 1);
  }
}

TableField ClassNumbers::label_of(const std::string& class_name, const Column& label) const {
  auto found = labels_.find(class_name);
  if (found == labels_.end()) found = labels_.find(nfc(class_name));
  if (found == labels_.end() && is_closed_)
    refuse("{} is not in the list of classes", quote(class_name));
  if (label.type == Type::kString) return {class_name, FieldKind::kText};
  if (found == labels_.end()) {
    refuse(
        "the set keeps no class names, so name the folder {} by its number, or give classes=FILE",
        quote(class_name));
  }
  std::string text = is_label_number(class_name) && found->second == INT64_MAX
                         ? class_name
                         : std::to_string(found->second);
  if (label.is_array()) return {std::move(text), FieldKind::kList, {1}};
  return {std::move(text)};
}

void refuse_heading(std::string_view name, uint64_t line) {
  if (name.starts_with("# ") || is_one_of(name, {"class", "classes", "class_name", "class_names",
                                                 "class name", "class names", "names", "labels"}))
    refuse("line {}: {} is a heading, which would shift every label; remove it", line, quote(name));
}

ClassList read_class_list(const std::string& path, const TableOptions& options, Context& context) {
  return in_context("classes", [&] {
    ClassList list = classes_at(path, options, context);
    if (list.empty()) refuse("{}: it names no class with a label", path);
    return list;
  });
}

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
