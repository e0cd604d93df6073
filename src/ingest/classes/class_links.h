#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ingest/classes/class_census.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/edits/changed_rows.h"

namespace shardfs {

// Which label goes with which class in a snapshot, and in the edits made since. It keeps a
// reference to the set, and scans two columns when it is first asked. Not thread-safe.
class ClassLinks {
 public:
  explicit ClassLinks(const Dataset& set) : set_(set), columns_(set.schema()) {}

  // For a new value of `label` or `class_name`: the other column, and what it must become. Empty
  // for another column, or if the set's labels do not go by its classes. A new class gets the next
  // label, and a new label is its own class's name. Throws if the set was made with a list that
  // has no such class, or if several classes have the label and the sample's `own` is not one.
  std::optional<std::pair<size_t, Value>> partner(size_t column, const Value& value,
                                                  const std::string& own = "");
  // The same for a class's name, also where the set keeps that only as the folder in file_name.
  std::optional<Value> label_of(const std::string& name);
  // Takes note of a pair that an edit has, as far as its halves are new.
  void learn(const Value& label, const Value& class_name);

  // False if the set lacks one of them, or a table gave labels that have nothing to do with them.
  bool do_labels_follow_classes();
  // Of the snapshot.
  const ClassCensus& census();

 private:
  std::string name_of(int64_t label, const std::string& own);
  // Returns whether either is new.
  bool add(int64_t label, const std::string& name);

  const Dataset& set_;
  const ClassColumns columns_;
  std::optional<ClassCensus> census_;
  std::optional<ClassNumbers> numbers_;  // Made with the census. They follow the edits.
  bool are_linked_ = false;
  std::optional<ClassList> list_;
  std::map<std::string, int64_t> labels_;                        // By NFC.
  std::map<int64_t, std::map<std::string, std::string>> names_;  // By NFC, the set's spelling.
};

// Makes `label` and `class_name` change together, whichever is set; ClassLinks has the rules. Where
// both are set, throws unless each class is left with one label of its own. Returns notes.
std::vector<std::string> complete_classes(ChangedRows& rows);

}  // namespace shardfs
