#include "formats/mindrecord/codec/records.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/value.h"
#include "formats/mindrecord/codec/header.h"
#include "formats/mindrecord/codec/packing.h"

namespace shardfs {
namespace {

// Both kinds of record hold their columns in the order of their names.
std::vector<size_t> columns_by_name(const Schema& schema, bool are_blobs) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (schema.columns[i].is_blob() == are_blobs) columns.push_back(i);
  }
  std::ranges::sort(columns, {},
                    [&](size_t i) -> const std::string& { return schema.columns[i].name; });
  return columns;
}

enum Tag : uint8_t {
  kFixMap = 0x80,
  kFixString = 0xa0,
  kFloat32 = 0xca,
  kFloat64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kString8 = 0xd9,
  kString16,
  kString32,
  kMap16 = 0xde,
  kMap32,
  kNegativeFixInt,
};

// Appends the tag and the value, if the value is in the range of T.
template <typename T, typename Number>
bool try_append(std::string& out, Tag tag, Number value) {
  if (!std::in_range<T>(value)) return false;
  out += static_cast<char>(tag);
  append_big(out, static_cast<T>(value));
  return true;
}

void append_integer(std::string& out, int64_t value) {
  if (value >= -32 && value < 128) {
    out += static_cast<char>(value);
  } else if (!try_append<int8_t>(out, kInt8, value) && !try_append<int16_t>(out, kInt16, value) &&
             !try_append<int32_t>(out, kInt32, value)) {
    try_append<int64_t>(out, kInt64, value);
  }
}

void append_string(std::string& out, std::string_view text) {
  if (text.size() < 32) {
    out += static_cast<char>(kFixString | text.size());
  } else if (!try_append<uint8_t>(out, kString8, text.size()) &&
             !try_append<uint16_t>(out, kString16, text.size())) {
    try_append<uint32_t>(out, kString32, text.size());
  }
  out += text;
}

void append_float(std::string& out, Type type, double value) {
  if (type == Type::kFloat32) {
    out += static_cast<char>(kFloat32);
    append_big(out, static_cast<float>(value));
  } else {
    out += static_cast<char>(kFloat64);
    append_big(out, value);
  }
}

uint64_t read_map_size(ByteReader& in) {
  const auto tag = in.big<uint8_t>();
  if ((tag & 0xf0) == kFixMap) return tag & 0x0f;
  if (tag == kMap16) return in.big<uint16_t>();
  if (tag == kMap32) return in.big<uint32_t>();
  damaged("the raw record is not a MessagePack map");
}

ValueView read_scalar(ByteReader& in) {
  const auto tag = in.big<uint8_t>();
  if ((tag & 0xe0) == kFixString) return in.take(tag & 0x1f);
  if (tag < kFixMap || tag >= kNegativeFixInt) return int64_t{static_cast<int8_t>(tag)};
  switch (tag) {
    case kFloat32:
      return double{in.big<float>()};
    case kFloat64:
      return in.big<double>();
    case kUint8:
      return int64_t{in.big<uint8_t>()};
    case kUint16:
      return int64_t{in.big<uint16_t>()};
    case kUint32:
      return int64_t{in.big<uint32_t>()};
    case kUint64:
      if (const auto value = in.big<int64_t>(); value >= 0) return value;
      damaged("the raw record holds an integer past int64");
    case kInt8:
      return int64_t{in.big<int8_t>()};
    case kInt16:
      return int64_t{in.big<int16_t>()};
    case kInt32:
      return int64_t{in.big<int32_t>()};
    case kInt64:
      return in.big<int64_t>();
    case kString8:
      return in.take(in.big<uint8_t>());
    case kString16:
      return in.take(in.big<uint16_t>());
    case kString32:
      return in.take(in.big<uint32_t>());
    default:
      damaged("the raw record holds MessagePack type {:#x}, which no column has", tag);
  }
}

// MindSpore stores what Python gave it: an int in a float column, a double in a float32 one.
ValueView as_column_type(const Column& column, const ValueView& stored) {
  if (std::holds_alternative<std::string_view>(stored) == column.is_number()) {
    damaged("{}: the value is not of type {}", column.name, type_name(column.type));
  }
  if (column.type == Type::kFloat32) return double{static_cast<float>(as_double(stored))};
  if (column.type == Type::kFloat64) return as_double(stored);
  // It also stores an int32 that overflows, which must not hide the row's other values.
  return column.is_integer() ? convert_number(stored, Type::kInt64) : stored;
}

// The commonest forms, which need no converting. Returns the length, or 0 for any other.
size_t read_plain(Type type, std::string_view bytes, ValueView& value) {
  if (bytes.empty()) return 0;
  const auto tag = static_cast<uint8_t>(bytes[0]);
  if (type == Type::kFloat64 && tag == kFloat64 && bytes.size() > sizeof(double)) {
    value.emplace<double>(swap_bytes(load_little<double>(bytes.data() + 1)));
    return 1 + sizeof(double);
  }
  if ((type == Type::kInt32 || type == Type::kInt64) && tag < kFixMap) {
    value.emplace<int64_t>(tag);
    return 1;
  }
  const size_t length = tag & 0x1f;
  if (type != Type::kString || (tag & 0xe0) != kFixString || bytes.size() <= length) return 0;
  value.emplace<std::string_view>(bytes.data() + 1, length);
  return 1 + length;
}

// Keys are so short that a call to memcmp would cost more than the rest of a value.
bool same_key(const char* stored, std::string_view key) {
  const size_t size = key.size();
  const auto same = [&]<typename Word>(Word, size_t at) {
    return load_little<Word>(stored + at) == load_little<Word>(key.data() + at);
  };
  if (size <= 4) return same(uint16_t{}, 0) && same(uint16_t{}, size - 2);
  if (size <= 8) return same(uint32_t{}, 0) && same(uint32_t{}, size - 4);
  if (size <= 16) return same(uint64_t{}, 0) && same(uint64_t{}, size - 8);
  return std::string_view(stored, size) == key;
}

}  // namespace

RawCodec::RawCodec(const Schema& schema)
    : schema_(schema), by_name_(columns_by_name(schema, false)) {
  for (const size_t i : by_name_) {
    append_string(keys_.emplace_back(RawKey{"", schema.columns[i].type}).bytes,
                  schema.columns[i].name);
  }
}

void RawCodec::encode(const Row& row, std::string& out) const {
  if (by_name_.empty()) {
    out += static_cast<char>(kFixMap | 1);
    append_string(out, "id");
    return append_integer(out, 0);
  }
  if (by_name_.size() < 16) {
    out += static_cast<char>(kFixMap | by_name_.size());
  } else {
    try_append<uint16_t>(out, kMap16, by_name_.size());
  }
  for (size_t nth = 0; nth < by_name_.size(); ++nth) {
    const size_t i = by_name_[nth];
    const Column& column = schema_.columns[i];
    out += keys_[nth].bytes;
    if (column.is_integer()) {
      append_integer(out, std::get<int64_t>(row[i]));
    } else if (column.is_float()) {
      append_float(out, column.type, std::get<double>(row[i]));
    } else {
      append_string(out, std::get<std::string>(row[i]));
    }
  }
}

// The common case: just the schema's keys, sorted. False leaves the record to the general one.
bool RawCodec::decode_in_order(std::string_view record, std::span<ValueView> values) const {
  ByteReader start(record);
  if (read_map_size(start) != keys_.size()) return false;
  std::string_view rest = start.take(start.remaining());
  for (size_t i = 0; i < keys_.size(); ++i) {
    const RawKey& key = keys_[i];
    if (rest.size() < key.bytes.size() || !same_key(rest.data(), key.bytes)) return false;
    rest.remove_prefix(key.bytes.size());
    if (const size_t length = read_plain(key.type, rest, values[by_name_[i]]); length > 0) {
      rest.remove_prefix(length);
    } else {
      ByteReader in(rest);
      values[by_name_[i]] = as_column_type(schema_.columns[by_name_[i]], read_scalar(in));
      rest = in.take(in.remaining());
    }
  }
  return rest.empty();
}

void RawCodec::decode(std::string_view record, std::span<ValueView> values) const {
  if (by_name_.empty() || decode_in_order(record, values)) return;
  ByteReader in(record);
  const auto name_of = [&](size_t i) -> std::string_view { return schema_.columns[i].name; };
  // Writers sort their keys, so `seen` is needed only once a key comes out of turn.
  size_t in_turn = 0;
  std::vector<bool> seen;
  for (uint64_t left = read_map_size(in); left > 0; --left) {
    const ValueView key = read_scalar(in);
    const auto* name = std::get_if<std::string_view>(&key);
    if (name == nullptr) damaged("the raw record has a key that is not a string");
    const ValueView value = read_scalar(in);
    auto found = by_name_.begin() + static_cast<ptrdiff_t>(in_turn);
    if (found != by_name_.end() && name_of(*found) == *name) {
      ++in_turn;
    } else {
      found = std::ranges::lower_bound(by_name_, *name, {}, name_of);
      if (found == by_name_.end() || name_of(*found) != *name) continue;
      seen.resize(by_name_.size());
      seen[found - by_name_.begin()] = true;
    }
    values[*found] = as_column_type(schema_.columns[*found], value);
  }
  if (in.remaining() != 0) damaged("the raw record has bytes after its last value");
  for (size_t i = in_turn; i < by_name_.size(); ++i) {
    if (seen.empty() || !seen[i]) damaged("{}: missing from the record", name_of(by_name_[i]));
  }
}

BlobCodec::BlobCodec(const Schema& schema, bool packs_integers)
    : schema_(schema), packs_integers_(packs_integers), by_name_(columns_by_name(schema, true)) {
  ranks_.resize(schema.columns.size());
  for (size_t rank = 0; rank < by_name_.size(); ++rank) ranks_[by_name_[rank]] = rank;
}

bool BlobCodec::is_packed(const Column& column) const {
  return packs_integers_ && column.is_integer();
}

int64_t BlobCodec::encode(const Row& row, std::string& out) const {
  if (by_name_.empty()) out.append(4, '\0');
  const bool has_lengths = by_name_.size() > 1;
  int64_t saved = 0;
  for (const size_t i : by_name_) {
    const auto& value = std::get<std::string>(row[i]);
    if (has_lengths) out.append(kLengthSize, '\0');
    const size_t start = out.size();
    if (is_packed(schema_.columns[i])) {
      pack_integers(schema_.columns[i].type, value, out);
    } else {
      out += value;
    }
    const uint64_t stored = out.size() - start;
    saved += static_cast<int64_t>(value.size() - stored);
    if (has_lengths) {
      const uint64_t big_endian = swap_bytes(stored);
      std::memcpy(&out[start - kLengthSize], &big_endian, kLengthSize);
    }
  }
  return saved;
}

ByteRange BlobCodec::locate(size_t column, uint64_t record_size, const LengthAt& length_at,
                            std::vector<ByteRange>& known) const {
  if (by_name_.size() == 1) return {0, record_size};
  while (known.size() <= ranks_[column]) {
    const uint64_t next = known.empty() ? 0 : known.back().offset + known.back().length;
    if (record_size - next < kLengthSize) damaged("the blob record ends before this column");
    const ByteRange range{next + kLengthSize, ByteReader(length_at(next)).big<uint64_t>()};
    const uint64_t room = record_size - range.offset;
    if (known.size() + 1 == by_name_.size() ? range.length != room : range.length > room) {
      damaged("a length in the blob record does not match the record's size");
    }
    known.push_back(range);
  }
  return known[ranks_[column]];
}

std::string BlobCodec::decode(size_t column, std::string_view stored) const {
  const Column& described = schema_.columns[column];
  std::string value = is_packed(described) ? unpacked(described.type, stored) : std::string(stored);
  if (described.is_array()) array_shape(described, value.size());
  return value;
}

}  // namespace shardfs
