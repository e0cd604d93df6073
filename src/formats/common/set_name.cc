#include "formats/common/set_name.h"

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"
#include "io/location.h"

namespace shardfs {

SetName SetName::from_path(const std::string& path, Context& context) {
  return split(resolve_location(path, context), context);
}

SetName SetName::split(std::string_view path, Context& context) {
  return {std::string(parent_of(path)), std::string(base_name(path)), &context};
}

std::string SetName::file(std::string_view file_name) const {
  return join_path(directory, file_name);
}

bool SetName::could_own(std::string_view file_name) const {
  return file_name == name ||
         (file_name.starts_with(name) && is_digits(file_name.substr(name.size())));
}

void SetName::require_mindspore_name() const {
  constexpr std::string_view kRefused = ":*?\"<>|`&';";
  const bool has_outer_space = name.starts_with(' ') || name.ends_with(' ');
  if (name.find_first_of(kRefused) == std::string::npos && !has_outer_space) return;
  refuse(
      "{}: MindSpore opens no file whose name has any of {} or a space at either end; choose "
      "another name",
      path(), kRefused);
}

std::string index_path(const std::string& shard) { return shard + std::string(kIndexSuffix); }

std::string_view without_number(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

bool is_companion(std::string_view file_name) {
  return file_name.ends_with(kIndexSuffix) || file_name.ends_with(kStagingSuffix) ||
         file_name.ends_with(".db-journal") || file_name.find(".shardfs-") != std::string::npos;
}

std::vector<SetName> possible_names(const std::string& as_typed) {
  if (is_url(as_typed)) return {};
  const std::string path = real_path(as_typed);
  std::vector<SetName> names = {SetName::from_path(path)};
  while (names.back().name.size() > 1 && is_digit(names.back().name.back())) {
    names.push_back(names.back());
    names.back().name.pop_back();
  }
  if (is_local_folder(path)) {
    for (const DirectoryEntry& entry : File::open_directory(path).list()) {
      if (!entry.name.ends_with(kLockSuffix) || entry.name.size() <= kLockSuffix.size()) continue;
      names.push_back({path, entry.name.substr(1, entry.name.size() - kLockSuffix.size() - 1)});
    }
  }
  return names;
}

void fail_no_such_set(const std::string& as_typed, Context& context) {
  if (is_url(as_typed)) {
    fail(ENOENT, "{}: no such file or set{}", safe_location(as_typed, context),
         !is_web_url(as_typed) ? ""
                               : "; HTTP lists no folder, so name a shard or the shards' prefix");
  }
  fail(ENOENT, "{}: {}", as_typed,
       stat_path(as_typed) ? "no MindRecord set is there" : "no such file or set");
}

}  // namespace shardfs
