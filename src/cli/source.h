#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "formats/common/set_name.h"
#include "formats/open_dataset.h"
#include "fuse/adapter/mount_table.h"
#include "query/select.h"

namespace shardfs {

// What a user named to read from. A mount point stands for its set, and a view's directory in a
// mount for its set and its steps.
struct NamedSource {
  DatasetPtr set;
  std::string steps;
  DatasetPtr stored;  // The set without as_bytes.
  const Format& format;
};

DatasetPtr open_with_progress(const FoundSet& found, OpenOptions options);
void log_warnings(const Dataset& set);

// These open the arguments' sets once no commit is due or running. The arguments' steps follow a
// view's own. A mount's as_bytes holds unless the arguments have one.

// Throws EBUSY for a mount that shows pending edits.
NamedSource open_to_copy(const Arguments& arguments, const OpenOptions& options);
// Logs the set's warnings. `on_found` is called before the set is opened.
NamedSource open_to_read(const Arguments& arguments,
                         const std::function<void(const FoundSet&)>& on_found = {});
// Its shards may be cut short, so that `check` can name each.
NamedSource open_to_check(const Arguments& arguments);

// What a new fork is to stand for.
struct SetsToFork {
  std::vector<std::string> sets;
  std::string steps;
  SettingTexts settings;
  std::vector<uint32_t> named_sets;  // As in OpenOptions.
};
// Throws EBUSY for a mount that shows pending edits.
SetsToFork sets_to_fork(const Arguments& arguments);

// For commands that take no view: the spellings, with patterns expanded and each mount point
// replaced by its set's files. It waits likewise.
// `options` gains the settings that a mount was opened with, and which spellings are one set.
std::vector<std::string> whole_sets(const std::vector<std::string>& as_typed,
                                    OpenOptions* options = nullptr);
// Throws, with advice, if the file or directory that is to be written is a set that is only read.
void require_writable_format(const std::string& as_typed);

// Whether the path is a mount point followed by steps.
bool names_view(const std::string& as_typed);
// The mount whose mount point, or one of whose views, the path is. Throws for another place in one.
std::optional<MountEntry> named_mount(const std::string& as_typed);
SetName set_of(const MountEntry& mount);

// Whether a command that reads these gets decrypted data: by its own key, or through a mount that
// has one. Call it once they are open, as a mount lends its key to a command that names it.
bool is_key_in_use(const std::vector<std::string>& sources);

// Throws if the path is in a mount, where a set, a log or a staging directory would be staged.
void require_outside_mounts(const std::string& as_typed);

}  // namespace shardfs
