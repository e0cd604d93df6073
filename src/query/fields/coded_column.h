#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "dataset/dataset.h"
#include "query/fields/string_pool.h"

namespace shardfs {

// Holds every int64 and every double exactly, and their differences without overflow.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

inline Exact exact(const ValueView& number) {
  const auto* integer = std::get_if<int64_t>(&number);
  return integer != nullptr ? static_cast<Exact>(*integer) : std::get<double>(number);
}

// Text whose values take more bytes than this on average is never held whole, or kept on a disk.
constexpr uint64_t kLongText = 160;

// A single-valued column in memory: its distinct values in order, and each sample's place among
// them, its code. Strings sort by bytes. -0 counts as 0, and all NaNs as one value, the last.
class CodedColumn {
 public:
  static constexpr uint32_t kNoCode = UINT32_MAX;
  class Builder;
  class Feeder;

  Type type() const { return type_; }
  uint32_t value_count() const { return value_count_; }
  ValueView value(uint32_t code) const;
  // kNoCode for an absent value or a damaged row.
  uint32_t code(uint32_t sample) const {
    if (samples_) sample = std::ranges::lower_bound(*samples_, sample) - samples_->begin();
    const char* stored = codes_.data() + size_t{sample} * code_size_;
    if (code_size_ == 1) return load_little<uint8_t>(stored) - 1U;
    return (code_size_ == 2 ? load_little<uint16_t>(stored) : load_little<uint32_t>(stored)) - 1U;
  }
  // The value must be of the column's kind: integer, float or string.
  std::optional<uint32_t> find(const ValueView& value) const;
  uint64_t weight() const;
  // Whether the values are documents rather than labels or names.
  bool is_long_text() const;

  // A column that only tells which samples are alike, or their order. Each rank is kNoCode or less
  // than `count`. Its type is kInt64, and each code is its own value.
  static CodedColumn of_ranks(const std::vector<uint32_t>& ranks, uint32_t count);
  // Says that the samples were numbered by their places in this rising list. No others may be asked
  // about.
  void number_by(std::shared_ptr<const std::vector<uint32_t>> samples) {
    samples_ = std::move(samples);
  }

  // load() takes the blocks that save() gave, unharmed and in order.
  void save(const std::function<void(std::string_view block)>& write) const;
  static CodedColumn load(Type type, const std::function<std::string()>& read);

 private:
  explicit CodedColumn(Type type) : type_(type) {}

  Type type_;
  StringPool keys_;
  std::vector<uint32_t> sorted_ids_;
  uint32_t value_count_ = 0;
  std::shared_ptr<const std::vector<uint32_t>> samples_;
  // Each is its code + 1, in as few bytes as the last needs.
  std::string codes_;
  uint8_t code_size_ = sizeof(uint32_t);
};

// Takes the values through Feeders, from any threads. Throws ENOMEM before memory runs out.
class CodedColumn::Builder {
 public:
  // `name` is for errors.
  Builder(std::string name, Type type, uint64_t samples);

  CodedColumn finish();

 private:
  friend class Feeder;

  std::vector<uint32_t> ids_of(const StringPool& keys);

  std::string name_;
  std::mutex mutex_;
  CodedColumn column_;  // Its codes are ids until finish().
  uint64_t bytes_unchecked_ = 0;
};

// One thread's way into a Builder. It seldom takes the lock, and only for distinct values.
class CodedColumn::Feeder {
 public:
  explicit Feeder(Builder& builder) : builder_(builder) {}

  void add(uint64_t sample, const ValueView& value);
  // Call it after the last value.
  void flush();

 private:
  uint32_t id_of(const ValueView& value, std::string_view key);

  Builder& builder_;
  StringPool keys_;
  std::array<uint32_t, 1024> small_ids_ = {};  // Of the integers from 0: each id + 1.
  std::vector<std::pair<uint32_t, uint32_t>> samples_and_ids_;
  uint64_t bytes_ = 0;
};

// Throws ENOMEM unless the process can take this much more for the field.
void require_field_memory(std::string_view name, uint64_t bytes);

}  // namespace shardfs
