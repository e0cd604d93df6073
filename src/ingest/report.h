#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardfs {

struct LeftOut {
  std::string file;
  std::string reason;
};

// What a commit, a pack or a copy did, or would do.
struct Report {
  std::string set;
  bool is_dry_run = false;
  uint64_t added = 0;            // Samples.
  uint64_t bytes = 0;            // That those take.
  uint64_t already_present = 0;  // Files that the set had, with the same values.
  uint64_t samples = 0;          // In the set afterwards.
  uint64_t shards = 0;
  std::vector<LeftOut> rejected;
  std::vector<std::string> ignored;
  std::vector<std::string> notes;

  bool is_idle() const { return added == 0 && already_present == 0 && rejected.empty(); }
};

}  // namespace shardfs
