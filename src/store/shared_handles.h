#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "base/file.h"

namespace shardfs {

// Lets all snapshots of a set use one handle for a file that they have in common.
template <typename Handle>
class SharedHandles {
 public:
  // Returns the handle in use for the same file and version, or else `opened`. A handle must keep
  // its file open, so that the inode's number cannot pass to another.
  std::shared_ptr<Handle> share(std::shared_ptr<Handle> opened, const Stat& status,
                                int64_t version = 0) {
    const std::lock_guard lock(mutex_);
    if (handles_.size() >= next_sweep_) {
      std::erase_if(handles_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * handles_.size() + 16;
    }
    std::weak_ptr<Handle>& known = handles_[{status.st_dev, status.st_ino, version}];
    if (auto in_use = known.lock()) return in_use;
    known = opened;
    return opened;
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<dev_t, ino_t, int64_t>, std::weak_ptr<Handle>> handles_;
  size_t next_sweep_ = 0;
};

}  // namespace shardfs
