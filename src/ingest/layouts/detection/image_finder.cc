#include "ingest/layouts/detection/image_finder.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/files/path.h"
#include "base/text.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/path_rules.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

std::vector<std::string> key_parts(std::string_view path, bool is_stem = false) {
  std::vector<std::string> parts;
  const std::string_view name = base_name(path);
  parts.push_back(nfc(!is_stem && is_image_name(name) ? without_extension(name) : name));
  const std::vector<std::string_view> folders = split(parent_of(path), '/');
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    if (!is_one_of(*folder, {"", ".", "..", "images", "image", "imgs", "img", "jpegimages", "data",
                             "labels", "label", "annotations", "annotation", "xmls", "xml"})) {
      parts.push_back(nfc(*folder));
    }
  }
  return parts;
}

std::string key_of(std::span<const std::string> parts) {
  std::string key;
  for (const std::string& part : parts) key.append(part).push_back('/');
  return key;
}

}  // namespace

bool is_image_name(std::string_view path) {
  return is_one_of(extension_of(path),
                   {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff", ".jfif",
                    ".mpo", ".ppm", ".pgm", ".jp2", ".avif", ".heic", ".dng"});
}

bool is_among_masks(std::string_view path) {
  return std::ranges::any_of(split(parent_of(path), '/'), [](std::string_view folder) {
    return is_one_of(folder, {"annotations", "labels", "masks"}) ||
           folder.starts_with("SegmentationClass") || folder.starts_with("SegmentationObject") ||
           folder.starts_with("panoptic_") || folder.starts_with("stuff_");
  });
}

size_t shared_folders(std::string_view a, std::string_view b) {
  return std::count(a.begin(), std::ranges::mismatch(a, b).in1, '/');
}

ImageFinder::ImageFinder(const std::vector<LayoutFile>& files) : files_(files) {
  for (size_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files[file].path;
    if (!is_image_name(path)) continue;
    const std::vector<std::string> parts = key_parts(path);
    entries_.push_back({key_of(parts), file});
    if (folders_.contains(parent_of(path)) || is_among_masks(path)) continue;
    folder_names_.insert(parts.begin() + 1, parts.end());
    for (std::string_view folder = parent_of(path); folders_.insert(folder).second;)
      folder = parent_of(folder);
    const std::string_view subset = split_of_folders(path);
    if (std::ranges::count(splits_, subset) == 0) splits_.push_back(subset);
  }
  std::ranges::sort(entries_, {}, &KeyedImage::key);
}

bool ImageFinder::correspond(std::string_view a, std::string_view b) {
  return key_parts(a) == key_parts(b);
}

// An annotation whose image is missing must not land on a namesake.
bool ImageFinder::may_mean(std::string_view path, const std::string& named,
                           const NamingFile& origin, size_t matched) const {
  if (is_among_masks(path) && parent_of(path) != parent_of(origin.path)) return false;
  const std::string_view subset = split_of_folders(path);
  const std::string_view named_subset = split_of_folders(named);
  if (!subset.empty() && !named_subset.empty() && !is_same_split(subset, named_subset))
    return false;
  if (matched > 1) return true;

  std::string_view scope = parent_of(origin.path);
  while (!scope.empty() && !folders_.contains(scope)) scope = parent_of(scope);
  if (!scope.empty() && !(path.starts_with(scope) && path[scope.size()] == '/')) return false;
  const std::string_view own = origin.split;
  const auto is_own = [&](std::string_view other) { return is_same_split(own, other); };
  return subset.empty() || own.empty() || is_own(subset) || std::ranges::none_of(splits_, is_own);
}

std::vector<size_t> ImageFinder::find(std::string_view named, const NamingFile& origin,
                                      bool is_stem) const {
  std::string path(named);
  std::ranges::replace(path, '\\', '/');
  const std::vector<std::string> parts = key_parts(path, is_stem);
  std::span<const KeyedImage> found = entries_;
  size_t matched = 0;
  for (; matched < parts.size(); ++matched) {
    const std::string key = key_of(std::span(parts).first(matched + 1));
    const auto start = [&](const KeyedImage& entry) {
      return std::string_view(entry.key).substr(0, key.size());
    };
    const auto first = std::ranges::lower_bound(found, std::string_view(key), {}, start);
    const auto end = std::ranges::upper_bound(found, std::string_view(key), {}, start);
    if (first == end) break;
    found = {first, end};
  }
  if (matched == 0 || (matched < parts.size() && folder_names_.contains(parts[matched]))) return {};

  const auto rank = [&](const KeyedImage& entry) {
    const LayoutFile& file = files_[entry.file];
    return std::tuple(is_same_split(split_of_folders(file.path), origin.split),
                      shared_folders(file.path, origin.path), !file.is_stored,
                      file.path.ends_with(path), entry.key == key_of(parts),
                      extension_of(file.path) == extension_of(path));
  };
  std::vector<size_t> best;
  const KeyedImage* leader = nullptr;
  for (const KeyedImage& entry : found) {
    if (!may_mean(files_[entry.file].path, path, origin, matched)) continue;
    if (leader != nullptr && rank(entry) < rank(*leader)) continue;
    if (leader != nullptr && rank(entry) > rank(*leader)) best.clear();
    leader = &entry;
    best.push_back(entry.file);
  }
  std::ranges::sort(best);
  return best;
}

}  // namespace shardfs
