#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/value.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

// What a sample says of its class.
struct ClassKey {
  std::string name = {};
  std::optional<int64_t> label = {};  // Empty unless it is a whole number.
  std::string split = {};

  auto operator<=>(const ClassKey&) const = default;
};

// Where a schema keeps those. MindSpore's converters keep the name only as the folder in file_name.
struct ClassColumns {
  explicit ClassColumns(const Schema& schema);

  ClassKey key_of(const std::function<ValueView(size_t column)>& value_at) const;
  std::string_view name_in(const ValueView& value) const;
  // Empty unless it is a whole number.
  std::optional<int64_t> label_in(const ValueView& value) const;

  std::optional<size_t> name;
  bool name_is_path = false;
  std::optional<size_t> label;
  std::optional<Type> label_element;  // If the label is an array of one.
  std::optional<size_t> split;
};

// Counts samples by class, label and split.
class ClassCensus {
 public:
  // Leaves out the splits.
  static ClassCensus of(const Dataset& set);

  void add(const ClassKey& key, uint64_t samples = 1) { counts_[key] += samples; }
  void add(const ClassCensus& other);
  const std::map<ClassKey, uint64_t>& counts() const { return counts_; }

  // With the spellings of a name that are equal under NFC as one class.
  ClassCensus normalised() const;
  // The label that most samples of each class have; of equals, the lowest.
  std::map<std::string, int64_t> labels() const;
  // A line for each class of `among` that has several labels, or shares its label with another.
  std::vector<std::string> disagreements(const ClassCensus& among) const;

 private:
  std::map<std::string, std::map<int64_t, uint64_t>> votes() const;

  std::map<ClassKey, uint64_t> counts_;
};

}  // namespace shardfs
