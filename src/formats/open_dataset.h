#pragma once

#include <string>
#include <vector>

#include "formats/resolve/folder_shards.h"

namespace shardfs {

// What a user's SET... leads to, before any sample is read. Each is a file, a prefix, a directory
// or a pattern, on a disk or on a server.
class FoundSet {
 public:
  // Throws if a folder's formats are mixed or a shard is missing, but not if there is no set at
  // all. Some settings choose among the files, so give open() the same ones.
  explicit FoundSet(const std::vector<std::string>& as_typed, const SettingTexts& settings = {},
                    Context& context = default_context());

  bool exists() const { return format_ != nullptr; }
  // Whether it is a union of sets that are opened apart, since their formats differ.
  bool is_mixed() const { return !parts_.empty(); }
  // The rest throw, with the reason, if the set does not exist.
  const Format& format() const;
  DatasetPtr open(const OpenOptions& options = {}) const;
  // Throws EROFS, with advice, if it is a set of a format that is only read.
  void require_changeable() const;

  // The shards that open() would take, in order. Empty for a folder of loose files, and if the
  // format finds its shards by itself.
  std::vector<std::string> listed_shards() const;
  // Makes open() take only these of them, in this order.
  void keep_shards(const std::vector<size_t>& positions);

 private:
  bool split_by_format(const std::vector<const Format*>& formats, const SettingTexts& settings);
  std::string path() const;
  DatasetPtr open_parts(const OpenOptions& options) const;
  DatasetPtr open_claimed(OpenRequest request) const;
  DatasetPtr open_listed(OpenRequest request) const;

  Context& context_;
  std::vector<ArchivePtr> archives_;  // Their files have locations for as long as these live.
  std::vector<uint32_t> typed_at_;    // For each spelling, the name that it comes from.
  std::vector<std::string> spellings_;
  FolderChoice choice_;
  const Format* format_ = nullptr;
  std::vector<FoundSet> parts_;
};

// The one way to open a set, in whichever format it is.
inline DatasetPtr open_dataset(const std::vector<std::string>& as_typed,
                               const OpenOptions& options = {},
                               Context& context = default_context()) {
  return FoundSet(as_typed, options.settings, context).open(options);
}

}  // namespace shardfs
