#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "fuse/prefetch/file_lister.h"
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
  struct SizedCell {
    CellName cell;
    uint64_t size;
  };

  // `device` is the mount's, as the mount table spells it.
  Prefetcher(Namespace& tree, uint64_t budget, std::string device, const FileCache& cache);

  // Needs requests to be served until it returns, and waits for one file at most.
  void stop();

  void note_listed(std::span<const SizedCell> files);
  // The start of a generated file is being read.
  void note_read(Inode inode);
  // The start of a column file is being read. Gives all its bytes if they were on their way.
  std::optional<std::string> note_miss(Cursor& cursor, Cell cell);

  const FileLister& file_lister() const { return file_lister_; }

 private:
  struct Pushed {
    std::vector<CellName> cells;
    uint64_t bytes;
  };

  Delivery take_delivery();
  std::vector<CellName> take_spent(const Delivery& coming);
  void send(const Dataset& set, Delivery delivery, bool is_urgent);
  bool is_known_to_kernel(std::span<const CellName> cells) const;
  void list(const Dataset& set, const Delivery& delivery);
  void list_column(const std::string& column, std::span<const CellName> cells);

  Namespace& tree_;
  const FileCache cache_;
  std::mutex mutex_;
  ReadPattern pattern_;
  std::deque<Pushed> pushed_;  // Of files that do not all fit in memory, oldest first.
  uint64_t pushed_bytes_ = 0;
  FileLister file_lister_;
  Pushers pushers_;
};

}  // namespace shardfs
