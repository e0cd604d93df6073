#include "io/location.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/archive_folder.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub.h"
#include "io/remote/remote_object.h"
#include "io/remote/s3/s3_client.h"

namespace shardfs {
namespace {

// What cannot be looked at may be a shard, and then opening it says what is wrong.
bool may_be_file(const std::string& folder, const DirectoryEntry& entry) {
  if (entry.type == S_IFREG || entry.type == S_IFDIR) return entry.type == S_IFREG;
  Stat status{};
  return ::stat(join_path(folder, entry.name).c_str(), &status) != 0 || !S_ISDIR(status.st_mode);
}

FileList list_local_files(const std::string& folder, std::string_view prefix) {
  FileList files;
  if (!is_local_folder(folder)) return files;
  for (DirectoryEntry& entry : File::open_directory(folder).list()) {
    if (entry.name.starts_with(prefix) && may_be_file(folder, entry))
      files.push_back({std::move(entry.name), entry.inode});
  }
  std::ranges::sort(files, {}, &ListedFile::name);
  return files;
}

FileList list_local_tree(const std::string& top) {
  FileList files;
  const auto top_status = stat_path(top);
  if (!top_status || !S_ISDIR(top_status->st_mode)) return files;
  std::set<std::pair<dev_t, ino_t>> seen;
  // Links wait at the back, so that a folder is listed under its own name.
  for (std::deque<std::string> waiting = {""}; !waiting.empty();) {
    check_interrupt();
    const std::string inner = std::move(waiting.front());
    waiting.pop_front();
    const std::string folder = inner.empty() ? top : join_path(top, inner);
    if (!inner.empty() && ::access(folder.c_str(), R_OK | X_OK) != 0) {
      files.push_back({inner});
      continue;
    }
    const File directory = File::open_directory(folder);
    const Stat status = directory.stat();
    if (!seen.emplace(status.st_dev, status.st_ino).second) continue;
    // A mount shows each sample in many places, and is often made inside the folder of its shards.
    if (status.st_dev != top_status->st_dev && looks_like_mount(folder)) continue;
    for (const DirectoryEntry& entry : directory.list()) {
      if (may_be_file(folder, entry)) {
        files.push_back({join_path(inner, entry.name), entry.inode});
      } else if (entry.name.starts_with('.')) {
        continue;
      } else if (entry.type == S_IFDIR) {
        waiting.push_front(join_path(inner, entry.name));
      } else if (!is_within(top, real_path(join_path(folder, entry.name)))) {
        waiting.push_back(join_path(inner, entry.name));
      }
    }
  }
  std::ranges::sort(files, {}, &ListedFile::name);
  return files;
}

FileList list_in_archive(const PlaceInArchive& folder, std::string_view prefix, bool is_deep) {
  FileList files = folder.archive->list(folder.path + std::string(prefix));
  for (ListedFile& file : files) file.name.erase(0, folder.path.size());
  std::erase_if(files, [&](const ListedFile& file) {
    return !is_deep && file.name.find('/') != std::string::npos;
  });
  return files;
}

}  // namespace

bool looks_like_mount(const std::string& path) {
  return stat_path(join_path(path, "schema.json")) && stat_path(join_path(path, "info.json"));
}

std::string resolve_location(const std::string& as_typed, Context& context) {
  if (!is_url(as_typed)) return absolute_path(as_typed);
  std::string location = safe_location(as_typed, context);
  while (location.ends_with('/') && !location.ends_with("://")) location.pop_back();
  return location;
}

std::string safe_location(const std::string& as_typed, Context& context) {
  if (is_hub_owner(as_typed)) return as_typed;
  if (is_hub_url(as_typed)) {
    const HubName name(as_typed);
    return join_path(name.root(), name.path);
  }
  if (!is_s3_url(as_typed)) return is_url(as_typed) ? web_location(as_typed, context) : as_typed;
  const S3Name name(as_typed);
  return fmt::format("s3://{}{}{}", name.bucket, name.key.empty() ? "" : "/", name.key);
}

std::optional<FileList> list_files(const std::string& folder, std::string_view prefix,
                                   Context& context) {
  if (const auto inside = folder_in_archive(folder, context))
    return list_in_archive(*inside, prefix, false);
  if (is_s3_url(folder)) return list_objects(resolve_location(folder, context), prefix, context);
  if (is_hub_url(folder)) return list_hub_files(folder, prefix, context);
  if (is_url(folder)) return std::nullopt;
  return list_local_files(folder, prefix);
}

std::optional<FileList> list_files_below(const std::string& folder, Context& context) {
  if (const auto inside = folder_in_archive(folder, context))
    return list_in_archive(*inside, "", true);
  if (is_s3_url(folder)) return list_objects(resolve_location(folder, context), "", context, true);
  if (is_hub_url(folder))
    return list_hub_files(resolve_location(folder, context), "", context, true);
  if (is_url(folder)) return std::nullopt;
  return list_local_tree(folder);
}

std::optional<uint64_t> file_size(const std::string& location, Context& context) {
  if (const auto place = place_in_archive(location, context))
    return place->archive->size_of(place->path);
  if (is_url(location)) {
    const ObjectPtr object = find_object(resolve_location(location, context), context, true);
    return object ? std::optional(object->version().size) : std::nullopt;
  }
  const auto status = stat_path(location);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  return status->st_size;
}

bool is_folder(const std::string& location, Context& context) {
  if (const auto place = place_in_archive(location, context))
    return !place->archive->list(place->path + '/').empty();
  if (is_hub_url(location)) return is_hub_folder(location, context);
  if (is_url(location))
    return is_s3_url(location) && has_objects_below(resolve_location(location, context), context);
  return is_local_folder(location);
}

size_t opening_threads(std::string_view location) { return is_url(location) ? 64 : core_count(); }

}  // namespace shardfs
