#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "base/context/disk_cache.h"
#include "base/files/file_seal.h"

namespace shardfs {

// A file in the disk cache that has no name, so that it goes with this object or the process. Every
// method throws if the disk fails. Thread-safe.
class ScratchFile {
 public:
  ScratchFile(DiskCache& disk, bool encrypts);

  // Returns their offset.
  uint64_t add(std::string_view bytes);
  void read(uint64_t offset, std::span<char> buffer) const;

 private:
  FileSeal seal_;
  DiskCache::NewFile file_;
  std::atomic<uint64_t> end_ = 0;
};

}  // namespace shardfs
