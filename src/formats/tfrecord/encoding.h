#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

// A record is its length and that length's checksum, then its data and the data's checksum.
constexpr uint64_t kFrameHeader = 12;
constexpr uint64_t kFrameFooter = 4;
constexpr uint64_t kMaxRecordSize = 1 << 30;

// The length of the data, if the bytes start with a sound header.
std::optional<uint64_t> framed_length(std::string_view start);
// The data of a whole record. Throws if its checksum differs.
std::string_view framed_data(std::string_view record);
// The same check, for a record of that size that is read in pieces.
void require_sound_record(
    uint64_t size, const std::function<std::string_view(uint64_t offset, uint64_t length)>& read);

std::string frame_header(uint64_t length);
// For data that is in several pieces.
std::string frame_footer(std::span<const std::string_view> data);

// The messages of TensorFlow's example.proto and feature.proto. What is not one of them is damage.

// A field that no Example has, and so that its readers skip. Our first record has the schema in it.
constexpr uint32_t kSchemaFieldNumber = 2047;
// A float64 column is a float feature, and its exact bytes another with this after the name.
constexpr std::string_view kExactSuffix = "/float64";

// These are the numbers of Feature's fields.
enum class FeatureKind : uint8_t { kNone, kBytes, kFloat, kInteger };

struct NamedFeature {
  std::string_view name;
  std::string_view message;  // A Feature, or a SequenceExample's FeatureList.
  bool is_sequence = false;
};

struct ExampleRest {
  std::string_view recorded_schema;
  bool has_unknown_field = false;
};

// Takes an Example or a SequenceExample.
ExampleRest for_each_feature(std::string_view example,
                             const std::function<void(const NamedFeature&)>& visit);
// Gives each Feature of a FeatureList.
void for_each_step(std::string_view list, const std::function<void(std::string_view)>& visit);

struct FeatureFacts {
  FeatureKind kind = FeatureKind::kNone;
  uint64_t count = 0;
  std::string_view last_bytes;
  bool is_text = true;
  // Some value is so full of control bytes that it is no text, though UTF-8.
  bool looks_raw = false;
  int64_t lowest = 0;  // Of its integers and 0.
  int64_t highest = 0;
};

struct FeatureValues {
  std::string numbers;  // As the elements of a float32 or int64 array.
  std::vector<std::string_view> bytes;
  bool narrows = false;  // Integers are cut to int32. The facts tell whether they all fit.
};

// Tells what a feature holds. If `values` is given, the values themselves replace its contents.
FeatureFacts read_feature(std::string_view feature, FeatureValues* values = nullptr);

}  // namespace shardfs
