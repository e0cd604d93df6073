#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/progress.h"
#include "ingest/folders/file_source.h"

namespace shardfs {

struct SetName;

// Why files stay out of the set, by path. With emplace(), the first reason given stands.
using Reasons = std::map<std::string, std::string, std::less<>>;

// Runs the step, and returns why it refused its input, if it did. What is only unavailable now says
// nothing about the input, and is thrown on.
template <typename Step>
std::optional<std::string> refusal_of(const Step& step) {
  try {
    step();
    return std::nullopt;
  } catch (const DataError& error) {
    return error.what();
  }
}

// Whether the machine failed and not a file, which then must not be left out for it.
inline bool is_shortage(const Error& error) {
  constexpr std::array kShortages = {EMFILE, ENFILE, ENOMEM, ENOBUFS, ENOSYS, ENOTCONN, EINTR};
  return std::ranges::count(kShortages, error.code()) > 0;
}

// Runs the step, and returns what is wrong with the file that it reads, if anything is.
template <typename Step>
std::optional<std::string> fault_of(const Step& step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    if (is_shortage(error)) throw;
    return error.what();
  }
}

enum class ListingKind : uint8_t { kStaging, kDirectory, kTable };

// What a scan found in a staging directory, or in a source to pack.
struct Listing {
  bool is_staging() const { return kind == ListingKind::kStaging; }
  // A file is known by its position in `files`.
  const std::string& path(uint32_t file) const { return files[file].path; }
  std::optional<uint32_t> find(std::string_view wanted) const;
  // The files whose paths start with the prefix.
  std::span<const StagedFile> under(std::string_view prefix) const;
  // The deepest folder that holds all the files.
  std::string_view top() const;
  // These refuse a file that is unreadable, or no longer the one that was found. They throw an
  // unavailable error only where the fault is not the file's, such as a lack of descriptors.
  std::shared_ptr<const ByteSource> open(uint32_t file) const;
  std::string read(uint32_t file) const;
  std::string read_start(uint32_t file, uint64_t most) const;
  // A hint that these files will be read. Call the result once they have been.
  std::function<void()> will_read(std::span<const uint32_t> wanted) const;

  ListingKind kind = ListingKind::kDirectory;
  std::shared_ptr<const FileSource> source = {};
  std::vector<StagedFile> files = {};     // In path order.
  std::vector<std::string> folders = {};  // Of a local directory. Each comes after its parent.
  std::vector<std::string> ignored = {};
  Reasons obstacles = {};                 // For those of `files` that cannot be taken as they are.
  std::set<std::string> unfinished = {};  // Those with an obstacle that were never closed.
};

// Follows no link. The directory need not exist.
Listing scan_staging(const std::string& directory);
// A directory, or a folder on a server. It follows links, and leaves out the files of `set`.
Listing scan_folder(const std::string& location, Context& context, const Progress& progress,
                    const SetName* set = nullptr);
// The same, or else a zip, or a table with its side files.
Listing scan_source(const std::string& location, const SetName& set, Context& context,
                    const Progress& progress);

// The start of the path, up to its first hidden or temporary name. Empty if it has none.
std::string_view ignored_part(std::string_view path);
// For files that were not found by a walk. They need not be in order.
Listing listing_of(std::shared_ptr<const FileSource> source, std::vector<StagedFile> files,
                   Reasons obstacles = {});

}  // namespace shardfs
