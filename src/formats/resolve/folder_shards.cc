#include "formats/resolve/folder_shards.h"

#include <fnmatch.h>

#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "formats/common/shard_names.h"
#include "formats/fork/fork.h"
#include "formats/resolve/file_roles.h"
#include "formats/resolve/path_columns.h"
#include "formats/resolve/published_layouts.h"
#include "io/crypt/crypt.h"
#include "io/remote/hub/hub_client.h"

namespace shardfs {
namespace {

// More notes or figures than this beside the shards are taken to be samples.
constexpr size_t kMostNotes = 50;
constexpr size_t kMostUnexplainedPictures = 5;
constexpr uint64_t kLargestNote = 1 << 20;

// Removes and returns the files that are wanted. Both lists keep their order.
template <typename Predicate>
ShardList extract_files(ShardList& files, const Predicate& is_wanted) {
  ShardList wanted;
  ShardList rest;
  for (FoundFile& file : files) (is_wanted(file) ? wanted : rest).push_back(std::move(file));
  files = std::move(rest);
  return wanted;
}

// What files of one kind have in common: the extension, or else the name, with no numbers.
std::string kind_of_name(const std::string& path) {
  return series_of(extension_of(path).empty() ? base_name(path) : extension_of(path));
}

// "*.tar", or "train-*" for a name whose extension does not tell its kind.
std::string pattern_for_kind(std::string_view name) {
  constexpr std::string_view kNumerals = "0123456789";
  const std::string_view extension = extension_of(name);
  if (extension.empty()) return fmt::format("{}*", name.substr(0, name.find_first_of(kNumerals)));
  const size_t number = extension.find_first_of(kNumerals);
  return fmt::format("*{}{}", extension.substr(0, number), number < extension.size() ? "*" : "");
}

// Sorts a tree's candidates into shards, loose files and those that hold no samples.
class ShardChooser {
 public:
  ShardChooser(FolderTree& tree, const SettingTexts& settings, std::string_view readme)
      : tree_(tree), settings_(settings), readme_(readme), shards_(tree.choice.files) {}

  // Returns false if the samples are loose files.
  bool choose() {
    ShardList files = tree_.candidates;
    ShardList notes =
        extract_files(files, [](const FoundFile& file) { return is_note_name(file.below); });
    ShardList figures;
    if (std::cmp_less_equal(std::ranges::count_if(files, is_picture_name, &FoundFile::below),
                            kMostNotes))
      figures = extract_files(files, [&](const FoundFile& file) { return is_figure(file); });
    probe(std::move(files));
    if (has_claimed_set()) return true;
    if (shards_.empty() && !std::ranges::all_of(loose_, is_shard_name, &FoundFile::below))
      return has_locked_file();
    sort_out_notes(std::move(notes));
    if (has_claimed_set()) return true;
    if (shards_.empty()) return has_locked_file() || has_only_unreadable_shards();
    if (are_loose_files_meant()) return false;
    for (const FoundFile& file : figures) tree_.leave(file.below, "figure");
    account_for_loose();
    return true;
  }

 private:
  bool is_figure(const FoundFile& file) const {
    return is_figure_name(file.below) ||
           (is_picture_name(file.below) && readme_.find(file.below) != std::string_view::npos);
  }

  // A file's content tells its format, but a folder may hold millions of images. So a few files
  // speak for their kind. If that is a mistake, the others are refused by name as loose files.
  void probe(ShardList files) {
    constexpr size_t kProbesOfKind = 4;
    constexpr size_t kMostProbes = 256;
    std::map<std::string, size_t> counts;
    ShardList probes;
    for (const FoundFile& file : files) {
      if (is_shard_name(file.below) || probes.size() == kMostProbes) continue;
      if (++counts[kind_of_name(file.below)] <= kProbesOfKind) probes.push_back(file);
    }
    identify(probes, tree_.context);
    std::set<std::string> kinds;
    for (const FoundFile& file : probes) {
      const bool is_locked = file.obstacle && file.obstacle->code() == ENOKEY;
      if (file.is_lfs_pointer || is_locked || (file.format && !is_loose_sample_name(file.below)))
        kinds.insert(kind_of_name(file.below));
    }
    ShardList likely = extract_files(files, [&](const FoundFile& file) {
      return is_shard_name(file.below) || kinds.contains(kind_of_name(file.below));
    });
    std::ranges::move(files, std::back_inserter(loose_));
    add_by_content(std::move(likely));
  }

  void add_by_content(ShardList files) {
    if (files.size() > kMaxNamedFiles) {
      refuse("{}: more than {} files; name the shards by a pattern", tree_.folder, kMaxNamedFiles);
    }
    identify(files, tree_.context);
    for (FoundFile& file : files) {
      if (file.is_lfs_pointer && !is_picture_name(file.below)) rethrow(file.obstacle.value());
      if (file.has_base()) {
        tree_.leave(file.below, kForkRole);
        continue;
      }
      (file.format != nullptr ? shards_ : loose_).push_back(std::move(file));
    }
  }

  // A format that finds its own shards gets the folder. MindRecord looks only at its top.
  bool has_claimed_set() {
    ShardList claimed = extract_files(shards_, std::mem_fn(&FoundFile::is_claimed));
    if (claimed.empty()) return false;
    const auto at_top = std::ranges::find_if(
        claimed, [](const FoundFile& file) { return parent_of(file.below).empty(); });
    if (at_top == claimed.end() && claimed[0].format->can_change) {
      refuse_if_encrypted(*claimed[0].bytes);
      refuse(
          "{}: a {} set is not read as a part of the folder above it; name it, or several such "
          "sets one after another",
          claimed[0].path, claimed[0].format->title);
    }
    shards_ = {at_top != claimed.end() ? *at_top : claimed[0]};
    return true;
  }

  // A file that the keys do not open may be a shard of any format, and a pointer any file at all.
  bool has_locked_file() {
    shards_ = extract_files(loose_, [](const FoundFile& file) {
      return file.is_lfs_pointer || (file.obstacle && file.obstacle->code() == ENOKEY);
    });
    return !shards_.empty();
  }

  // Such files would each be one sample, which no one means.
  bool has_only_unreadable_shards() {
    const bool has_config = !tree_.choice.provenance.config.empty();
    const auto is_meant_as_shard = [&](const FoundFile& file) {
      const bool is_named = has_config || !split_word_of(base_name(file.below)).empty();
      return is_shard_name(file.below) || (is_note_name(file.below) && is_named && file.bytes);
    };
    if (settings_.contains("only") || !std::ranges::all_of(loose_, is_meant_as_shard)) return false;
    shards_ = std::move(loose_);
    return !shards_.empty();
  }

  // Whether it is named after a shard, as 0001.json or train.txt beside train-0001.tar are.
  static bool describes_shard(const FoundFile& note, const std::set<std::string_view>& stems) {
    const std::string_view stem = without_extension(note.below);
    const auto next = stems.lower_bound(stem);
    if (next != stems.end() && next->starts_with(stem)) return true;
    for (size_t end = stem.find_first_of("._-"); end != std::string_view::npos;
         end = stem.find_first_of("._-", end + 1)) {
      if (stems.contains(stem.substr(0, end))) return true;
    }
    return false;
  }

  // A .json or .txt file does if it is a split of its own, is large, or has a record on each line.
  bool may_be_samples(const FoundFile& note) const {
    if (!note.below.ends_with(".json") && !note.below.ends_with(".txt")) return false;
    const bool is_own_split =
        !note.split.empty() && std::ranges::count(shards_, note.split, &FoundFile::split) == 0;
    const std::string word = split_word_of(base_name(note.below));
    const std::string series = series_of(lower_case(without_extension(base_name(note.below))));
    if ((is_own_split && !tree_.choice.provenance.config.empty()) ||
        (!word.empty() && (series == word || series.starts_with(word + "-0")))) {
      return true;
    }
    if (file_size(note.path, tree_.context).value_or(0) > kLargestNote) return true;
    if (!note.below.ends_with(".json")) return false;
    const std::string text = description_at(note.path, tree_.context);
    return text.find("}\n{") != std::string::npos || text.find("}\r\n{") != std::string::npos ||
           (starts_json_objects(text) && has_only_json());
  }

  static bool starts_json_objects(std::string_view text) {
    text = trim(without_bom(text));
    return text.starts_with('[') && trim(text.substr(1)).starts_with('{');
  }

  // Beside other data, a small array of objects more likely describes that.
  bool has_only_json() const {
    return std::ranges::all_of(tree_.candidates, [&](const FoundFile& file) {
      if (is_text_table_name(file.below))
        return base_name(file.below).find(".json") != std::string_view::npos;
      return is_figure(file) || (is_note_name(file.below) && !file.below.ends_with(".txt"));
    });
  }

  void sort_out_notes(ShardList notes) {
    std::set<std::string_view> stems;
    for (const FoundFile& shard : shards_) {
      if (!is_text_table_name(shard.below)) stems.insert(without_extension(shard.below));
    }
    const auto is_description = [&](const FoundFile& note) { return describes_shard(note, stems); };
    for (const FoundFile& note : extract_files(notes, is_description))
      tree_.leave(note.below, "description of the shards");
    // Of very many, the first shows whether they are shards of JSON Lines or samples.
    const bool are_many = notes.size() > kMostNotes;
    const auto first = std::ranges::find_if(notes, is_text_table_name, &FoundFile::below);
    const bool are_shards = are_many && first != notes.end() && may_be_samples(*first);
    ShardList likely = extract_files(notes, [&](const FoundFile& note) {
      return are_many ? are_shards && is_text_table_name(note.below) : may_be_samples(note);
    });
    add_by_content(std::move(likely));
    if (notes.size() > kMostNotes) {
      std::ranges::move(notes, std::back_inserter(loose_));
      return;
    }
    for (const FoundFile& note : notes) tree_.leave(note.below, "note or script");
  }

  // Tables beside images are their labels, and not shards.
  bool are_loose_files_meant() const {
    const auto is_metadata = [](const FoundFile& file) {
      return without_extension(base_name(file.below)) == "metadata";
    };
    const auto is_table = [&](const FoundFile& file) {
      return is_text_table_name(file.below) || is_metadata(file);
    };
    const auto is_given = [&](const char* key) {
      return settings_.contains(key) && settings_.at(key) != "none";
    };
    const bool has_pictures =
        std::ranges::any_of(tree_.candidates, is_picture_name, &FoundFile::below);
    if (has_pictures && std::ranges::all_of(shards_, is_metadata)) return true;
    if (std::ranges::all_of(loose_, is_shard_name, &FoundFile::below)) return false;
    if (std::ranges::any_of(std::array{"metadata", "layout", "pair", "class_from"}, is_given))
      return true;
    const auto is_sample = [](const FoundFile& file) { return !is_text_table_name(file.below); };
    return std::ranges::all_of(shards_, is_table) &&
           (std::ranges::count_if(loose_, is_sample) > std::ssize(shards_) ||
            std::ranges::any_of(loose_, is_loose_sample_name, &FoundFile::below));
  }

  // Whatever is left is a damaged shard, is empty, is a figure, or gets the set refused.
  void account_for_loose() {
    const FoundFile example = *example_among(shards_);
    const std::string remedy = fmt::format(
        "to read only the {0} shards, name them, or give --only '{1}', or -o 'only={1}' for a "
        "mount",
        example.format->title, pattern_for_kind(base_name(example.below)));
    std::set<std::string> kinds;
    for (const FoundFile& shard : shards_) {
      require_format(shard, example, remedy);
      kinds.insert(kind_of_name(shard.below));
    }
    const auto is_top_picture = [](const FoundFile& file) {
      return is_picture_name(file.below) && parent_of(file.below).empty();
    };
    const bool has_few_pictures = std::cmp_less_equal(std::ranges::count_if(loose_, is_top_picture),
                                                      kMostUnexplainedPictures);
    ShardList named_alike = extract_files(
        loose_, [&](const FoundFile& file) { return kinds.contains(kind_of_name(file.below)); });
    for (FoundFile& file : named_alike) {
      // The format says whether a shard may be empty.
      require_format(file, example, remedy);
      shards_.push_back(std::move(file));
    }
    for (const FoundFile& file : loose_) {
      if (has_few_pictures && is_top_picture(file)) {
        tree_.leave(file.below, "figure");
      } else if (!is_shard_name(file.below) && !is_loose_sample_name(file.below) &&
                 file_size(file.path, tree_.context) == 0) {
        tree_.leave(file.below, "empty");
      } else {
        refuse("{}: it may hold samples, but is not {}, as {} is; {}{}", file.path,
               example.format->title, example.below, remedy,
               is_picture_name(file.below) ? "; only=image reads the pictures instead" : "");
      }
    }
  }

  FolderTree& tree_;
  const SettingTexts& settings_;
  std::string_view readme_;
  ShardList& shards_;
  ShardList loose_;
};

std::string_view setting_text(const SettingTexts& settings, const char* key) {
  const auto found = settings.find(key);
  return found != settings.end() ? std::string_view(found->second) : "";
}

// Whether the file is left out by its name or by a setting, in which case that is noted.
bool leave_by_name(FolderTree& tree, const SettingTexts& settings, const std::string& path) {
  const auto matches = [&](std::string_view pattern) {
    const std::string name(pattern.find('/') == std::string::npos ? base_name(path) : path);
    return ::fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
  };
  std::string_view reason = known_role(path);
  const std::string_view only = setting_text(settings, "only");
  if (reason.empty() && !only.empty() && std::ranges::none_of(split(only, '\n'), matches))
    reason = "not matched by `only`";
  // Beside archives, the table becomes a part of their folder.
  const auto is_zip = [](const std::string& other) { return other.ends_with(".zip"); };
  if (base_name(path) == base_name(setting_text(settings, "metadata")) &&
      is_text_table_name(path) && std::ranges::none_of(tree.paths, is_zip))
    reason = "given as `metadata`";
  if (!reason.empty()) tree.leave(path, reason);
  return !reason.empty();
}

// With this many images or the like, the folder is one of loose files or is refused. More of them
// and their captions cannot change that, and there may be millions.
void take_all_files(FolderTree& tree, const SettingTexts& settings) {
  constexpr size_t kEnoughSamples = 1000;
  size_t samples = 0;
  std::set<std::string_view> settled;  // Extensions.
  for (const std::string& path : tree.paths) {
    const std::string_view extension = extension_of(path);
    if (settled.contains(extension) || leave_by_name(tree, settings, path)) continue;
    tree.candidates.push_back(tree.file(path));
    const bool is_sample = is_loose_sample_name(path);
    samples += is_sample ? 1 : 0;
    const bool is_caption = extension == ".txt" || extension == ".json" || extension == ".xml";
    if (samples > kEnoughSamples && (is_sample || is_caption)) settled.insert(extension);
  }
}

// A config may take only some shards of a series, so those that it leaves count as being there.
void require_whole_series(const FolderTree& tree) {
  std::set<std::string> series;
  std::set<std::string> unique;
  for (const FoundFile& file : tree.choice.files) {
    series.insert(series_of(file.below));
    unique.insert(file.path);
  }
  require_one_generation({unique.begin(), unique.end()});
  const bool has_config = !tree.choice.provenance.config.empty();
  for (const std::string& path : tree.paths) {
    if (has_config && series.contains(series_of(path))) unique.insert(tree.file(path).path);
  }
  std::vector<std::string> paths(unique.begin(), unique.end());
  sort_by_numbers(paths);
  require_all_shards(paths);
  // A writer numbers its parts across all partitions, and a publisher's gap is no lost download.
  const bool may_skip_numbers =
      std::ranges::any_of(tree.choice.files, is_partitioned) || (has_config && is_url(tree.folder));
  if (!may_skip_numbers) require_no_gaps(paths, tree.context);
}

FolderChoice choose_in_tree(FolderTree& tree, const SettingTexts& settings, std::string_view readme,
                            bool is_whole) {
  const bool has_config = !tree.choice.provenance.config.empty();
  std::erase_if(tree.candidates,
                [&](const FoundFile& file) { return leave_by_name(tree, settings, file.below); });
  if (!has_config) take_all_files(tree, settings);
  sort_shards(tree.candidates);
  if (!has_config && !settings.contains("only")) take_saved_shards(tree);
  leave_shard_descriptions(tree);
  leave_unfinished_commit(tree);
  // For `pack`, and so here, only=* makes one sample of each file.
  if (setting_text(settings, "only") == "*" || !ShardChooser(tree, settings, readme).choose()) {
    const Provenance& seen = tree.choice.provenance;
    return {.loose_folder =
                has_config && !tree.candidates.empty() ? folder_of_config(tree) : tree.folder,
            .provenance = {.config = seen.config, .configs = seen.configs},
            .settings = tree.choice.settings};
  }
  ShardList& files = tree.choice.files;
  if (files[0].format == nullptr || files[0].is_claimed()) return std::move(tree.choice);
  // Shards that were told late go back to their places.
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  for (const FoundFile& file : tree.candidates)
    places.try_emplace({file.below, file.split}, places.size());
  std::ranges::sort(files, {}, [&](const FoundFile& file) {
    return places.at({file.below, file.split});
  });
  if (files[0].split.empty() && !(tree.choice.card && name_own_splits(files)))
    name_splits(files, tree.has(join_path(parent_of(files[0].below), "dataset_info.json")));
  if (!has_config) require_one_preparation(tree);
  if (is_whole && !settings.contains("only")) require_whole_series(tree);
  return std::move(tree.choice);
}

// Such a script fetches or builds the samples, so the repository's own files are not the set.
void refuse_loading_script(const FolderTree& tree) {
  if (!is_hub_url(tree.folder) || folder_in_archive(tree.folder, tree.context)) return;
  const HubName name(tree.folder);
  const std::string script = fmt::format("{}.py", base_name(name.repository));
  if (!name.path.empty() || !tree.has(script)) return;
  refuse(
      "{}: the script {} makes this dataset, and is not run; name a folder or file of data in it, "
      "or the Hub's conversion, hf://datasets/{}@refs/convert/parquet",
      tree.folder, script, name.repository);
}

}  // namespace

void FolderChoice::add(FolderChoice other) {
  std::ranges::move(other.files, std::back_inserter(files));
  std::ranges::move(other.warnings, std::back_inserter(warnings));
  for (LeftFiles& left : other.provenance.left) {
    for (std::string& path : left.paths) provenance.leave(std::move(path), left.reason);
    std::ranges::find(provenance.left, left.reason, &LeftFiles::reason)->count +=
        left.count - left.paths.size();
  }
  if (!other.provenance.config.empty()) {
    provenance.config = std::move(other.provenance.config);
    provenance.configs = std::move(other.provenance.configs);
  }
  settings.merge(other.settings);
}

FolderChoice choose_in_folder(const std::string& folder, const SettingTexts& settings,
                              Context& context) {
  FolderTree tree{context, current_snapshot(folder, context), {}};
  for (ListedFile& file : list_files_below(tree.folder, context).value_or(FileList())) {
    // A server may resolve such a key to an object outside the folder.
    if (!is_plain_relative(file.name))
      refuse("{}: the name {} has an empty part, `.` or `..`", tree.folder, quote(file.name));
    tree.paths.push_back(std::move(file.name));
  }
  if (tree.paths.empty()) return {};
  refuse_logged_tables(tree);
  refuse_loading_script(tree);
  const std::string readme = tree.text_of("README.md");
  take_config(tree, readme, std::string(setting_text(settings, "config")));
  FolderChoice choice = choose_in_tree(tree, settings, readme, true);
  add_published_features(tree, readme, choice);
  return choice;
}

FolderChoice choose_among(const std::string& folder, std::vector<std::string> names, bool is_whole,
                          const SettingTexts& settings, Context& context) {
  FolderTree tree{context, folder, std::move(names)};
  return choose_in_tree(tree, settings, "", is_whole);
}

}  // namespace shardfs
