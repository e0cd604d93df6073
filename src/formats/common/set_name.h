#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/context/context.h"
#include "base/files/path.h"

namespace shardfs {

constexpr std::string_view kIndexSuffix = ".db";
constexpr std::string_view kStagingSuffix = ".staging";
constexpr std::string_view kJournalSuffix = ".shardfs-journal";
constexpr std::string_view kPendingInfix = ".shardfs-new-";
constexpr std::string_view kLockSuffix = ".shardfs-lock";

// A commit's files add 39 bytes to the set's name, and a file's name has 255.
constexpr size_t kMaxWritableName = 216;

// Where a set is, however it was spelled: its real directory or its URL's folder, and a shard's
// name less its number.
struct SetName {
  std::string directory;
  std::string name;
  Context* context = &default_context();  // The set is read and written with it.

  // Takes the path's last part as the name.
  static SetName from_path(const std::string& path, Context& context = default_context());
  // The same for a path that is already resolved.
  static SetName split(std::string_view path, Context& context = default_context());

  std::string path() const { return file(name); }
  std::string file(std::string_view file_name) const;
  std::string staging() const { return path().append(kStagingSuffix); }
  // How a commit records a staging directory, and the reverse. The usual one is a dot, so that the
  // set can move together with it.
  std::string recorded_staging(const std::string& folder) const {
    return folder == staging() ? "." : folder;
  }
  std::string staging_from(const std::string& recorded) const {
    return recorded == "." ? staging() : recorded;
  }
  std::string history() const { return path().append(".history").append(kIndexSuffix); }
  std::string journal() const { return path().append(kJournalSuffix); }
  std::string lock() const { return file("." + name).append(kLockSuffix); }
  // Whether the spelling that gave this name can mean a file or a prefix, and not only a folder.
  bool may_be_file(std::string_view as_typed) const {
    return !as_typed.ends_with('/') && !name.empty() && !directory.ends_with(":/");
  }
  // Whether the file is called `name`, with or without a number.
  bool could_own(std::string_view file_name) const;

  // Throws if MindSpore's Python would not open a new set of this name.
  void require_mindspore_name() const;
  bool operator==(const SetName&) const = default;
};

std::string index_path(const std::string& shard);
std::string_view without_number(std::string_view name);
// Whether this is one of the files that lie beside shards, which a shell pattern picks up too.
bool is_companion(std::string_view file_name);
// The local sets that a user's SET may mean, without reading a header: the set may not exist yet.
std::vector<SetName> possible_names(const std::string& as_typed);
// Throws ENOENT for a SET that names nothing.
[[noreturn]] void fail_no_such_set(const std::string& as_typed, Context& context);

}  // namespace shardfs
