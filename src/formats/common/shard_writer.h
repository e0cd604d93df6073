#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/value.h"

namespace shardfs {

// A new file, written from start to end. It gathers small writes, and passes large ones on.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  virtual const std::string& path() const = 0;
  virtual void write(std::string_view bytes) = 0;
};

// What all shards of a new set have in common.
struct OutputPlan {
  Schema schema;
  uint64_t samples = 0;  // In all. Only a set with none has an empty shard.
  // By column: ".jpg" where the bytes of samples spread over the set all look so, else empty.
  std::vector<std::string> extensions = {};
  // By label, if `label` and `class_name` agree one to one in all samples that have both.
  std::map<int64_t, std::string> class_names = {};
};

// A valid value for each column, or none where it is absent.
using Cells = std::span<const std::optional<ValueView>>;

// Writes one shard, on one thread, while others write theirs. It holds at most about 64 MiB besides
// a row. One that is destroyed unfinished writes nothing more.
class ShardWriter {
 public:
  virtual ~ShardWriter() = default;

  // `position` counts through the whole set. The values are gone after the call. The caller adds
  // the sample's name to a refusal.
  virtual void add(uint64_t position, Cells row) = 0;
  // Writes the file's end. Returns lines for the report, which shows equal ones once.
  virtual std::vector<std::string> finish() = 0;
};

}  // namespace shardfs
