#include "formats/resolve/published_layouts.h"

#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/common/shard_names.h"
#include "formats/own/own_shards.h"
#include "formats/resolve/dataset_card.h"
#include "formats/resolve/file_roles.h"
#include "formats/resolve/path_columns.h"

namespace shardfs {
namespace {

[[noreturn]] void refuse_logged(std::string_view table, std::string_view kind) {
  refuse(
      "{}: {} table, whose files also hold the rows that were deleted; export its live rows as "
      "Parquet with its own tools",
      table, kind);
}

bool is_iceberg_metadata(std::string_view name) {
  return name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
}

// The listing of a disk has no hidden folders, so this looks for Hudi's above each Parquet file.
void refuse_hidden_hudi(const FolderTree& tree, const std::string& top) {
  std::set<std::string> folders = {top};
  for (const std::string& path : tree.paths) {
    if (!path.ends_with(".parquet")) continue;
    std::string_view folder = parent_of(path);
    while (!folder.empty() && folders.insert(join_path(tree.folder, folder)).second)
      folder = parent_of(folder);
  }
  for (const std::string& folder : folders) {
    if (is_folder(join_path(folder, ".hoodie"), tree.context)) refuse_logged(folder, "a Hudi");
  }
}

bool may_hold_samples(const std::string& path) {
  return known_role(path).empty() && !is_note_name(path) && !is_figure_name(path);
}

// What to do about the files that the chosen config does not name.
void account_for_rest(FolderTree& tree, const std::vector<CardConfig>& configs,
                      bool was_asked_for) {
  std::set<std::string_view> taken;
  std::set<std::pair<std::string_view, std::string_view>> kinds;  // By folder and extension.
  for (const FoundFile& file : tree.candidates) {
    taken.insert(file.below);
    if (may_hold_samples(file.below))
      kinds.emplace(parent_of(file.below), extension_of(file.below));
  }
  std::set<std::string> patterns;
  std::set<std::string> in_configs;
  for (const CardConfig& config : configs) {
    for (const auto& [split_name, pattern] : config.patterns) {
      if (!patterns.insert(pattern).second) continue;
      for (std::string& path : paths_matching(pattern, tree.paths))
        in_configs.insert(std::move(path));
    }
  }
  std::vector<std::string> unnamed;
  for (const std::string& path : tree.paths) {
    if (taken.contains(path)) continue;
    if (!known_role(path).empty()) {
      tree.leave(path, known_role(path));
    } else if (in_configs.contains(path)) {
      tree.leave(path, "in another config");
    } else if (!was_asked_for && kinds.contains({parent_of(path), extension_of(path)})) {
      refuse(
          "{0}: it lies among the shards, but no config in README.md names it; add it there, or "
          "leave it out with --config {1}, or -o config={1} for a mount",
          tree.file(path).path, tree.choice.provenance.config);
    } else {
      tree.leave(path, "in no config of README.md");
      if (may_hold_samples(path) && !is_picture_name(path)) unnamed.push_back(path);
    }
  }
  if (unnamed.empty()) return;
  tree.choice.warnings.push_back(
      fmt::format("{}: no config in README.md names {}, which the set therefore leaves out",
                  tree.folder, some_of(unnamed)));
}

// The list under `key` in a file of save_to_disk, as paths from the tree's folder. It is empty if
// the file is another program's.
std::vector<std::string> saved_paths(const FolderTree& tree, const std::string& file,
                                     const char* key) {
  const std::string text = tree.text_of(file);
  if (text.find(fmt::format("\"{}\"", key)) == std::string::npos) return {};
  return in_context(tree.file(file).path, [&] {
    const Json json = parse_json(text);
    std::vector<std::string> paths;
    for (const Json& entry : list_member(json, key)) {
      const std::string name =
          entry.is_string() ? entry.get<std::string>() : text_member(entry, "filename");
      if (!is_plain_relative(name)) refuse("{} is not in its folder", quote(name));
      paths.push_back(join_path(parent_of(file), name));
    }
    return paths;
  });
}

// In the folder of a state.json, only its shards count, and in its order.
void take_listed_states(FolderTree& tree) {
  std::map<std::string, std::vector<std::string>, std::less<>> listed;  // By folder.
  std::set<std::string> all_listed;
  for (const std::string& path : tree.paths) {
    if (base_name(path) != "state.json" || known_role(parent_of(path)) == "hidden") continue;
    std::vector<std::string> shards = saved_paths(tree, path, "_data_files");
    for (const std::string& shard : shards) {
      if (!tree.has(shard))
        fail(ENOENT, "{}: this shard of the set is missing", tree.file(shard).path);
      all_listed.insert(shard);
    }
    if (!shards.empty()) listed.emplace(parent_of(path), std::move(shards));
  }
  if (listed.empty()) return;
  ShardList kept;
  for (FoundFile& file : tree.candidates) {
    const auto own = listed.find(parent_of(file.below));
    if (own == listed.end()) {
      kept.push_back(std::move(file));
      continue;
    }
    if (!all_listed.contains(file.below)) tree.leave(file.below, "not in state.json");
    for (const std::string& shard : std::exchange(own->second, {}))
      kept.push_back(tree.file(shard));
  }
  tree.candidates = std::move(kept);
}

}  // namespace

std::string current_snapshot(const std::string& folder, Context& context) {
  if (!base_name(folder).starts_with("datasets--")) return folder;
  const std::string commit(trim(description_at(join_path(folder, "refs/main"), context)));
  return is_plain_relative(commit) ? join_path(folder, "snapshots/" + commit) : folder;
}

void refuse_logged_tables(const FolderTree& tree) {
  for (const std::string& path : tree.paths) {
    const std::string_view folder = parent_of(path);
    if (base_name(folder) == "_delta_log")
      refuse_logged(join_path(tree.folder, parent_of(folder)), "a Delta");
    if (base_name(folder) == "metadata" && is_iceberg_metadata(path))
      refuse_logged(join_path(tree.folder, parent_of(folder)), "an Iceberg");
    if (base_name(folder) == ".hoodie")
      refuse_logged(join_path(tree.folder, parent_of(folder)), "a Hudi");
  }
  const auto is_parquet = [](const std::string& path) { return path.ends_with(".parquet"); };
  if (std::ranges::none_of(tree.paths, is_parquet)) return;
  std::string top = tree.folder;
  while (base_name(top).find('=') != std::string_view::npos) top = std::string(parent_of(top));
  if (top != tree.folder && is_folder(join_path(top, "_delta_log"), tree.context))
    refuse_logged(top, "a Delta");
  if (!is_url(top)) refuse_hidden_hudi(tree, top);
  // The parent of a bucket or a repository is no folder.
  if (base_name(top) != "data" || (is_url(top) && !is_s3_url(top)) || top == "s3://data") return;
  const auto beside = list_files(join_path(parent_of(top), "metadata"), "", tree.context);
  if (beside && std::ranges::any_of(*beside, is_iceberg_metadata, &ListedFile::name))
    refuse_logged(parent_of(top), "an Iceberg");
}

void take_config(FolderTree& tree, std::string_view readme, const std::string& wanted) {
  const auto configs_in = [&](const char* name, std::string_view yaml) {
    return in_context(tree.file(name).path, [&] { return parse_configs(yaml); });
  };
  const std::string card = tree.text_of(kCardName);
  tree.choice.card = in_context(tree.file(kCardName).path, [&] { return FolderCard::parse(card); });
  // Our own shards' names say all that its config does.
  auto configs = configs_in(kCardName, tree.choice.card ? "" : card);
  if (configs.empty()) configs = configs_in("README.md", front_matter(readme));
  if (configs.empty()) return;
  const CardConfig config = in_context(tree.folder, [&] { return choose_config(configs, wanted); });
  if (config.patterns.empty())
    refuse("{}: the config {} names no file in its data_files", tree.folder, config.name);
  if (!config.unsupported.empty()) {
    refuse("{}: the config {} sets `{}`, which shardfs does not apply; name its files, {}",
           tree.folder, config.name, config.unsupported, config.patterns[0].second);
  }
  tree.choice.provenance.config = config.name;
  for (const CardConfig& each : configs) tree.choice.provenance.configs.push_back(each.name);
  tree.choice.settings = config.settings;

  std::map<std::string, std::set<std::string>> splits;
  for (const auto& [split_name, pattern] : config.patterns) {
    const std::vector<std::string> paths = paths_matching(pattern, tree.paths);
    if (paths.empty() && pattern.find_first_of("*?[") == std::string::npos)
      fail(ENOENT, "{}: README.md names this file, but it is missing", tree.file(pattern).path);
    splits[split_name].insert(paths.begin(), paths.end());
  }
  for (const auto& [split_name, pattern] : config.patterns) {
    const auto may_count = [](const std::string& path) { return known_role(path).empty(); };
    if (std::ranges::any_of(splits[split_name], may_count)) continue;
    fail(ENOENT, "{}: README.md names these files for the config {}, but there are none",
         tree.file(pattern).path, config.name);
  }
  for (const auto& [split_name, paths] : splits) {
    for (const std::string& path : paths) {
      tree.candidates.push_back(tree.file(path));
      tree.candidates.back().split = split_name;
    }
  }
  account_for_rest(tree, configs, !wanted.empty());
}

std::string folder_of_config(const FolderTree& tree) {
  const ShardList& files = tree.candidates;
  std::set<std::string_view> taken;
  for (const FoundFile& file : files) taken.insert(file.below);
  // It goes down from the top until the others' files are outside.
  std::string start;
  for (const std::string& path : tree.paths) {
    if (taken.contains(path) || !may_hold_samples(path)) continue;
    while (path.starts_with(start)) {
      const size_t slash = files[0].below.find('/', start.size());
      start = files[0].below.substr(0, slash + 1);
      const auto is_inside = [&](std::string_view own) { return own.starts_with(start); };
      if (slash != std::string::npos && std::ranges::all_of(taken, is_inside)) continue;
      refuse("{}: it is not in the config {}, but lies among its loose files; name their folder",
             tree.file(path).path, tree.choice.provenance.config);
    }
  }
  const auto differs = [&](const FoundFile& file) { return file.split != files[0].split; };
  const bool has_splits = std::ranges::any_of(files, differs);
  for (const FoundFile& file : files) {
    const std::string_view folders =
        parent_of(file.below).substr(std::min(start.size(), parent_of(file.below).size()));
    if (!has_splits || !may_hold_samples(file.below) || !split_word_of(folders).empty() ||
        std::ranges::count(split(folders, '/'), file.split) > 0) {
      continue;
    }
    refuse(
        "{}: README.md puts it in the split {}, but loose files get their splits only from "
        "folders; name the folder of one split",
        file.path, file.split);
  }
  return join_path(tree.folder, parent_of(start));
}

void take_saved_shards(FolderTree& tree) {
  take_listed_states(tree);
  const std::vector<std::string> splits = saved_paths(tree, "dataset_dict.json", "splits");
  if (splits.empty()) return;
  const auto rank = [&](const FoundFile& file) { return std::ranges::find(splits, file.split); };
  for (FoundFile& file : tree.candidates) file.split = file.below.substr(0, file.below.find('/'));
  std::ranges::stable_sort(tree.candidates, {}, rank);
  for (const std::string& name : splits) {
    if (std::ranges::count(tree.candidates, name, &FoundFile::split) == 0)
      fail(ENOENT, "{}: this split of the set is missing", tree.file(name).path);
  }
}

void leave_shard_descriptions(FolderTree& tree) {
  std::set<std::string, std::less<>> stems;
  for (const FoundFile& file : tree.candidates) {
    const std::string_view stem = stem_of_shard(file.below);
    const std::string_view rest = std::string_view(file.below).substr(stem.size());
    if ((rest.starts_with(".tar") || rest == ".tfrecord") && is_digit(stem.back()))
      stems.emplace(stem);
  }
  std::erase_if(tree.candidates, [&](const FoundFile& file) {
    const bool is_description =
        (file.below.ends_with(".parquet") || is_text_table_name(file.below)) &&
        stems.contains(stem_of_shard(file.below));
    if (is_description) tree.leave(file.below, "description of the shards");
    return is_description;
  });
}

void leave_unfinished_commit(FolderTree& tree) {
  const auto part_of = [](const FoundFile& file) {
    return OwnShardName::parse(file.below).value_or(OwnShardName()).part;
  };
  uint64_t last = 1;
  for (const FoundFile& file : tree.candidates) last = std::max(last, part_of(file));
  const auto is_placeholder = [&](const FoundFile& file) {
    return part_of(file) == last &&
           file_size(file.path, tree.context) == kShardPlaceholder.size() &&
           tree.text_of(file.below) == kShardPlaceholder;
  };
  if (last == 1 || std::ranges::none_of(tree.candidates, is_placeholder)) return;
  std::erase_if(tree.candidates, [&](const FoundFile& file) {
    if (part_of(file) == last) tree.leave(file.below, "part of a commit that is not finished");
    return part_of(file) == last;
  });
}

void require_one_preparation(const FolderTree& tree) {
  std::set<std::string> folders;
  for (const FoundFile& file : tree.choice.files) {
    const std::string_view folder = parent_of(file.below);
    if (folder.empty()) continue;
    if (tree.has(join_path(parent_of(folder), "dataset_dict.json"))) {
      folders.emplace(parent_of(folder));
    } else if (tree.has(join_path(folder, "dataset_info.json")) &&
               !tree.has(join_path(folder, "state.json"))) {
      folders.emplace(folder);
    }
  }
  if (folders.size() < 2) return;
  refuse("{}: it holds several datasets or versions, which may repeat samples; name one of {}",
         tree.folder, some_of({folders.begin(), folders.end()}));
}

}  // namespace shardfs
