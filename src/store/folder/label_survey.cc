#include "store/folder/label_survey.h"

#include <algorithm>
#include <set>

#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/typed/settled_types.h"

namespace shardfs {

bool has_arrow_type(const SourceFeatures& source, const Column& column) {
  const auto own = source.columns.find(column.name);
  return own != source.columns.end() && own->second->has_arrow_type &&
         own->second->column == column;
}

std::vector<LabelSurvey> labels_to_survey(const Schema& schema, const SourceFeatures& source) {
  std::vector<ClassFeature> listed = source.classes;
  const auto main = schema.find(kLabelColumn);
  if (std::ranges::count(listed, kLabelColumn, &ClassFeature::label_column) == 0 && main &&
      !has_arrow_type(source, schema.columns[*main]))
    listed.push_back({std::string(kLabelColumn), "", {}});
  const bool is_class_name_taken =
      std::ranges::count(listed, "class_name", &ClassFeature::name_column) > 0;
  std::vector<LabelSurvey> surveys;
  for (ClassFeature& feature : listed) {
    const auto label = schema.find(feature.label_column);
    if (!label || !schema.columns[*label].is_integer() || schema.columns[*label].is_array())
      continue;
    if (feature.name_column.empty()) {
      const bool is_main = feature.label_column == kLabelColumn && !is_class_name_taken;
      feature.name_column = is_main ? "class_name" : feature.label_column + "_class_name";
    }
    const auto name = find_string_column(schema, feature.name_column);
    if (name || !feature.names.empty()) surveys.push_back({std::move(feature), *label, name});
  }
  std::ranges::sort(surveys, {}, &LabelSurvey::label);
  return surveys;
}

std::vector<std::string> class_list_of(const LabelSurvey& survey,
                                       const std::map<int64_t, std::string>& given) {
  std::map<int64_t, std::string> by_label;
  std::set<std::string> taken;
  int64_t highest = -1;
  for (const ClassCount& count : survey.seen.counts()) {
    if (!count.label) continue;
    if (*count.label < -1) return {};
    highest = std::max(highest, *count.label);
    if (count.name.empty() || *count.label < 0) continue;
    if (!by_label.emplace(*count.label, count.name).second || !taken.insert(count.name).second)
      return {};
  }
  const auto add_listed = [&](int64_t label, const std::string& name) {
    if (label >= 0 && !by_label.contains(label) && taken.insert(name).second)
      by_label[label] = name;
  };
  for (const auto& [label, name] : given) add_listed(label, name);
  for (size_t label = 0; label < survey.listed.names.size(); ++label)
    add_listed(static_cast<int64_t>(label), survey.listed.names[label]);
  constexpr int64_t kMostGaps = 100'000;
  if (by_label.empty() || survey.has_too_many) return {};
  highest = std::max(highest, by_label.rbegin()->first);
  if (highest > std::ssize(by_label) + kMostGaps) return {};
  std::vector<std::string> names;
  for (int64_t label = 0; label <= highest; ++label) {
    const auto known = by_label.find(label);
    std::string name = known != by_label.end() ? known->second : std::to_string(label);
    while (known == by_label.end() && taken.contains(name)) name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

bool list_gives_names(const LabelSurvey& survey, const std::vector<std::string>& names) {
  return std::ranges::all_of(survey.seen.counts(), [&](const ClassCount& count) {
    const int64_t label = count.label.value_or(-1);
    return count.name == (label >= 0 && label < std::ssize(names) ? names[label] : "");
  });
}

void keep_names_that_come_back(const Schema& schema, std::vector<ClassFeature>& classes) {
  auto main = std::ranges::find(classes, kLabelColumn, &ClassFeature::label_column);
  if (main == classes.end()) main = classes.begin();
  for (auto each = classes.begin(); each != classes.end(); ++each) {
    const bool has_long_name = each->name_column == each->label_column + "_class_name";
    const bool comes_back = each != main
                                ? has_long_name
                                : each->name_column == "class_name" ||
                                      (has_long_name && schema.find("class_name").has_value());
    each->is_implied = each->is_implied && comes_back;
  }
}

}  // namespace shardfs
