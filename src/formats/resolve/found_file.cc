#include "formats/resolve/found_file.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/common/file_set.h"
#include "formats/common/shard_names.h"
#include "formats/registry.h"
#include "formats/resolve/file_roles.h"

namespace shardfs {
namespace {

void open_found(FoundFile& file, Context& context) {
  try {
    file.bytes = open_pooled(file.path, context);
  } catch (const Error& error) {
    const int code = error.code();
    if (error.is_unavailable() && code != ENOENT && code != ELOOP && code != EACCES) throw;
    file.obstacle = error;
  }
}

void tell_format(FoundFile& file) {
  if (!file.bytes || file.is_empty()) return;
  std::string start;
  try {
    start = file.bytes->read_up_to(0, kFormatProbe);
  } catch (const DataError& error) {
    // It may be one sample of a zip, and then the others are still to be read.
    if (!place_in_archive(file.path, file.bytes->context())) throw;
    file.obstacle = error;
    return;
  }
  file.is_lfs_pointer = start.starts_with("version https://git-lfs.github.com/spec/");
  if (file.is_lfs_pointer) {
    file.obstacle = Error(EINVAL, file.path +
                                      ": only a Git LFS pointer to the data; run `git lfs pull` "
                                      "in that repository");
    return;
  }
  for (const Format* format : formats_of(file.bytes->context())) {
    if (file.format == nullptr && format->recognises && format->recognises(start, *file.bytes))
      file.format = format;
  }
  // Such a format opens its shards late, and keeps locks and journals beside them.
  if (file.is_claimed() && place_in_archive(file.path, file.bytes->context())) {
    refuse("{}: {} is not read inside an archive; unpack that first", file.path,
           file.format->title);
  }
}

}  // namespace

void identify(ShardList& files, Context& context) {
  if (files.empty()) return;
  // Each look at a remote file costs a request, so the first of a series speaks for the rest. The
  // format names any that is not its own.
  std::vector<size_t> speakers(files.size());
  std::map<std::string, size_t> firsts;
  const size_t threads = opening_threads(files[0].path);
  parallel_for(files.size(), threads, [&](size_t i) { open_found(files[i], context); });
  for (size_t i = 0; i < files.size(); ++i) {
    const bool is_spoken_for =
        files[i].bytes && files[i].bytes->is_remote() && !files[i].is_empty();
    speakers[i] = is_spoken_for ? firsts.try_emplace(series_of(files[i].path), i).first->second : i;
  }
  parallel_for(files.size(), threads, [&](size_t i) {
    if (speakers[i] == i) tell_format(files[i]);
  });
  for (size_t i = 0; i < files.size(); ++i) files[i].format = files[speakers[i]].format;
}

const FoundFile* example_among(const ShardList& files) {
  auto found = std::ranges::find_if(files, &FoundFile::is_archive);
  if (found == files.end()) {
    found = std::ranges::find_if(
        files, [](const FoundFile& file) { return file.format != nullptr && !file.is_claimed(); });
  }
  return found != files.end() ? &*found : nullptr;
}

void require_format(const FoundFile& file, const FoundFile& example, std::string_view remedy) {
  if (file.obstacle) rethrow(*file.obstacle);
  if (file.format == example.format || file.is_empty()) return;
  if (example.is_archive() && is_text_table_name(file.path)) return;
  if (file.format == nullptr)
    refuse("{}: not a {} file, as {} is", file.path, example.format->title, example.path);
  refuse("{} is {}, but {} is {}; {}", example.path, example.format->title, file.path,
         file.format->title, remedy);
}

void require_one_format(const ShardList& files, std::string_view remedy) {
  if (const FoundFile* example = example_among(files)) {
    for (const FoundFile& file : files) require_format(file, *example, remedy);
  }
}

std::string description_at(const std::string& location, Context& context) {
  constexpr uint64_t kMostBytes = 16 << 20;
  const auto size = file_size(location, context);
  if (!size) return "";
  if (*size > kMostBytes) refuse("{}: past the limit of {}", location, size_text(kMostBytes));
  const auto file = open_bytes(location, context);
  return file->read(0, file->status().size);
}

}  // namespace shardfs
