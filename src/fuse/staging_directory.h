#pragma once

#include <mutex>
#include <string>

#include "ingest/settings.h"

namespace shardfs {

// A staging directory on disk, with what shardfs remembers in it between processes.
class StagingDirectory {
 public:
  // `path` is absolute. The set's default directory exists only while it holds something.
  StagingDirectory(const SetName& set, std::string path);

  const std::string& path() const { return path_; }
  bool is_empty() const;
  // Keeps the writers of other sets out, for as long as this object lives. Throws EBUSY if one is
  // there already. It does nothing while the directory does not exist. Thread-safe.
  void claim() const;

  // The settings of the mount that staged the files, overridden by `given`.
  SettingTexts settings(const SettingTexts& given) const;

  // Whether a mount has written here and not ended properly. If no writer holds the set, its
  // daemon died, and a copy may have stopped half way.
  bool is_marked_in_use() const;
  std::string interruption_notice(const SetName& set) const;
  // Creates the directory and the mark, durably.
  void mark_in_use(const SettingTexts& settings) const;
  // Syncs what is still staged, and removes the mark.
  void release() const;

 private:
  std::string state_file(std::string_view name) const;

  std::string path_;
  bool is_default_;
  mutable std::mutex claim_mutex_;
  mutable File claimed_;
};

}  // namespace shardfs
