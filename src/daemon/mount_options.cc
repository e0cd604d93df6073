#include "daemon/mount_options.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/fail.h"
#include "base/text.h"
#include "io/location.h"
#include "store/folder/folder_store.h"

namespace shardfs {
namespace {

// An fstab line has these for mount(8) and systemd, which hand them on.
constexpr auto kFstabOptions =
    std::to_array<std::string_view>({"defaults", "auto", "noauto", "user", "users", "nouser",
                                     "owner", "group", "nofail", "_netdev", "comment"});
// No access time is kept and no link exists, so these change nothing. Which of them libfuse knows
// depends on its version.
constexpr auto kIdleOptions = std::to_array<std::string_view>(
    {"relatime", "norelatime", "strictatime", "nostrictatime", "diratime", "nodiratime", "lazytime",
     "nolazytime", "symfollow", "nosymfollow"});

bool is_in_quoted_context(std::string_view option) {
  const size_t quote = option.find("context=\"");
  return quote != std::string_view::npos && option.find('=') > quote &&
         std::ranges::count(option, '"') == 1;
}

std::vector<std::string> split_options(std::string_view list) {
  std::vector<std::string> options(1);
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',' && !is_in_quoted_context(options.back())) {
      options.emplace_back();
    } else {
      options.back() += list[at] == '\\' && at + 1 < list.size() ? list[++at] : list[at];
    }
  }
  return options;
}

void apply(MountOptions& options, const std::string& option, Context& context) {
  const size_t equals = std::min(option.find('='), option.size());
  const std::string key = option.substr(0, equals);
  const std::string value = option.substr(std::min(equals + 1, option.size()));
  if (const Setting* setting = find_setting(key, kForMount)) {
    if (setting->is_for<MountSettings>() && setting->about.argument.empty() != value.empty())
      refuse("-o {} takes {}", key, value.empty() ? "a value" : "no value");
    if (!setting->apply<MountSettings>(options, value))
      take_setting(*setting, value, context, options.settings);
  } else if (key == "rw") {
    options.is_read_only = false;
  } else if (key == "fsname" && value.starts_with('/')) {
    refuse("-o fsname must not start with /, as commands would take it for the set's path");
  } else if (key == "max_read") {
    options.max_read = std::min<uint64_t>(size_setting(key, value), INT_MAX);
    options.for_libfuse.push_back(fmt::format("max_read={}", options.max_read));
  } else if (!key.empty() && !key.starts_with("x-") && !key.starts_with("X-") &&
             std::ranges::count(kFstabOptions, key) == 0 &&
             std::ranges::count(kIdleOptions, key) == 0) {
    options.for_libfuse.push_back(option);
  }
}

}  // namespace

std::vector<std::string> mount_option_names() {
  std::vector<std::string> names = {"allow_other",         "allow_root", "auto_unmount",
                                    "default_permissions", "fsname",     "max_read"};
  for (const Setting& setting : settings_of(kForMount)) names.emplace_back(setting.about.key);
  return names;
}

MountOptions parse_mount_options(const std::vector<std::string>& lists, Context& context) {
  MountOptions options;
  for (const std::string& list : lists) {
    for (const std::string& option : split_options(list)) apply(options, option, context);
  }
  options.bins_from = safe_location(options.bins_from, context);
  options.is_read_only |= options.salvages || !options.as_bytes.empty();
  if (options.settings.contains("to")) {
    if (options.is_read_only) refuse("-o to adds to a set, so the mount cannot be read-only");
    if (options.edits && folder_format_in(options.settings) != nullptr) {
      refuse(
          "-o edit cannot change a folder of shards; `shardfs fork` makes a set of it that it can");
    }
    options.creates = true;
  }
  if (options.is_read_only && (options.creates || options.edits)) {
    const char* other = options.as_bytes.empty() ? "ro" : "as_bytes";
    refuse("-o {} and -o {} exclude each other", options.salvages ? "salvage" : other,
           options.creates ? "create" : "edit");
  }
  parse_settings(options.settings);
  return options;
}

}  // namespace shardfs
