#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "fuse/prefetch/introducer.h"
#include "fuse/prefetch/pushers.h"
#include "fuse/prefetch/read_pattern.h"
#include "tree/core/namespace.h"

namespace shardfs {

// Half of the memory that is available, within the cgroup's limit.
uint64_t default_prefetch_budget();

// Pushes files into the kernel's cache before they are read, so that reading them takes no
// request. Request threads tell it what they see.
class Prefetcher {
 public:
  struct ListedFile {
    CellName cell;
    uint64_t size;
  };

  // `device` is the mount's, as the mount table spells it.
  Prefetcher(Namespace& tree, uint64_t budget, std::string device, const Push& push);

  // Needs requests to be served until it returns, and waits for one file at most.
  void stop();

  void note_listed(std::span<const ListedFile> files);
  // The start of a generated file is being read.
  void note_read(Inode inode);
  // The start of a column file is being read. Gives all its bytes if they were on their way.
  std::optional<std::string> note_miss(Cursor& cursor, Cell cell);

  const Introducer& introducer() const { return introducer_; }

 private:
  bool is_known_to_kernel(std::span<const CellName> cells) const;
  void introduce(const Dataset& set, std::vector<CellName> cells);

  Namespace& tree_;
  const Push push_;
  std::mutex mutex_;
  ReadPattern pattern_;
  Introducer introducer_;
  Pushers pushers_;
};

}  // namespace shardfs
