#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ingest/classes/class_census.h"
#include "store/store.h"

#include <nlohmann/json_fwd.hpp>

namespace shardfs {

struct LeftOut {
  std::string file;
  std::string reason;
};

// What a commit, a pack or a copy did, or would do.
struct Report : CommitCounts {
  std::string set;
  bool is_dry_run = false;
  bool is_fork = false;             // Its shards are then those of its base, and its own file.
  uint64_t already_present = 0;     // Files that the set had, with the same values.
  std::optional<uint64_t> skipped;  // Rows of lists and tables that matched no sample.
  ClassCensus classes;              // Of the added samples.
  std::set<std::string> new_classes;
  std::map<std::pair<int64_t, std::string>, uint64_t> boxes;  // Added, by label and class.
  std::string class_source;  // Which folder was taken for the class, in words.
  std::vector<LeftOut> odd;  // Files that went in, though they look wrong.
  std::vector<LeftOut> rejected;
  std::vector<std::string> ignored;
  std::vector<std::string> passed_over;
  std::vector<std::string> notes;

  bool is_idle() const { return added == 0 && !commit && already_present == 0 && rejected.empty(); }
};

// A report of the set as it is, with nothing added.
Report blank_report(const StoredSet& set, bool is_dry_run);
// The form that --json prints, that the daemon sends, and that `status` keeps.
nlohmann::ordered_json report_json(const Report& report);

}  // namespace shardfs
