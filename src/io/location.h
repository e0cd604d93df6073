#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context/context.h"

namespace shardfs {

// A location is a local path, s3://bucket/key, hf://datasets/owner/name/path, or an http(s):// URL.
// Once it is resolved it holds no secret, and join_path, parent_of, base_name and appending a
// suffix work on every kind.

// A path becomes absolute, as by absolute_path. A URL loses its password and its query, which the
// context keeps in memory: they are sent again for that location, and for its neighbours in the
// folder. Resolving twice changes nothing.
std::string resolve_location(const std::string& as_typed, Context& context);
// The same for a URL, but a path stays as it was typed: the form for messages.
std::string safe_location(const std::string& as_typed, Context& context);

// Whether the path seems to be one of our mount points, or a view in one.
bool looks_like_mount(const std::string& path);

// The rest throw an unavailable Error when they cannot tell. An object is pinned when one of them,
// or open_bytes, first sees it: after that its size and open_bytes cost no request.

struct ListedFile {
  std::string name;
  uint64_t inode = 0;  // Only a local file has one.

  bool operator==(const ListedFile&) const = default;
};

using FileList = std::vector<ListedFile>;

// The files directly in a folder whose names start with `prefix`, sorted by bytes. A folder that
// does not exist has none. No list at all where there is no asking: over HTTP, and in a bucket that
// may be read but not listed. Try names with file_size there.
std::optional<FileList> list_files(const std::string& folder, std::string_view prefix,
                                   Context& context);
// The same for all files at any depth, by their paths from the folder. On a disk it enters no
// hidden folder and no mount of ours, and follows a link only to a folder that it has not listed. A
// folder that may not be read is listed as if it were a file.
std::optional<FileList> list_files_below(const std::string& folder, Context& context);
// Empty if no file is there.
std::optional<uint64_t> file_size(const std::string& location, Context& context);
// In a bucket, whether any key is below it. Never over HTTP.
bool is_folder(const std::string& location, Context& context);

// How many threads to give parallel_for to open or probe many files of this kind.
size_t opening_threads(std::string_view location);

}  // namespace shardfs
