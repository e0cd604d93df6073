#pragma once

#include <string>
#include <vector>

#include "formats/common/format.h"
#include "formats/fork/base/base_record.h"

// How a fork finds its base, and knows it to be the same. See docs/fork.md.
namespace shardfs {

struct ForkBase {
  BaseRecord record;
  // It always has the record's columns, samples and names, whatever was committed to it since.
  DatasetPtr set;
  std::string named = {};  // What `base` said, without secrets.
};

// Opens the sets as the base of a fork that will be at `fork_path`, which is resolved.
ForkBase new_base(const std::vector<std::string>& as_typed, const std::string& fork_path,
                  const OpenOptions& options, Context& context);

// Opens the base of the fork at `fork_path`, and throws unless it is the recorded one. The record
// is not trusted. Of the user's settings only `base` counts; the result's record then names that
// place, so a commit may keep it.
ForkBase open_base(const BaseRecord& record, const std::string& fork_path,
                   const OpenOptions& options, Context& context);

// Where the record says that the base is. Nothing is read or fetched.
std::vector<std::string> base_locations(const BaseRecord& record, const std::string& fork_path);

}  // namespace shardfs
