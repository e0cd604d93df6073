#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset.h"
#include "media/image_header.h"
#include "query/fields/json_path.h"
#include "query/fields/sample_fields.h"

namespace shardfs {

// What can be worked out about a value, or from `kName` on, about a sample.
enum class Measure : uint8_t {
  kSize,
  kHash,
  kType,
  kWidth,
  kHeight,
  kSeconds,
  kDhash,
  kText,
  kJsonScalar,
  kName,
  kSet,
  kShard,
};

// How much of each value that takes.
enum class Reach : uint8_t { kNothing, kHeader, kAllBytes, kAllPixels };
Reach reach_of(Measure measure);

// A field such as data.width, meta.lang or sample.set. Its position lies past the schema, and but
// for a path into JSON it follows from the schema alone.
struct ComputedField {
  size_t source = 0;  // Unless it is about the sample.
  Measure measure = Measure::kSize;
  JsonPath path = {};
  // That of a path's scalars. Without one, each is of its own kind, which only a filter can take.
  std::optional<Type> json_type = {};
  // Gives the runs of sample.set or sample.shard, which it works out at the first call.
  std::function<const std::vector<OriginRun>&()> origins = {};

  // All but the paths into JSON. The set must outlive them.
  static std::vector<ComputedField> all_of(const Dataset& set);
  // The first position that is left for paths.
  static size_t end_position(const Schema& schema);

  size_t position(const Schema& schema) const;
  Column column(const Schema& schema) const;
  // Those that one pass gives together, this one included.
  std::vector<ComputedField> siblings() const;
  bool is_of_sample() const { return measure >= Measure::kName; }
  // Whether it tells of a file. Such a field is small, and may cost much to work out.
  bool measures_file(const Schema& schema) const {
    return measure < Measure::kText && schema.columns[source].type == Type::kBytes;
  }

  // These three are empty where the field does not apply. The first throws as the cursor does.
  std::optional<Value> value(Cursor& cursor, uint32_t sample) const;
  // Only if is_of_sample().
  Value of_sample(const Dataset& set, uint32_t sample) const;
  // For the rest, unless measures_file(): from the source's whole value.
  std::optional<Value> of_value(const Schema& schema, std::string_view whole) const;
};

// The field C.hash of a value that is in memory.
std::string hash_of_value(std::string_view whole);

// One cell of a bytes column. A header is read once, however many measures need it.
class MeasuredFile {
 public:
  MeasuredFile(Cursor& cursor, uint64_t sample, size_t column)
      : cursor_(cursor), sample_(sample), column_(column) {}

  // Empty if the measure does not apply, or the cell is absent. Throws as the cursor does.
  std::optional<Value> measure(Measure what);
  // Likewise empty unless it is a picture.
  std::optional<ImageHeader> header();

 private:
  uint64_t size() { return cursor_.stored_size(sample_, column_); }
  std::string_view start(uint64_t length) { return cursor_.peek(sample_, column_, length); }
  std::string_view part(uint64_t offset, uint64_t length);

  std::string content_hash();
  std::optional<Value> picture_hash();

  Cursor& cursor_;
  uint64_t sample_;
  size_t column_;
  bool has_read_header_ = false;
  std::optional<ImageHeader> header_;
};

}  // namespace shardfs
