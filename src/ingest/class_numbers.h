#pragma once

#include <map>
#include <set>
#include <string>

#include "ingest/table/field.h"
#include "store/shard_set.h"

namespace shardfs {

// Gives class folders their labels, in agreement with the samples that the set already has.
class ClassNumbers {
 public:
  // `classes` are the folders that need a label.
  ClassNumbers(const ShardSet& set, const std::set<std::string>& classes);

  // Throws if the class has no number and the set could not remember a new one.
  Field label_of(const std::string& class_name, const Column& label) const;

 private:
  void learn(const ShardSet& set, size_t label, bool has_named_class);

  std::map<std::string, int64_t> labels_;
  int64_t largest_ = -1;
  bool can_number_ = true;
};

}  // namespace shardfs
