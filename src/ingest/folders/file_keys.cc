#include "ingest/folders/file_keys.h"

#include <algorithm>
#include <tuple>

#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/path_rules.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

std::string backwards(std::string_view stem) {
  const std::string composed = nfc(stem);
  return std::string(composed.rbegin(), composed.rend()) + '/';
}

// The first split that a folder of the path mentions, as train-jpg does.
std::string_view split_mentioned(std::string_view path) {
  for (const std::string_view folder : folders_of(path)) {
    if (const std::string_view word = split_in_name(folder); !word.empty()) return word;
  }
  return {};
}

}  // namespace

FileKeys::FileKeys(const Listing& listing, FileSpan candidates, std::string_view table)
    : listing_(listing), folder_(parent_of(table)), split_(split_in_name(table)) {
  reversed_.reserve(candidates.size());
  for (const uint32_t file : candidates)
    reversed_.emplace_back(backwards(without_extension(listing.path(file))), file);
  std::ranges::sort(reversed_);
}

// An empty extension stands for any.
void FileKeys::add_files_ending_in(std::string_view stem, std::string_view extension,
                                   std::vector<uint32_t>& files) const {
  const std::string start = backwards(stem);
  for (auto at = std::ranges::lower_bound(reversed_, std::pair(start, uint32_t{0}));
       at != reversed_.end() && at->first.starts_with(start); ++at) {
    if (extension.empty() || extension_of(listing_.path(at->second)) == extension)
      files.push_back(at->second);
  }
}

void strip_dot_folders(std::string& key) {
  std::string_view rest = key;
  while (rest.starts_with("./")) rest.remove_prefix(2);
  key.erase(0, key.size() - rest.size());
}

std::vector<uint32_t> FileKeys::find(std::string key) const {
  std::ranges::replace(key, '\\', '/');
  strip_dot_folders(key);
  std::vector<uint32_t> files;
  if (key.size() > UINT16_MAX) return files;  // Not even a zip has such a path.
  if (!extension_of(key).empty())
    add_files_ending_in(without_extension(key), extension_of(key), files);
  if (files.empty()) add_files_ending_in(key, "", files);
  // A path from another machine has more folders in front.
  for (size_t slash = key.find('/'); files.empty() && slash != std::string::npos;
       slash = key.find('/', slash + 1)) {
    const auto file = listing_.find(join_path(folder_, key.substr(slash + 1)));
    if (file) return {*file};
  }

  // Test files are often numbered like the others, and must never get their labels.
  const auto is_across_splits = [&](uint32_t file) {
    const std::string_view own = split_mentioned(listing_.path(file));
    return !own.empty() && !split_.empty() &&
           is_same_split(own, "test") != is_same_split(split_, "test");
  };
  if (split_mentioned(key).empty()) std::erase_if(files, is_across_splits);
  const auto rank = [&](uint32_t file) {
    const std::string& path = listing_.path(file);
    return std::tuple(path == join_path(folder_, key),
                      !split_.empty() && is_same_split(split_mentioned(path), split_),
                      is_medium(path));
  };
  if (files.size() < 2) return files;
  const auto best = rank(*std::ranges::max_element(files, {}, rank));
  std::erase_if(files, [&](uint32_t file) { return rank(file) != best; });
  std::ranges::sort(files);
  return files;
}

std::optional<uint32_t> named_table(const Listing& listing, std::string_view path) {
  if (const auto file = listing.find(join_path(listing.top(), path))) return file;
  const auto outside = stat_path(std::string(path));
  for (std::string_view rest = path;; rest.remove_prefix(rest.find('/') + 1)) {
    const auto file = listing.find(rest);
    if (file && (rest == path ||
                 (outside && nanoseconds(outside->st_mtim) == listing.files[*file].modified)))
      return file;
    if (rest.find('/') == std::string_view::npos) return std::nullopt;
  }
}

std::vector<uint32_t> label_tables_in(const Listing& listing, FileSpan files,
                                      std::string_view folder) {
  std::vector<uint32_t> tables;
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (parent_of(path) != folder || !is_table_name(path)) continue;
    std::string stem = lower_case(without_extension(base_name(path)));
    if (stem.ends_with("labels")) stem.erase(stem.size() - std::string_view("labels").size());
    if (stem.ends_with('_') || stem.ends_with('-')) stem.pop_back();
    if (stem.empty() || is_split_name(stem)) tables.push_back(file);
  }
  std::ranges::stable_sort(tables, {}, [&](uint32_t file) {
    return !is_same_split(split_in_name(listing.path(file)), "train");
  });
  return tables;
}

}  // namespace shardfs
