#pragma once

#include <set>
#include <string>

#include "formats/common/set_name.h"
#include "ingest/classes/class_census.h"
#include "ingest/tables/field.h"

// A set, and sets that are used together, must give a class one label, and a label one class.

namespace shardfs {

// The classes of `edited`, which is the set or what edits make of it, and of the other partitions
// that a converter wrote beside the set. Those that only its history has count no samples.
ClassCensus known_classes(const Dataset& set, const Dataset& edited,
                          IfDamaged if_damaged = IfDamaged::kFail,
                          std::vector<std::string>* notes = nullptr);

// Throws if the list gives a class of the set another label, or its label to another class.
void require_agreement(const ClassList& list, const ClassCensus& known);

// Gives class folders their labels, in agreement with the samples that the set already has.
class ClassNumbers {
 public:
  // The first two describe the set. `given` are the classes that need a label. With a list, no new
  // class gets one but from it.
  ClassNumbers(const Schema& schema, uint64_t samples, const ClassCensus& known,
               const std::set<std::string>& given, const std::optional<ClassList>& list);

  // Takes note of a class that the set has gained.
  void learn(const std::string& class_name, int64_t label);
  // Gives labels to more classes, in a time that does not depend on how many the set has.
  void number(const std::set<std::string>& given);

  // Throws if the class is outside the list, or the set could not remember a new number.
  TableField label_of(const std::string& class_name, const Column& label) const;

 private:
  ClassList labels_;  // By NFC, and by any other spelling that the set has.
  bool is_closed_;
  bool has_class_names_;
  bool is_new_set_;
  bool remembers_names_;        // Otherwise a new name cannot be given a number.
  bool are_own_labels_ = true;  // Whether each class so far is named by its label.
  int64_t largest_ = -1;
};

// Throws if the first line of a list of classes is a heading.
void refuse_heading(std::string_view name, uint64_t line);

// Reads `classes=`: a file with a name on each line, numbered from 0, or a set.
ClassList read_class_list(const std::string& path, const TableOptions& options, Context& context);

// Says where the sets of a union, or the shards of a set of another format, do not, and how to mend
// that. Empty if they do.
std::string numbering_conflict(const Dataset& set);
// Throws if there is one. It spares a remote set of another format, which would have to be fetched.
void require_one_numbering(const Dataset& set);

// Whether the schema has a class_name and a whole-number label, which have to agree.
bool has_labelled_classes(const Schema& schema);
// Says where added samples would break the agreement of a set that has it. Otherwise empty.
std::string label_conflict(const ClassCensus& known, const ClassCensus& added);

// Says so if the set of another split, as train.mindrecord is for val.mindrecord, has some of these
// classes and numbers them differently. Otherwise empty.
std::string neighbour_disagreement(const SetName& set, const ClassList& classes);

}  // namespace shardfs
