#include "ingest/folders/path_rules.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "ingest/folders/file_kind.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

// The folders above the one at `depth`, as a path.
std::string root_of(const std::vector<std::string_view>& folders, size_t depth) {
  std::string root;
  for (size_t i = 0; i < depth; ++i) root = join_path(root, folders[i]);
  return root;
}

struct ClassFolder {
  std::string_view path;
  std::string name;                // In NFC, as are those above.
  std::vector<std::string> above;  // Less the splits.
  bool is_new = false;
};
using ClassFolders = std::vector<ClassFolder>;

// A train among other vehicles is the one split's name that is also a common class.
std::string split_doubt(const ClassFolders& folders) {
  const auto is_split = [](const ClassFolder& folder) { return is_split_folder(folder.name); };
  const bool has_others = !std::ranges::all_of(folders, is_split);
  for (const ClassFolder& folder : folders) {
    if (!folder.is_new || !is_split(folder)) continue;
    if (has_others && equal_ignoring_case(folder.name, "train")) continue;
    return fmt::format(
        "{}/ may be a split or a class; class_from=parent takes it for a class, and "
        "class_from=none for a split. To keep the other classes, put their folders in a split too",
        folder.path);
  }
  return "";
}

std::string depth_doubt(const ClassFolders& folders, const std::set<std::string>& stored) {
  // The folders that are above every class say nothing.
  size_t common = folders.empty() ? 0 : folders[0].above.size();
  for (const ClassFolder& folder : folders) {
    const auto end = std::ranges::mismatch(folder.above, folders[0].above).in1;
    common = std::min<size_t>(common, end - folder.above.begin());
  }
  std::string doubt;
  for (const ClassFolder& folder : folders) {
    if (!folder.is_new || folder.above.empty()) continue;
    if (folder.above.size() == common && !stored.contains(folder.above.back())) continue;
    const std::string_view outer = folder.above[std::min(common, folder.above.size() - 1)];
    if (outer != folder.name) {
      doubt = fmt::format("the class of {}/ may be {} or {}", folder.path, quote(folder.name),
                          quote(outer));
      break;
    }
    // A folder with two names to choose from shows the doubt better.
    if (doubt.empty()) doubt = fmt::format("{}/ lies in a folder of its own name", folder.path);
  }
  if (doubt.empty()) return "";
  return doubt +
         "; class_from=parent takes a file's own folder, class_from=top the top folder, and "
         "class_from=none no class";
}

// `a` and `A` in one folder are two letters. Apart, they are more often one class, spelled twice.
std::string spelling_doubt(const ClassFolders& folders, const std::set<std::string>& stored) {
  std::map<std::string, std::set<std::string_view>> spellings;
  std::map<std::string_view, std::set<std::string_view>> parents;
  for (const std::string& name : stored) spellings[lower_case(trim(name))].insert(name);
  for (const ClassFolder& folder : folders) {
    spellings[lower_case(trim(folder.name))].insert(folder.name);
    parents[folder.name].insert(parent_of(folder.path));
  }
  for (const ClassFolder& folder : folders) {
    if (!folder.is_new) continue;
    for (const std::string_view twin : spellings[lower_case(trim(folder.name))]) {
      const auto has_twin = [&](std::string_view parent) { return parents[twin].contains(parent); };
      if (std::ranges::any_of(parents[folder.name], has_twin)) continue;
      return fmt::format(
          "{} in {}/ may be the class {}; rename the folder, or give class_from=parent if they are "
          "two",
          quote(folder.name), folder.path, quote(twin));
    }
  }
  return "";
}

bool is_split_word(std::string_view word) {
  return is_split_name(word) ||
         equal_ignoring_case(word.substr(0, word.find_first_of("0123456789")), "trainval");
}

}  // namespace

bool is_split_name(std::string_view folder) {
  std::string_view word = folder.substr(0, folder.find_last_not_of("0123456789") + 1);
  if (word != folder && (word.ends_with('_') || word.ends_with('-'))) word.remove_suffix(1);
  return is_one_of(word, {"train", "training", "trainval", "val", "valid", "validation", "dev",
                          "eval", "evaluation", "test", "testing"});
}

bool is_split_folder(std::string_view folder) {
  const size_t gap = folder.find_last_of("_- ");
  const bool has_ending = gap != std::string_view::npos &&
                          is_one_of(folder.substr(gap + 1), {"set", "data", "dataset", "images"});
  return is_split_name(has_ending ? folder.substr(0, gap) : folder);
}

bool is_assignment(std::string_view folder) {
  const size_t equals = folder.find('=');
  return equals != std::string_view::npos && equals > 0;
}

std::vector<std::string_view> folders_of(std::string_view path) {
  std::vector<std::string_view> folders = split(path, '/');
  folders.pop_back();
  return folders;
}

PathRules::PathRules(const Settings& settings)
    : pairing_(settings.pairing), class_from_(settings.class_from), shape_(settings.shape) {}

std::string_view PathRules::pair_folder(std::string_view path) const {
  for (const std::string_view folder : folders_of(path)) {
    if (!is_assignment(folder) && !is_split_name(folder)) return folder;
  }
  return path.substr(0, 0);
}

std::string PathRules::stem_of(std::string_view path, Pairing pairing) const {
  if (pairing == Pairing::kNone) return std::string(path);
  std::string stem(without_extension(path));
  if (const std::string_view folder = pair_folder(path);
      pairing == Pairing::kFolder && !folder.empty()) {
    stem.erase(folder.data() - path.data(), folder.size() + 1);
  }
  return stem;
}

std::vector<std::string_view> PathRules::telling_folders(std::string_view folder) const {
  std::vector<std::string_view> folders = split(folder, '/');
  std::erase_if(folders, [](std::string_view name) { return name.empty() || is_assignment(name); });
  if (!class_from_ && !folders.empty() && folders.back() == shape_.wrapper) folders.pop_back();
  return folders;
}

std::string PathRules::learn(const std::set<SampleFolder>& examples, const Schema& set,
                             const std::set<std::string>& known) {
  const bool is_new = set.columns.empty();
  const bool takes_splits = is_new || set.find("split");
  if (is_new && !class_from_) learn_wrapper(examples);
  if (class_from_ != ClassFrom::kParent) learn_split_roots(examples, takes_splits, known);
  const bool stores_class = is_new || set.find("label") || set.find("class_name");
  return stores_class && !class_from_ ? class_doubt(examples, takes_splits, known) : "";
}

// A folder name that all samples share cannot be the class, where the folders above it differ and
// are not just splits.
void PathRules::learn_wrapper(const std::set<SampleFolder>& examples) {
  std::set<std::string_view> parents;
  std::set<std::string_view> above;
  for (const SampleFolder& example : examples) {
    const std::vector<std::string_view> folders = telling_folders(example.path);
    if (!folders.empty()) parents.insert(folders.back());
    if (folders.size() > 1 && !is_split_folder(folders.end()[-2])) above.insert(folders.end()[-2]);
  }
  if (parents.size() == 1 && above.size() > 1 && !is_split_folder(*parents.begin()))
    shape_.wrapper = *parents.begin();
}

// `train` beside `bus` is a class. Alone or beside `test` it is a split, unless the set has it as a
// class.
void PathRules::learn_split_roots(const std::set<SampleFolder>& examples, bool takes_splits,
                                  const std::set<std::string>& known) {
  struct SplitSigns {
    std::set<std::string_view> splits;
    bool has_other = false;
    bool has_proof = false;
    bool has_stored_class = false;
  };
  std::map<std::string, SplitSigns> roots;
  for (const SampleFolder& example : examples) {
    const std::vector<std::string_view> folders = telling_folders(example.path);
    for (size_t depth = 0; depth < folders.size(); ++depth) {
      SplitSigns& root = roots[root_of(folders, depth)];
      if (is_split_folder(folders[depth])) {
        root.splits.insert(folders[depth]);
        root.has_proof |= depth + 1 < folders.size() || example.has_metadata;
        root.has_stored_class |= depth + 1 == folders.size() && known.contains(nfc(folders[depth]));
      } else {
        root.has_other = true;
      }
    }
  }
  for (const auto& [path, root] : roots) {
    const bool are_splits =
        root.has_other ? root.has_proof && root.splits.size() > 1 : root.has_proof || takes_splits;
    if (are_splits && !root.has_stored_class) shape_.split_roots.insert(path);
  }
}

FolderMeaning PathRules::read(std::string_view folder) const {
  const ClassFrom from = class_from_.value_or(ClassFrom::kParent);
  const std::vector<std::string_view> folders = telling_folders(folder);
  FolderMeaning reading;
  for (size_t depth = 0; depth < folders.size(); ++depth) {
    const bool could_be_class =
        from == ClassFrom::kTop || (from == ClassFrom::kParent && depth + 1 == folders.size());
    const auto is_proven = [&] {
      return pairing_ == Pairing::kFolder || (class_from_ != ClassFrom::kParent &&
                                              shape_.split_roots.contains(root_of(folders, depth)));
    };
    const bool is_split =
        is_split_folder(folders[depth]) ||
        (takes_any_mention_ && reading.split.empty() && !split_in_name(folders[depth]).empty());
    if (is_split && (!could_be_class || is_proven())) {
      reading.split = lower_case(folders[depth]);
    } else if (could_be_class && reading.class_name.empty()) {
      reading.class_name = folders[depth];
    }
  }
  return reading;
}

std::string PathRules::class_source() const {
  if (class_from_ == ClassFrom::kNone) return "no folder";
  if (class_from_ == ClassFrom::kTop) return "the top folder";
  if (class_from_ || shape_.wrapper.empty()) return "the parent folder";
  return fmt::format("the folder above {}/", shape_.wrapper);
}

std::string PathRules::class_doubt(const std::set<SampleFolder>& examples, bool takes_splits,
                                   const std::set<std::string>& known) const {
  ClassFolders folders;
  std::set<std::string> splits;
  for (const SampleFolder& example : examples) {
    const auto [class_name, split_name] = read(example.path);
    if (!split_name.empty()) splits.insert(split_name);
    ClassFolder folder{example.path, nfc(class_name), {}};
    if (example.has_own_class || folder.name.empty()) continue;
    std::vector<std::string_view> above = telling_folders(example.path);
    above.pop_back();
    for (const std::string_view name : above) {
      if (!is_split_folder(name)) folder.above.push_back(nfc(name));
    }
    folder.is_new = !known.contains(folder.name);
    folders.push_back(std::move(folder));
  }
  if (!takes_splits && splits.size() > 1) {
    return fmt::format(
        "the set has no split column, so {} and {} would be mixed; pack them into a new set, or "
        "give class_from=parent to mix them",
        *splits.begin(), *splits.rbegin());
  }
  std::string doubt = split_doubt(folders);
  if (doubt.empty()) doubt = depth_doubt(folders, known);
  return doubt.empty() ? spelling_doubt(folders, known) : doubt;
}

std::string_view split_in_name(std::string_view path) {
  for (std::string_view rest = base_name(path); !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of("_-. "));
    if (is_split_word(word)) return word;
    // Kaggle has trainLabels.csv.
    const std::string_view start = word.substr(0, lower_case(word).rfind("labels"));
    if (is_split_word(start)) return start;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return {};
}

std::string_view split_of_folders(std::string_view path) {
  for (const std::string_view folder : split(parent_of(path), '/')) {
    if (is_split_word(folder)) return folder;
    if (folder.starts_with("obj_") && folder.ends_with("_data")) return split_in_name(folder);
  }
  return {};
}

std::string_view split_of_annotations(std::string_view path) {
  const std::string_view named = split_in_name(path);
  return named.empty() ? split_of_folders(path) : named;
}

bool is_same_split(std::string_view a, std::string_view b) {
  return equal_ignoring_case(a.substr(0, 3), b.substr(0, 3));
}

}  // namespace shardfs
