#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "dataset/dataset.h"
#include "dataset/typed/column_source.h"

namespace shardfs {

// A new file, written from start to end. It gathers small writes, and passes large ones on.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  virtual const std::string& path() const = 0;
  virtual void write(std::string_view bytes) = 0;
};

// The keys of a set's samples, for a format that has keys. The writers of a commit share it.
struct TakenKeys {
  // The samples that are there, until their keys are among these.
  const Dataset* earlier = nullptr;
  std::mutex mutex = {};
  std::unordered_set<size_t> hashes = {};
};

// What all shards of one commit have in common.
struct OutputPlan {
  // Null unless the column is to be a ClassLabel.
  const ClassFeature* classes_of(std::string_view label_column) const;
  // Empty unless the column is to be an Image or the like.
  std::string_view file_feature(size_t column) const;
  // The columns of class names that a reader finds in the features, and so needs no field for.
  std::vector<size_t> implied_names() const;

  Schema schema;
  uint64_t samples = 0;         // In all. Only a set with none has an empty shard.
  uint64_t first_position = 0;  // Of the first of them in the set.
  // By column: ".jpg" where the bytes of samples spread over the set all look so, or are all
  // pictures and mostly look so. Otherwise it is empty.
  std::vector<std::string> extensions = {};
  // They suit the schema and all the rows.
  SourceFeatures features = {};
  // Null where a key may be in several shards, as it may be in those that are copied.
  std::shared_ptr<TakenKeys> keys = {};
  // By column. For Parquet they have been through settle_types().
  std::vector<ColumnSource> sources = sources_of(schema, features);
  std::string compression = {};  // As the setting names it, or empty.
  size_t helper_threads = 0;     // What each writer may start.
};

// Writes one shard, on one thread, while others write theirs. It holds at most about 32 MiB for
// each thread, besides a row. One that is destroyed unfinished writes nothing more.
class ShardWriter {
 public:
  virtual ~ShardWriter() = default;

  // `position` counts through the whole set. The row may end with a cell of spellings. The values
  // are gone after the call. The caller adds the sample's name to a refusal.
  virtual void add(uint64_t position, Cells row) = 0;
  // Writes the file's end. Returns lines for the report, which shows equal ones once.
  virtual std::vector<std::string> finish() = 0;
  // What `datasets` finds in the finished shard, as a dataset card lists it. Null if that cannot be
  // told.
  virtual nlohmann::ordered_json features() const;
};

}  // namespace shardfs
