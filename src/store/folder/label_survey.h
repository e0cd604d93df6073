#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/class_columns.h"
#include "dataset/dataset.h"

// Finds the lists of classes that new shards give Hugging Face's readers.
namespace shardfs {

// A column of labels that may become a ClassLabel, with the names that the rows give them.
struct LabelSurvey {
  void add(std::string_view text, std::optional<int64_t> number) {
    constexpr size_t kMostClasses = 1'000'000;
    if (seen.size() < kMostClasses) seen.add(text, number);
    has_too_many = seen.size() == kMostClasses;
  }

  ClassFeature listed;  // What the source or the set says, if anything.
  size_t label = 0;
  std::optional<size_t> name = {};
  ClassCounter seen = {};
  bool has_too_many = false;
};

// Whether the source gave the column, as it is, a type of Arrow's.
bool has_arrow_type(const SourceFeatures& source, const Column& column);

// They are in the order of their columns, and have seen no row yet.
std::vector<LabelSurvey> labels_to_survey(const Schema& schema, const SourceFeatures& source);

// A name for each number from 0 to the highest label; a gap's is its number. Empty unless names and
// labels agree one to one, and are not mostly gaps. Listed classes give way to the samples'.
std::vector<std::string> class_list_of(const LabelSurvey& survey,
                                       const std::map<int64_t, std::string>& given);

// Whether each row's name is the one that a reader finds in the list.
bool list_gives_names(const LabelSurvey& survey, const std::vector<std::string>& names);

// A reader calls the names of `label`, or else of the first ClassLabel, `class_name`.
void keep_names_that_come_back(const Schema& schema, std::vector<ClassFeature>& classes);

}  // namespace shardfs
