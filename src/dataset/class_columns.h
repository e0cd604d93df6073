#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/dataset.h"

namespace shardfs {

// What a sample says of its class.
struct ClassKey {
  std::string name = {};
  std::optional<int64_t> label = {};  // Empty unless it is a whole number.
  std::string split = {};

  auto operator<=>(const ClassKey&) const = default;
};

// The key of a detail of a shard whose `class_name` is only the folder of each file, while its
// labels come from elsewhere. The two need not agree.
constexpr const char* kFolderNamesDetail = "class_name_from";
bool has_folder_names(const ShardFacts& shard);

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

struct ClassCount {
  std::string name;
  std::optional<int64_t> label;  // Empty unless there is one that is a whole number.
  uint64_t samples = 0;

  bool operator==(const ClassCount&) const = default;
};

class ClassCounter {
 public:
  void add(std::string_view name, std::optional<int64_t> label, uint64_t samples = 1);
  // How many counts there are.
  size_t size() const { return size_; }
  // By name, and then by label.
  std::vector<ClassCount> counts() const;

 private:
  std::map<std::string, std::map<std::optional<int64_t>, uint64_t>, std::less<>> counts_;
  size_t size_ = 0;
};

// Of the samples that `scan` goes through, which must have a name.
std::vector<ClassCount> count_classes(
    const ClassColumns& columns, const std::function<void(size_t column, const ValueSink&)>& scan);

}  // namespace shardfs
