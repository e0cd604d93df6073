#include "tree/layouts/dataset_card.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/core/generated_file.h"

namespace shardfs {

void add_dataset_card(ToolFolder& top, const std::vector<SplitPattern>& splits, Json config,
                      const Json& features) {
  config["config_name"] = "default";
  Json& files = config["data_files"] = Json::array();
  std::set<std::string> taken = {"all"};  // `datasets` keeps that word for itself.
  for (const auto& [split, pattern] : splits) {
    std::string name = split;
    std::ranges::replace_if(name, std::not_fn(is_name_character), '_');
    while (!taken.insert(lower_case(name)).second) name += '_';
    files.push_back({{"split", name}, {"path", pattern}});
  }
  const auto yaml = [](const Json& value) { return escaped_for_yaml(json_text(value)); };
  std::string text = fmt::format("---\nconfigs: [{}]\n", yaml(config));
  if (!features.is_null())
    text += fmt::format("dataset_info: {}\n", yaml({{"features", features}}));
  text += "---\n\nThis tells Hugging Face's `datasets` which files are which split.\n";
  top.add_file("README.md", [text = std::move(text)] { return text_file(text); });
}

}  // namespace shardfs
