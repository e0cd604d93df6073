#include "io/location.h"

#include <algorithm>

#include "base/fail.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/text.h"

namespace shardfs {
namespace {

bool has_scheme(std::string_view location, std::string_view scheme) {
  return equal_ignoring_case(location.substr(0, scheme.size()), scheme);
}

std::vector<ListedFile> list_local_files(const std::string& folder, std::string_view prefix) {
  std::vector<ListedFile> files;
  if (!is_folder(folder)) return files;
  for (DirectoryEntry& entry : File::open_directory(folder).list()) {
    if (!entry.name.starts_with(prefix)) continue;
    if (const auto size = file_size(join_path(folder, entry.name)))
      files.push_back({std::move(entry.name), *size});
  }
  std::ranges::sort(files, {}, &ListedFile::name);
  return files;
}

}  // namespace

bool is_s3_url(std::string_view location) { return has_scheme(location, "s3://"); }

bool is_url(std::string_view location) {
  return is_s3_url(location) || has_scheme(location, "http://") || has_scheme(location, "https://");
}

std::string resolve_location(const std::string& as_typed) {
  return is_url(as_typed) ? safe_location(as_typed) : absolute_path(as_typed);
}

std::string safe_location(const std::string& as_typed) {
  return is_url(as_typed) ? as_typed.substr(0, as_typed.find('?')) : as_typed;
}

std::optional<std::vector<ListedFile>> list_files(const std::string& folder,
                                                  std::string_view prefix) {
  if (is_url(folder)) return std::nullopt;
  return list_local_files(folder, prefix);
}

std::optional<uint64_t> file_size(const std::string& location) {
  const auto status = stat_path(location);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  return status->st_size;
}

bool is_folder(const std::string& location) {
  const auto status = stat_path(location);
  return status && S_ISDIR(status->st_mode);
}

size_t opening_threads(std::string_view location) { return is_url(location) ? 32 : core_count(); }

}  // namespace shardfs
