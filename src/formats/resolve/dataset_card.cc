#include "formats/resolve/dataset_card.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "base/yaml.h"

namespace shardfs {
namespace {

class ConfigReader {
 public:
  explicit ConfigReader(const YamlDocument& card) : card_(card) {}

  CardConfig read(const YamlNode& entry) {
    CardConfig config{text_of(entry, "config_name")};
    if (config.name.empty()) refuse("configs: each needs a config_name");
    const std::string flag = lower_case(text_of(entry, "default"));
    config.is_default = config.name == "default" || flag == "true" || flag == "yes";
    const std::string folder = text_of(entry, "data_dir");
    const YamlNode* files = card_.member(entry, "data_files");
    if (files == nullptr) add_pattern(config, "", join_path(folder, "**"));
    for (const YamlNode* item : items_of(files)) {
      const YamlNode* paths = card_.member(*item, "path");
      const std::string split_name = paths != nullptr ? text_of(*item, "split") : "train";
      for (const YamlNode* path : items_of(paths != nullptr ? paths : item)) {
        if (split_name.empty() || path->text.empty())
          refuse("config {}: data_files is a list of paths, or of `split` and `path`", config.name);
        add_pattern(config, split_name, join_path(folder, path->text));
      }
    }
    for (const char* key : {"sep", "delimiter"}) {
      const std::string separator = text_of(entry, key);
      if (!separator.empty()) config.settings["separator"] = separator;
    }
    for (const char* key : {"field", "filters", "names", "column_names", "skiprows", "nrows"}) {
      if (card_.member(entry, key) != nullptr) config.unsupported = key;
    }
    return config;
  }

  // A value that is no list counts as a list of one.
  std::vector<const YamlNode*> items_of(const YamlNode* node) const {
    std::vector<const YamlNode*> items;
    if (node == nullptr) return items;
    if (node->kind != YamlNode::kList) return {node};
    for (const YamlNode& item : node->items) items.push_back(&card_.resolve(item));
    return items;
  }

 private:
  std::string text_of(const YamlNode& mapping, std::string_view key) const {
    const YamlNode* value = card_.member(mapping, key);
    return value != nullptr ? value->text : "";
  }

  // Aliases let a small text name very many.
  void add_pattern(CardConfig& config, const std::string& split_name, const std::string& pattern) {
    constexpr uint64_t kMostBytes = 64 << 20;
    bytes_ += sizeof(config.patterns[0]) + split_name.size() + pattern.size();
    if (bytes_ > kMostBytes) refuse("configs: past the limit of {}", size_text(kMostBytes));
    std::string plain;
    for (const std::string_view part : split(pattern, '/')) {
      if (part != ".") plain = join_path(plain, part);
    }
    config.patterns.emplace_back(split_name, std::move(plain));
  }

  const YamlDocument& card_;
  uint64_t bytes_ = 0;
};

// On a mismatch only the last `**` need take one more part, so no pattern takes long.
bool parts_match(std::span<const std::string> pattern, std::span<const std::string_view> path) {
  size_t at = 0;
  size_t after_stars = 0;
  size_t stars_end = 0;
  for (size_t part = 0; part < path.size();) {
    if (at < pattern.size() && pattern[at] == "**") {
      after_stars = ++at;
      stars_end = part;
      if (at == pattern.size()) return true;
    } else if (at < pattern.size() &&
               ::fnmatch(pattern[at].c_str(), std::string(path[part]).c_str(), FNM_NOESCAPE) == 0) {
      ++at;
      ++part;
    } else if (after_stars == 0) {
      return false;
    } else {
      at = after_stars;
      part = ++stars_end;
    }
  }
  return at == pattern.size();
}

}  // namespace

std::string_view front_matter(std::string_view readme) {
  readme = trim(without_bom(readme));
  const size_t start = readme.find_first_of("\r\n");
  if (start == std::string_view::npos || trim(readme.substr(0, start)) != "---") return "";
  const size_t end = std::min(readme.find("\n---"), readme.find("\r---"));
  return end == std::string_view::npos ? "" : readme.substr(start, end + 1 - start);
}

std::vector<CardConfig> parse_configs(std::string_view yaml) {
  // A fault in a card that says nothing of the files is none of our business.
  if (yaml.find("configs") == std::string_view::npos) return {};
  const YamlDocument card(yaml);
  ConfigReader reader(card);
  std::vector<CardConfig> configs;
  for (const YamlNode* entry : reader.items_of(card.member(card.root(), "configs"))) {
    // Early cards list bare names here, which say nothing of the files.
    if (entry->kind == YamlNode::kMapping) configs.push_back(reader.read(*entry));
  }
  return configs;
}

const CardConfig& choose_config(const std::vector<CardConfig>& configs, const std::string& name) {
  const auto is_meant = [&](const CardConfig& config) {
    return name.empty() ? config.is_default || configs.size() == 1 : config.name == name;
  };
  if (std::ranges::count_if(configs, is_meant) == 1)
    return *std::ranges::find_if(configs, is_meant);
  std::vector<std::string> names;
  names.reserve(configs.size());
  for (const CardConfig& config : configs) names.push_back(config.name);
  const std::string listed = fmt::format("{:.2000}", join(names, ", "));
  if (!name.empty()) refuse("there is no one config {}; the configs are {}", quote(name), listed);
  refuse(
      "it has {} configs and no one default; choose with --config NAME, or -o config=NAME for a "
      "mount, from {}",
      configs.size(), listed);
}

std::vector<std::string> paths_matching(std::string_view pattern,
                                        const std::vector<std::string>& sorted_paths) {
  const std::vector<std::string_view> views = split(pattern, '/');
  const std::vector<std::string> parts(views.begin(), views.end());
  const std::string_view start = pattern.substr(0, pattern.find_first_of("*?["));
  std::vector<std::string> found;
  for (auto path = std::ranges::lower_bound(sorted_paths, start);
       path != sorted_paths.end() && path->starts_with(start); ++path) {
    if (parts_match(parts, split(*path, '/'))) found.push_back(*path);
  }
  return found;
}

}  // namespace shardfs
