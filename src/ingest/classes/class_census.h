#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dataset/boxes/box_columns.h"
#include "dataset/class_columns.h"
#include "ingest/settings.h"

namespace shardfs {

// Shards that follow each other, and their samples.
struct ShardRange {
  size_t first_shard = 0;
  size_t end_shard = SIZE_MAX;
  uint64_t first_sample = 0;
  uint64_t end_sample = UINT64_MAX;
};

// Counts samples by class, label and split.
class ClassCensus {
 public:
  // Counts a set, or only some of its shards, without the splits.
  static ClassCensus of(const Dataset& set, IfDamaged if_damaged = IfDamaged::kFail,
                        const ShardRange& range = {});

  void add(const ClassKey& key, uint64_t samples = 1) { counts_[key] += samples; }
  void add(const ClassCensus& other);
  const std::map<ClassKey, uint64_t>& counts() const { return counts_; }

  // With the spellings of a name that are equal under NFC as one class.
  ClassCensus normalised() const;
  // The label that most samples of each class have; of equals, the lowest.
  ClassList labels() const;
  // The same, in NFC, for just the named classes that hold most of their label's samples and have
  // most of theirs under it. Where a table gave the labels, the folders' names are not among them.
  ClassList numbering() const;
  // Whether no named class has two labels, and no label two of them.
  bool is_one_to_one() const;
  // A line for each class of `among` that has several labels, or shares its label with another.
  std::vector<std::string> disagreements(const ClassCensus& among) const;

 private:
  std::map<std::string, std::map<int64_t, uint64_t>> votes() const;

  std::map<ClassKey, uint64_t> counts_;
};

// Classes' names with their labels, to find where they are not one to one. Names compare under NFC.
class ClassPairs {
 public:
  void add(const std::string& name, int64_t label);
  // In words, how this pair contradicts one that was added; empty if it does not.
  std::string clash(const std::string& name, int64_t label) const;

 private:
  std::map<std::string, std::set<int64_t>> labels_;
  std::map<int64_t, std::set<std::string>> names_;
};

// The label of each class that has a box in these samples. Empty for a set of another kind.
ClassList box_classes_of(const Dataset& set, uint64_t first = 0, uint64_t end = UINT64_MAX);
// The same for the samples that commits have dropped or changed.
ClassList former_box_classes(const Dataset& set);

}  // namespace shardfs
