#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "tree/layouts/tool_layout.h"

namespace shardfs {

struct SplitPattern {
  std::string split;
  std::string pattern;
};

// Adds the README.md by which Hugging Face's `datasets` finds just these files for each split. Left
// to guess, it drops a split with an unusual name, and takes a class called `train` for the split.
// `config` has further settings of its loader.
void add_dataset_card(const Scope& scope, const std::string& place,
                      const std::vector<SplitPattern>& splits, Json config, ToolFolder& top);

}  // namespace shardfs
