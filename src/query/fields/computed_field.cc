#include "query/fields/computed_field.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <new>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "media/audio.h"
#include "media/content_type.h"
#include "media/decode.h"
#include "media/likeness.h"

namespace shardfs {
namespace {

struct MeasureTraits {
  std::string_view name;
  Type type;
  Reach reach;
};

// In the order of Measure.
constexpr auto kMeasures = std::to_array<MeasureTraits>({
    {"size", Type::kInt64, Reach::kNothing},
    {"hash", Type::kString, Reach::kAllBytes},
    {"type", Type::kString, Reach::kHeader},
    {"width", Type::kInt64, Reach::kHeader},
    {"height", Type::kInt64, Reach::kHeader},
    {"seconds", Type::kFloat64, Reach::kHeader},
    {"dhash", Type::kString, Reach::kAllPixels},
    {"text", Type::kString, Reach::kAllBytes},
    {"", Type::kString, Reach::kAllBytes},
    {"name", Type::kInt64, Reach::kNothing},
    {"set", Type::kInt64, Reach::kNothing},
    {"shard", Type::kString, Reach::kNothing},
});
constexpr auto kMeasuresOfColumn = static_cast<size_t>(Measure::kJsonScalar);

const MeasureTraits& traits_of(Measure measure) {
  return kMeasures.at(static_cast<size_t>(measure));
}

std::string hex_of(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

auto lazy_origins(const Dataset& set, std::vector<OriginRun> (*find)(const Dataset&)) {
  struct Found {
    std::mutex mutex;
    std::atomic<bool> is_done = false;
    std::vector<OriginRun> runs;
  };
  return [&set, find, found = std::make_shared<Found>()]() -> const std::vector<OriginRun>& {
    if (found->is_done) return found->runs;
    const std::lock_guard lock(found->mutex);
    if (!found->is_done) found->runs = find(set);
    found->is_done = true;
    return found->runs;
  };
}

// A video is not worth reading to learn that it is no text.
bool may_be_text(Cursor& cursor, uint32_t sample, size_t column) {
  constexpr uint64_t kReadUnseen = 1 << 20;
  constexpr size_t kLongestCharacter = 4;
  if (cursor.stored_size(sample, column) <= kReadUnseen) return true;
  const std::string_view start = cursor.peek(sample, column, kContentProbe);
  for (size_t cut = 0; cut < kLongestCharacter; ++cut) {
    if (is_utf8(start.substr(0, start.size() - cut))) return true;
  }
  return false;
}

}  // namespace

Reach reach_of(Measure measure) { return traits_of(measure).reach; }

std::vector<ComputedField> ComputedField::all_of(const Dataset& set) {
  const std::vector<Column>& columns = set.schema().columns;
  std::vector<ComputedField> fields;
  for (size_t column = 0; column < columns.size(); ++column) {
    const Column& source = columns[column];
    if (source.is_number() && !source.is_array()) continue;
    const Measure last = source.type == Type::kBytes ? Measure::kText : Measure::kHash;
    for (size_t nth = 0; nth <= static_cast<size_t>(last); ++nth)
      fields.push_back({column, static_cast<Measure>(nth)});
  }
  fields.push_back({.measure = Measure::kName});
  fields.push_back({.measure = Measure::kSet, .origins = lazy_origins(set, runs_of_sets)});
  fields.push_back({.measure = Measure::kShard, .origins = lazy_origins(set, runs_of_shards)});
  return fields;
}

size_t ComputedField::end_position(const Schema& schema) {
  return ComputedField{.measure = Measure::kShard}.position(schema) + 1;
}

size_t ComputedField::position(const Schema& schema) const {
  const size_t stored = schema.columns.size();
  return stored + (is_of_sample() ? stored : source) * kMeasuresOfColumn +
         static_cast<size_t>(measure);
}

Column ComputedField::column(const Schema& schema) const {
  const MeasureTraits& traits = traits_of(measure);
  return {fmt::format("{}.{}", is_of_sample() ? "sample" : schema.columns[source].name,
                      path.empty() ? std::string(traits.name) : join(path, ".")),
          json_type.value_or(traits.type)};
}

std::vector<ComputedField> ComputedField::siblings() const {
  if (measure != Measure::kWidth && measure != Measure::kHeight) return {*this};
  return {{source, Measure::kWidth}, {source, Measure::kHeight}};
}

std::optional<Value> ComputedField::value(Cursor& cursor, uint32_t sample) const {
  if (is_of_sample()) return of_sample(cursor.set(), sample);
  const Schema& schema = cursor.set().schema();
  if (measures_file(schema)) return MeasuredFile(cursor, sample, source).measure(measure);
  if (!cursor.has(sample, source)) return std::nullopt;
  if (schema.columns[source].type == Type::kBytes && !may_be_text(cursor, sample, source))
    return std::nullopt;
  return of_value(schema, std::get<std::string_view>(cursor.value(sample, source)));
}

Value ComputedField::of_sample(const Dataset& set, uint32_t sample) const {
  const uint32_t name = set.name_of(sample);
  return measure == Measure::kName ? Value(int64_t{name}) : origin_of_name(origins(), name);
}

std::optional<Value> ComputedField::of_value(const Schema& schema, std::string_view whole) const {
  const Column& held = schema.columns[source];
  if (measure == Measure::kSize)
    return static_cast<int64_t>(whole.size() / (held.is_array() ? element_size(held.type) : 1));
  if (measure == Measure::kHash) return hash_of_value(whole);
  if (measure == Measure::kText)
    return is_utf8(whole) ? std::optional<Value>(std::string(whole)) : std::nullopt;
  std::optional<Value> scalar = json_scalar_at(whole, path, json_type == Type::kString);
  if (!scalar || !json_type || json_type == Type::kString) return scalar;
  // The type suits every stored value, so only a pending edit can bring another.
  if (std::holds_alternative<std::string>(*scalar))
    refuse("{} holds numbers until the text in it is committed", column(schema).name);
  return copy_of(convert_number(view_of(*scalar), *json_type));
}

std::optional<Value> MeasuredFile::measure(Measure what) {
  if (!cursor_.has(sample_, column_)) return std::nullopt;
  switch (what) {
    case Measure::kSize:
      return static_cast<int64_t>(size());
    case Measure::kHash:
      return content_hash();
    case Measure::kType:
      return std::string(extension_for(start(kContentProbe))).substr(1);
    case Measure::kWidth:
      return header() ? std::optional<Value>(header_->upright().width) : std::nullopt;
    case Measure::kHeight:
      return header() ? std::optional<Value>(header_->upright().height) : std::nullopt;
    case Measure::kSeconds:
      return audio_seconds(size(),
                           [&](uint64_t offset, uint64_t length) { return part(offset, length); });
    case Measure::kDhash:
      return picture_hash();
    default:
      return std::nullopt;
  }
}

// Only a file's start can be had without reading all of it for its checksum.
std::string_view MeasuredFile::part(uint64_t offset, uint64_t length) {
  constexpr uint64_t kNearStart = 64 << 10;
  if (offset > kNearStart || length > kNearStart)
    return cursor_.read_bytes(sample_, column_, offset, length);
  const std::string_view head = start(offset + length);
  return head.substr(std::min<uint64_t>(offset, head.size()));
}

std::optional<ImageHeader> MeasuredFile::header() {
  if (!has_read_header_ && cursor_.has(sample_, column_))
    header_ = read_image_header([&](size_t length) { return std::string(start(length)); });
  has_read_header_ = true;
  return header_;
}

std::string hash_of_value(std::string_view whole) {
  return hex_of(XXH3_128bits(whole.data(), whole.size()));
}

std::string MeasuredFile::content_hash() {
  constexpr uint64_t kHashedAtOnce = 32 << 20;
  std::string_view piece = cursor_.read_bytes(sample_, column_, 0, kHashedAtOnce);
  if (piece.size() < kHashedAtOnce) return hash_of_value(piece);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  for (uint64_t offset = 0; !piece.empty();) {
    XXH3_128bits_update(state.get(), piece.data(), piece.size());
    offset += piece.size();
    piece = cursor_.read_bytes(sample_, column_, offset, kHashedAtOnce);
  }
  return hex_of(XXH3_128bits_digest(state.get()));
}

std::optional<Value> MeasuredFile::picture_hash() {
  // A large file that is no picture is not worth reading. A small one may be a damaged picture.
  constexpr uint64_t kReadUnseen = 1 << 20;
  if (size() > kReadUnseen && !looks_like_image(start(kContentProbe))) return std::nullopt;
  const DecodedImage decoded =
      decode_image(std::get<std::string_view>(cursor_.value(sample_, column_)));
  if (decoded.outcome != Decoding::kDone) return std::nullopt;
  return fmt::format("{:016x}", dhash(decoded.image));
}

}  // namespace shardfs
