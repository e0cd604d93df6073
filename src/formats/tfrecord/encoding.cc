#include "formats/tfrecord/encoding.h"

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/crc32c.h"
#include "base/text.h"

namespace shardfs {
namespace {

uint32_t masked(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

[[noreturn]] void fail_checksum() { damaged("the record does not match its checksum"); }

uint32_t masked_crc(std::span<const std::string_view> pieces) {
  uint32_t crc = 0;
  for (const std::string_view piece : pieces) crc = crc32c(piece, crc);
  return masked(crc);
}

bool is_followed_by_its_crc(std::string_view data) {
  return masked_crc({&data, 1}) == load_little<uint32_t>(data.data() + data.size());
}

using protozero::pbf_reader;
using protozero::pbf_wire_type;

[[noreturn]] void fail_example() {
  damaged("the record is no tf.train.Example or SequenceExample");
}

template <typename Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  try {
    for (pbf_reader fields(message.data(), message.size()); fields.next();) visit(fields);
  } catch (const protozero::exception&) {
    fail_example();
  }
}

std::string_view take_delimited(pbf_reader& fields) {
  if (fields.wire_type() != pbf_wire_type::length_delimited) fail_example();
  const protozero::data_view bytes = fields.get_view();
  return {bytes.data(), bytes.size()};
}

NamedFeature read_map_entry(std::string_view entry, bool is_sequence) {
  NamedFeature feature{"", "", is_sequence};
  for_each_field(entry, [&](pbf_reader& fields) {
    if (fields.tag() > 2 || (fields.tag() == 2 && !feature.message.empty())) fail_example();
    std::string_view& part = fields.tag() == 1 ? feature.name : feature.message;
    part = take_delimited(fields);
  });
  return feature;
}

// A mask or an array of small numbers is valid UTF-8. A stray control byte leaves a text a text.
bool looks_raw(std::string_view bytes) {
  const size_t controls = std::ranges::count_if(bytes, [](char c) {
    return static_cast<uint8_t>(c) < ' ' && c != '\t' && c != '\n' && c != '\r';
  });
  return controls > bytes.size() / 3;
}

// Each of these takes one field of a list: a value, or packed values.

void take_bytes(pbf_reader& fields, FeatureFacts& facts, FeatureValues* values) {
  facts.last_bytes = take_delimited(fields);
  ++facts.count;
  if (values != nullptr) values->bytes.push_back(facts.last_bytes);
  // Only a scan needs to know whether it is text, and a scan takes no values.
  if (values != nullptr || !facts.is_text) return;
  facts.is_text = is_utf8(facts.last_bytes);
  facts.looks_raw = facts.looks_raw || (facts.is_text && looks_raw(facts.last_bytes));
}

void take_floats(pbf_reader& fields, FeatureFacts& facts, FeatureValues* values) {
  if (fields.wire_type() == pbf_wire_type::fixed32) {
    const uint32_t bits = fields.get_fixed32();
    ++facts.count;
    if (values != nullptr) append_little(values->numbers, bits);
    return;
  }
  const std::string_view packed = take_delimited(fields);
  if (packed.size() % sizeof(float) != 0) fail_example();
  facts.count += packed.size() / sizeof(float);
  if (values != nullptr) values->numbers += packed;
}

// Tokens take one to three bytes in no pattern, so those are decoded without a branch.
uint64_t take_short_varint(const char*& at, const char* end) {
  const uint32_t word = end - at >= 4 ? load_little<uint32_t>(at) : UINT32_MAX;
  const uint32_t last_bytes = ~word & 0x808080;
  if (last_bytes == 0) return protozero::decode_varint(&at, end);
  at += std::countr_zero(last_bytes) / 8 + 1;
  const uint32_t own = word & (last_bytes ^ (last_bytes - 1));
  return (own & 0x7f) | (own >> 1 & 0x7f << 7) | (own >> 2 & 0x7f << 14);
}

// Writes `Integer`s to `out`, which has room for all of them, unless it is null.
template <typename Integer>
void decode_integers(std::string_view packed, FeatureFacts& facts, char* out) {
  int64_t lowest = facts.lowest;
  int64_t highest = facts.highest;
  const char* const end = packed.data() + packed.size();
  for (const char* at = packed.data(); at != end;) {
    const auto integer = static_cast<int64_t>(take_short_varint(at, end));
    lowest = std::min(lowest, integer);
    highest = std::max(highest, integer);
    if (out == nullptr) continue;
    const auto stored = static_cast<Integer>(integer);
    std::memcpy(std::exchange(out, out + sizeof stored), &stored, sizeof stored);
  }
  facts.lowest = lowest;
  facts.highest = highest;
}

void take_integers(pbf_reader& fields, FeatureFacts& facts, FeatureValues* values) {
  std::string_view packed;
  if (fields.wire_type() == pbf_wire_type::varint) {
    const char* const start = fields.data().data();
    fields.skip();
    packed = {start, fields.data().data()};
  } else {
    packed = take_delimited(fields);
  }
  // Each integer ends with the one byte of it that is below 128.
  const size_t count = std::ranges::count_if(packed, [](uint8_t byte) { return byte < 0x80; });
  facts.count += count;
  if (values == nullptr) return decode_integers<int64_t>(packed, facts, nullptr);
  const size_t size = values->numbers.size();
  values->numbers.resize(size + count * (values->narrows ? sizeof(int32_t) : sizeof(int64_t)));
  const auto decode = values->narrows ? decode_integers<int32_t> : decode_integers<int64_t>;
  decode(packed, facts, &values->numbers[size]);
}

}  // namespace

std::optional<uint64_t> framed_length(std::string_view start) {
  if (start.size() < kFrameHeader || !is_followed_by_its_crc(start.substr(0, sizeof(uint64_t))))
    return std::nullopt;
  return load_little<uint64_t>(start.data());
}

std::string_view framed_data(std::string_view record) {
  const auto data = record.substr(kFrameHeader, record.size() - kFrameHeader - kFrameFooter);
  if (!is_followed_by_its_crc(data)) fail_checksum();
  return data;
}

void require_sound_record(uint64_t size,
                          const std::function<std::string_view(uint64_t, uint64_t)>& read) {
  constexpr uint64_t kPiece = 256 << 10;
  const uint64_t end = size - kFrameFooter;
  uint32_t crc = 0;
  for (uint64_t at = kFrameHeader; at < end; at += kPiece)
    crc = crc32c(read(at, std::min(kPiece, end - at)), crc);
  if (masked(crc) != load_little<uint32_t>(read(end, kFrameFooter).data())) fail_checksum();
}

std::string frame_header(uint64_t length) {
  std::string header;
  append_little(header, length);
  const std::string_view bytes = header;
  append_little(header, masked_crc({&bytes, 1}));
  return header;
}

std::string frame_footer(std::span<const std::string_view> data) {
  std::string footer;
  append_little(footer, masked_crc(data));
  return footer;
}

ExampleRest for_each_feature(std::string_view example,
                             const std::function<void(const NamedFeature&)>& visit) {
  ExampleRest rest;
  for_each_field(example, [&](pbf_reader& fields) {
    if (fields.tag() == kSchemaFieldNumber) {
      rest.recorded_schema = take_delimited(fields);
    } else if (fields.tag() > 2) {
      rest.has_unknown_field = true;
      fields.skip();
    } else {
      const bool is_sequence = fields.tag() == 2;
      for_each_step(take_delimited(fields),
                    [&](std::string_view entry) { visit(read_map_entry(entry, is_sequence)); });
    }
  });
  return rest;
}

void for_each_step(std::string_view list, const std::function<void(std::string_view)>& visit) {
  for_each_field(list, [&](pbf_reader& fields) {
    if (fields.tag() != 1) fail_example();
    visit(take_delimited(fields));
  });
}

FeatureFacts read_feature(std::string_view feature, FeatureValues* values) {
  if (values != nullptr) {
    values->numbers.clear();
    values->bytes.clear();
  }
  FeatureFacts facts;
  for_each_field(feature, [&](pbf_reader& lists) {
    // Lists of one kind add up. Protobuf would drop the earlier of two kinds.
    if (lists.tag() > 3) fail_example();
    const auto kind = static_cast<FeatureKind>(lists.tag());
    if (facts.count > 0 && kind != facts.kind) fail_example();
    facts.kind = kind;
    for_each_field(take_delimited(lists), [&](pbf_reader& fields) {
      if (fields.tag() != 1) fail_example();
      if (kind == FeatureKind::kBytes) return take_bytes(fields, facts, values);
      if (kind == FeatureKind::kFloat) return take_floats(fields, facts, values);
      take_integers(fields, facts, values);
    });
  });
  return facts;
}

}  // namespace shardfs
