#include "formats/resolve/format_runs.h"

#include <algorithm>
#include <map>

#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/common/set_name.h"
#include "formats/common/shard_names.h"
#include "formats/registry.h"
#include "formats/resolve/file_roles.h"

namespace shardfs {
namespace {

// img2dataset describes 00000.tar in 00000.parquet, and Kaggle a zip's files in train.csv. As sets
// of their own, such tables would add a second sample for each.
bool are_described(const std::vector<std::string>& spellings,
                   const std::vector<const Format*>& formats) {
  std::map<std::string_view, const Format*> numbered;
  bool has_archive = false;
  bool has_other = false;
  for (size_t nth = 0; nth < spellings.size(); ++nth) {
    if (formats[nth] == nullptr) continue;
    const std::string_view path = spellings[nth];
    const std::string_view name = base_name(path);
    const std::string_view stem = stem_of_shard(path);
    if (stem.size() < path.size() && !stem.empty() && is_digit(stem.back()) &&
        numbered.try_emplace(stem, formats[nth]).first->second != formats[nth])
      return true;
    if (name.starts_with("metadata.")) return true;
    has_archive |= formats[nth]->as_folder != nullptr;
    has_other |= formats[nth]->as_folder == nullptr && !is_text_table_name(path);
  }
  return has_archive && !has_other;
}

}  // namespace

const Format* claimer_of(const std::string& spelling, Context& context) {
  std::vector<const Format*> formats = formats_of(context);
  // On a web server, MindRecord has to guess at names. So the others are asked before it.
  if (is_web_url(spelling)) std::ranges::reverse(formats);
  const auto found = std::ranges::find_if(formats, [&](const Format* format) {
    return format->claims != nullptr && format->claims(spelling, context);
  });
  return found != formats.end() ? *found : nullptr;
}

std::vector<const Format*> claimed_among(const std::vector<std::string>& spellings,
                                         const Format& claimer, Context& context) {
  // Among many, the first of a series speaks for the rest, so that a large union is read only once.
  constexpr size_t kMostAskedAlone = 16;
  std::map<std::string, size_t> firsts;
  std::vector<size_t> speakers(spellings.size());
  for (size_t nth = 0; nth < spellings.size(); ++nth) {
    speakers[nth] = spellings.size() > kMostAskedAlone
                        ? firsts.try_emplace(series_of(spellings[nth]), nth).first->second
                        : nth;
  }
  std::vector<const Format*> formats(spellings.size());
  parallel_for(spellings.size(), opening_threads(spellings[0]), [&](size_t nth) {
    if (speakers[nth] != nth) return;
    if (is_companion(base_name(spellings[nth])) || claimer.claims(spellings[nth], context))
      formats[nth] = &claimer;
  });
  for (size_t nth = 0; nth < spellings.size(); ++nth) formats[nth] = formats[speakers[nth]];
  return formats;
}

const Format* format_of_choice(const std::string& spelling, const FolderChoice& choice,
                               Context& context) {
  const ShardList& files = choice.files;
  if (files.empty())
    return is_stray_name(base_name(spelling)) ? nullptr : claimer_of(spelling, context);
  if (files[0].is_claimed()) return files[0].format;
  const bool is_named_file = files.size() == 1 && files[0].below.empty() && files[0].bytes;
  if (is_named_file && is_stray_name(base_name(files[0].path))) return nullptr;
  const FoundFile* example = example_among(files);
  return example != nullptr ? example->format : nullptr;
}

std::vector<size_t> starts_of_runs(const std::vector<std::string>& spellings,
                                   const std::vector<const Format*>& formats) {
  std::vector<size_t> starts = {0};
  if (are_described(spellings, formats)) return starts;
  const Format* last = nullptr;
  for (size_t nth = 0; nth < formats.size(); ++nth) {
    if (formats[nth] == nullptr || is_companion(base_name(spellings[nth]))) continue;
    if (last != nullptr && (formats[nth] != last || last->takes_folders)) starts.push_back(nth);
    last = formats[nth];
  }
  return starts;
}

}  // namespace shardfs
