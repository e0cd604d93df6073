#include "query/fields/coded_column.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/system/limits.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
// Memory that is not worth asking the kernel about, and that is left for all else.
constexpr uint64_t kTrifle = 16 << 20;

using KeyBuffer = std::array<char, sizeof(uint64_t)>;

uint64_t ordered_bits(double real) {
  if (std::isnan(real)) real = std::numeric_limits<double>::quiet_NaN();
  const auto bits = std::bit_cast<uint64_t>(real == 0 ? 0.0 : real);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

// Bytes that sort as the values do, so that one dictionary serves every type.
std::string_view key_of(const ValueView& value, KeyBuffer& buffer) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return *text;
  const auto* integer = std::get_if<int64_t>(&value);
  const uint64_t bits = integer != nullptr ? static_cast<uint64_t>(*integer) ^ kSignBit
                                           : ordered_bits(std::get<double>(value));
  buffer = std::bit_cast<KeyBuffer>(swap_bytes(bits));
  return {buffer.data(), buffer.size()};
}

uint64_t bits_of(std::string_view key) { return swap_bytes(load_little<uint64_t>(key.data())); }

std::vector<uint32_t> sort_strings(const StringPool& keys) {
  std::vector<uint32_t> ids(keys.size());
  std::iota(ids.begin(), ids.end(), 0);
  InterruptPoll poll;
  // A merge sort stays in cache longer, and file names mostly come in order.
  std::ranges::stable_sort(ids, [&](uint32_t a, uint32_t b) {
    poll();
    return keys[a] < keys[b];
  });
  return ids;
}

std::vector<uint32_t> sort_numbers(const StringPool& keys) {
  struct Keyed {
    uint64_t bits;
    uint32_t id;
  };
  std::vector<Keyed> keyed(keys.size());
  for (uint32_t id = 0; id < keys.size(); ++id) keyed[id] = {bits_of(keys[id]), id};
  InterruptPoll poll;
  std::ranges::sort(keyed, [&](const Keyed& a, const Keyed& b) {
    poll();
    return a.bits < b.bits;
  });
  std::vector<uint32_t> ids(keys.size());
  std::ranges::transform(keyed, ids.begin(), &Keyed::id);
  return ids;
}

// Replaces each four-byte number by its entry in `table`, as a Code. Returns the size of that.
template <typename Code>
uint8_t recode(std::string& codes, const std::vector<uint32_t>& table) {
  const size_t count = codes.size() / sizeof(uint32_t);
  char* bytes = codes.data();
  for (size_t at = 0; at < count; ++at) {
    const auto code =
        static_cast<Code>(table[load_little<uint32_t>(bytes + at * sizeof(uint32_t))]);
    std::memcpy(bytes + at * sizeof code, &code, sizeof code);
  }
  codes.resize(count * sizeof(Code));
  codes.shrink_to_fit();
  return sizeof(Code);
}

}  // namespace

void require_field_memory(std::string_view name, uint64_t bytes) {
  if (bytes < kTrifle) return;
  const uint64_t usable = usable_memory();
  if (bytes + kTrifle <= usable) return;
  fail(ENOMEM, "{}: the field needs at least {} more memory, and {} is free", name,
       size_text(bytes + kTrifle), size_text(usable));
}

CodedColumn::Builder::Builder(std::string name, Type type, uint64_t samples)
    : name_(std::move(name)), column_(type) {
  // Twice the codes, as whoever wants them goes on to select or sort the samples.
  require_field_memory(name_, 2 * samples * sizeof(uint32_t));
  column_.codes_.resize(samples * sizeof(uint32_t));
}

std::vector<uint32_t> CodedColumn::Builder::ids_of(const StringPool& keys) {
  // For a larger table in the pool, or else for sorting.
  constexpr uint64_t kPeakPerValue = 24;
  std::vector<uint32_t> ids(keys.size());
  const std::lock_guard lock(mutex_);
  StringPool& all = column_.keys_;
  for (uint32_t id = 0; id < keys.size(); ++id) {
    const uint32_t known = all.size();
    ids[id] = all.add(keys[id]);
    if (ids[id] == known) bytes_unchecked_ += keys[id].size() + kPeakPerValue;
  }
  if (bytes_unchecked_ >= kTrifle / 2) {
    require_field_memory(name_, std::max(kTrifle, all.size() * kPeakPerValue));
    bytes_unchecked_ = 0;
  }
  return ids;
}

CodedColumn CodedColumn::Builder::finish() {
  column_.keys_.drop_lookup();
  column_.sorted_ids_ =
      column_.type_ == Type::kString ? sort_strings(column_.keys_) : sort_numbers(column_.keys_);
  const uint32_t count = column_.value_count_ = column_.sorted_ids_.size();
  std::vector<uint32_t> sorted(count + 1);
  for (uint32_t code = 0; code < count; ++code) sorted[column_.sorted_ids_[code] + 1] = code + 1;
  if (count <= UINT8_MAX) {
    column_.code_size_ = recode<uint8_t>(column_.codes_, sorted);
  } else if (count <= UINT16_MAX) {
    column_.code_size_ = recode<uint16_t>(column_.codes_, sorted);
  } else {
    column_.code_size_ = recode<uint32_t>(column_.codes_, sorted);
  }
  return std::move(column_);
}

// Most fields are labels, which need no hashing.
uint32_t CodedColumn::Feeder::id_of(const ValueView& value, std::string_view key) {
  const auto* integer = std::get_if<int64_t>(&value);
  if (integer == nullptr || static_cast<uint64_t>(*integer) >= small_ids_.size())
    return keys_.add(key);
  uint32_t& known = small_ids_[*integer];
  if (known == 0) known = keys_.add(key) + 1;
  return known - 1;
}

void CodedColumn::Feeder::add(uint64_t sample, const ValueView& value) {
  constexpr uint64_t kBatchBytes = 256 << 10;
  KeyBuffer buffer;
  const std::string_view key = key_of(value, buffer);
  samples_and_ids_.emplace_back(sample, id_of(value, key));
  bytes_ += key.size() + sizeof(samples_and_ids_[0]);
  if (bytes_ >= kBatchBytes) flush();
}

void CodedColumn::Feeder::flush() {
  const std::vector<uint32_t> ids = builder_.ids_of(keys_);
  char* codes = builder_.column_.codes_.data();
  for (const auto& [sample, id] : samples_and_ids_) {
    const uint32_t stored = ids[id] + 1;
    std::memcpy(codes + sample * sizeof stored, &stored, sizeof stored);
  }
  keys_ = {};
  small_ids_ = {};
  samples_and_ids_.clear();
  bytes_ = 0;
}

CodedColumn CodedColumn::of_ranks(const std::vector<uint32_t>& ranks, uint32_t count) {
  CodedColumn column(Type::kInt64);
  column.value_count_ = count;
  column.codes_.reserve(ranks.size() * sizeof(uint32_t));
  for (const uint32_t rank : ranks) append_little<uint32_t>(column.codes_, rank + 1);
  return column;
}

bool CodedColumn::is_long_text() const {
  constexpr uint64_t kWeightOfFew = 1 << 20;
  return keys_.weight() > kWeightOfFew + kLongText * value_count();
}

ValueView CodedColumn::value(uint32_t code) const {
  if (sorted_ids_.empty()) return int64_t{code};
  const std::string_view key = keys_[sorted_ids_[code]];
  if (type_ == Type::kString) return key;
  const uint64_t bits = bits_of(key);
  if (type_ == Type::kInt32 || type_ == Type::kInt64) return static_cast<int64_t>(bits ^ kSignBit);
  return std::bit_cast<double>((bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits);
}

std::optional<uint32_t> CodedColumn::find(const ValueView& value) const {
  KeyBuffer buffer;
  const std::string_view key = key_of(value, buffer);
  const auto found =
      std::ranges::lower_bound(sorted_ids_, key, {}, [&](uint32_t id) { return keys_[id]; });
  if (found == sorted_ids_.end() || keys_[*found] != key) return std::nullopt;
  return found - sorted_ids_.begin();
}

uint64_t CodedColumn::weight() const {
  const uint64_t numbers = sorted_ids_.size() + (samples_ ? samples_->size() : 0);
  return keys_.weight() + numbers * sizeof(uint32_t) + codes_.size();
}

void CodedColumn::save(const std::function<void(std::string_view block)>& write) const {
  constexpr size_t kSavedAtOnce = 1 << 20;
  std::string block;
  append_little(block, code_size_);
  append_little(block, value_count());
  write(block);
  write(codes_);
  for (uint32_t code = 0; code < value_count();) {
    for (block.clear(); code < value_count() && block.size() < kSavedAtOnce; ++code) {
      const std::string_view key = keys_[sorted_ids_[code]];
      append_little(block, static_cast<uint32_t>(key.size()));
      block += key;
    }
    write(block);
  }
}

CodedColumn CodedColumn::load(Type type, const std::function<std::string()>& read) {
  CodedColumn column(type);
  const std::string head = read();
  ByteReader counts(head);
  column.code_size_ = counts.little<uint8_t>();
  column.value_count_ = counts.little<uint32_t>();
  column.sorted_ids_.resize(column.value_count_);
  std::iota(column.sorted_ids_.begin(), column.sorted_ids_.end(), 0);
  column.codes_ = read();
  while (column.keys_.size() < column.value_count()) {
    const std::string block = read();
    for (ByteReader keys(block); keys.remaining() > 0;)
      column.keys_.append(keys.take(keys.little<uint32_t>()));
  }
  return column;
}

}  // namespace shardfs
