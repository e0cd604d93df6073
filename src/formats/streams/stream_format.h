#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/dataset.h"
#include "formats/common/format.h"
#include "formats/streams/shard_scan.h"

namespace shardfs {

// A value that is present, as the scan left it.
struct StoredValue {
  const ShardStream& stream;
  StreamRange sample;
  const SampleEntry& entry;
  size_t column;
};

// A format's part of a Cursor, with the same promises. Damage is reported without a place.
class ValueReader {
 public:
  virtual ~ValueReader() = default;

  // A view may be of `scratch`, which lasts for as long as the view must.
  virtual ValueView scalar(const StoredValue& stored, std::string& scratch) = 0;
  // No less than any value's size, found without reading it.
  virtual uint64_t size_bound(const StoredValue& stored) = 0;
  virtual uint64_t blob_size(const StoredValue& stored) = 0;
  // `part` lies within the value, and is not empty.
  virtual std::string_view blob(const StoredValue& stored, StreamRange part) = 0;
  // The same for a value's start, which need not be checked.
  virtual std::string_view peek(const StoredValue& stored, uint64_t length) {
    return blob(stored, {0, length});
  }
  virtual void verify(const ShardStream& /*stream*/, StreamRange /*sample*/) {}
};

// What the scans of a set's shards found, taken together.
struct SetSummary {
  std::optional<Schema> recorded;
  std::vector<StreamField> fields;  // In the order in which they were first seen.
  std::set<std::string, std::less<>> classes;
};

struct StreamColumns {
  Schema schema;
  std::vector<std::string> fields;   // The one that each column is made from.
  std::vector<uint8_t> absent_tags;  // If there are any: a further tag for which each has no value.
  std::vector<std::string> warnings;
  SourceFeatures features;
  bool has_folders_beside_labels = false;
  // For a set with this schema, which outlives the reader.
  std::function<std::unique_ptr<ValueReader>(const Schema&)> make_reader;
};

// A format whose shards are a row of samples with no index, and may be compressed as a whole.
struct StreamFormat {
  std::string_view title;
  // Whether these first kStreamProbe bytes are of a shard that is not compressed.
  bool (*starts_shard)(std::string_view start);
  void (*scan)(ShardScan& scan);
  StreamColumns (*columns)(const SetSummary& summary);
  bool reads_whole_samples;
};

bool recognises_stream(const StreamFormat& format, std::string_view start, const ByteSource& file);
// The format must outlive the set.
DatasetPtr open_streams(const StreamFormat& format, const OpenRequest& request);

}  // namespace shardfs
