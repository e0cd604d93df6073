#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dataset/dataset.h"
#include "fuse/staging/staging_directory.h"

namespace shardfs {

// The contents of a file of the tree that is open or being made: at first a cell's, then a draft's
// in the staging directory. It holds no descriptor. Not thread-safe.
class EditedBytes {
 public:
  // Empty. It keeps a reference to the directory.
  explicit EditedBytes(const StagingDirectory& staging) : staging_(staging) {}

  // The set must never change.
  void start_as(DatasetPtr set, Cell cell);

  uint64_t size() const { return size_; }
  std::string read(uint64_t offset, uint64_t length) const;

  // In the staging directory; empty while there is none.
  const std::string& draft() const { return draft_; }
  // With the first `kept` bytes of the contents. It is named after the file's path in the mount.
  void start_draft(std::string_view shown, uint64_t kept);
  void write(uint64_t offset, std::string_view bytes);
  void truncate(uint64_t size);
  void sync() const;
  void rename_draft(std::string_view shown);
  // Removes the draft. Those who have the file open go on to read `contents`.
  void end_draft(std::string contents);

 private:
  File open_draft(int flags) const;

  const StagingDirectory& staging_;
  DatasetPtr set_;
  Cell cell_;
  std::string text_;  // Without a set or a draft.
  std::string draft_;
  uint64_t size_ = 0;
};

}  // namespace shardfs
