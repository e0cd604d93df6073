#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "formats/common/shard_writer.h"
#include "formats/open_dataset.h"
#include "io/byte_source.h"

namespace shardfs {

// One file of a set. It holds a handle only through the pool, so a set may keep thousands, and its
// status stays what it was when the set was opened.
using ShardBytes = std::shared_ptr<const ByteSource>;

// How much of a file's start is read to tell its format.
constexpr size_t kFormatProbe = 4096;

struct OpenRequest {
  std::string path;                // Of the set, for Dataset::path().
  std::vector<ShardBytes> shards;  // In order, and at least one. Each gets its ShardFacts.
  IfCutShort if_cut_short = IfCutShort::kRefuse;
  Progress progress = {};
  size_t threads = 1;  // For parallel_for over the shards: the cores, or more if they are remote.
};

// What a format other than MindRecord gives the table in formats/registry.cc.
struct Format {
  std::string_view key;    // As `--to` spells it: "webdataset".
  std::string_view title;  // For messages: "WebDataset".
  // Whether a file that is not empty is of this format, even if it is cut short. `start` is its
  // first kFormatProbe bytes; its last, or more, cost another read.
  bool (*recognises)(std::string_view start, const ByteSource& file);
  // Refuses a shard that is cut short, by name, unless asked to salvage it.
  DatasetPtr (*open)(const OpenRequest& request);

  // The rest is left out for a format that is only read.
  std::string_view extension = {};  // Of new shards: ".tar".
  // Throws if the format cannot hold the plan. Both arguments outlive the writer.
  std::unique_ptr<ShardWriter> (*write)(const OutputPlan& plan, ByteSink& file) = nullptr;
};

}  // namespace shardfs
