#include "tree/layouts/dataset_card.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/core/generated_file.h"

namespace shardfs {
namespace {

// `datasets` knows its cache of such a folder by the card alone, and would give one view's samples
// for another's.
std::string identity_of(const Scope& scope, const std::string& place) {
  static const std::string process = random_token();
  std::string set = scope.set().fingerprint();
  if (set.empty()) set = fmt::format("{} {}", process, scope.set().serial());
  return hash_text(join({set, scope.view->path(), place}, "\n"));
}

}  // namespace

void add_dataset_card(const Scope& scope, const std::string& place,
                      const std::vector<SplitPattern>& splits, Json config, ToolFolder& top) {
  config["description"] = "view " + identity_of(scope, place);
  config["config_name"] = "default";
  Json& files = config["data_files"] = Json::array();
  std::set<std::string> taken = {"all"};  // `datasets` keeps that word for itself.
  for (const auto& [split, pattern] : splits) {
    std::string name = split;
    std::ranges::replace_if(name, std::not_fn(is_name_character), '_');
    while (!taken.insert(lower_case(name)).second) name += '_';
    files.push_back({{"split", name}, {"path", pattern}});
  }
  std::string text = fmt::format(
      "---\nconfigs: [{}]\n---\n\nThis tells Hugging Face's `datasets` which files are which "
      "split.\n",
      escaped_for_yaml(json_text(config)));
  top.add_file("README.md", [text = std::move(text)] { return text_file(text); });
}

}  // namespace shardfs
