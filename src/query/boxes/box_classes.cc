#include "query/boxes/box_classes.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "media/unicode.h"
#include "query/boxes/object_record.h"

namespace shardfs {
namespace {

// What some samples say of their classes.
struct ClassSurvey {
  void add_annotations(std::string_view text) {
    const AnnotationParts parts(text);
    for (const std::string_view record : json_items(parts.categories)) {
      if (auto name = json_string_in(json_member_text(record, "name")))
        categories.try_emplace(std::move(*name), record);
    }
    for (JsonParts files(parts.other); const auto file = files.next();)
      other_files.emplace(file->key);
    is_of_coco |= parts.is_of_coco();
    if (find_text(parts.objects, "keypoints") == std::string_view::npos) return;
    for (const std::string_view object : json_items(parts.objects))
      add_points(ObjectRecord(object));
  }

  void add_points(const ObjectRecord& record) {
    const std::vector<double> numbers = json_numbers_in(record.keypoints);
    if (numbers.empty()) return;
    point_numbers.insert(numbers.size());
    if (!record.is_of_yolo()) return;
    lacks_visibility |= numbers.size() % 3 != 0;
    for (size_t i = 2; i < numbers.size(); i += 3)
      lacks_visibility |= numbers[i] != 0 && numbers[i] != 1 && numbers[i] != 2;
  }

  void merge(ClassSurvey& other) {
    for (auto& [label, own] : other.names) names[label].merge(own);
    categories.merge(other.categories);
    other_files.merge(other.other_files);
    point_numbers.merge(other.point_numbers);
    is_of_coco |= other.is_of_coco;
    lacks_visibility |= other.lacks_visibility;
  }

  std::map<int64_t, std::set<std::string>> names;  // By label.
  std::map<std::string, std::string> categories;
  std::set<std::string> other_files;
  std::set<size_t> point_numbers;
  bool is_of_coco = false;
  bool lacks_visibility = false;
};

// The samples' tags count from 0.
ClassSurvey survey_samples(const Dataset& set, const std::vector<WantedSample>& samples) {
  const BoxColumns columns(set.schema());
  ClassSurvey survey;
  std::vector<std::vector<int64_t>> labels(samples.size());
  std::vector<std::vector<std::string>> names(samples.size());
  std::vector<WantedColumn> wanted;
  const auto take_labels = [&](uint64_t nth, const ValueView& value) {
    labels[nth] = box_labels_in(set.schema().columns[*columns.labels].type,
                                std::get<std::string_view>(value));
  };
  const auto take_annotations = [&](uint64_t nth, const ValueView& value) {
    auto own = box_names_in(std::get<std::string_view>(value));
    if (!own) return;
    names[nth] = std::move(*own);
    try {
      survey.add_annotations(std::get<std::string_view>(value));
    } catch (const DataError&) {
      // Whatever shows the sample reports it.
    }
  };
  if (columns.labels) wanted.push_back({*columns.labels, take_labels});
  if (columns.annotations) wanted.push_back({*columns.annotations, take_annotations});
  set.read_values(samples, wanted, [](const Error&) {});
  for (size_t nth = 0; nth < samples.size(); ++nth) {
    for (size_t i = 0; i < labels[nth].size(); ++i) {
      std::set<std::string>& known = survey.names[labels[nth][i]];
      if (names[nth].size() != labels[nth].size()) continue;
      const std::string& name = names[nth][i];
      if (!name.empty() && !known.contains(name) && !is_unnamed_class(name, labels[nth][i]))
        known.insert(name);
    }
  }
  return survey;
}

ClassSurvey survey_set(const Dataset& set) {
  ClassSurvey whole;
  std::mutex mutex;
  std::map<size_t, ClassSurvey> parts;
  visit_in_tasks({0, set.size()}, [&](size_t task, uint64_t, const std::vector<WantedSample>& own) {
    ClassSurvey part = survey_samples(set, own);
    const std::lock_guard lock(mutex);
    parts[task] = std::move(part);
  });
  for (auto& [task, part] : parts) whole.merge(part);
  return whole;
}

// Under `classes=` the labels are the list's, and no longer those ids.
bool are_labels_category_ids(const BoxClasses& classes) {
  std::set<std::pair<int64_t, std::string>> named;
  std::set<std::string> names;
  for (const auto& [label, each] : classes.by_label) {
    named.emplace(label, each.name);
    names.insert(each.name);
  }
  return std::ranges::all_of(classes.categories, [&](const auto& category) {
    const auto id = json_number_in(json_member_text(category.second, "id"));
    return !names.contains(category.first) ||
           named.contains(
               {static_cast<int64_t>(std::clamp(id.value_or(-1), -1.0, 1e18)), category.first});
  });
}

// COCO's ids have gaps that mean nothing. Other labels are their own numbers, and a gap among them
// is a class with no box. Where no description lists the classes, a gap among ids may be such a
// class too, and closing it would shift the numbers whenever a class loses its last box.
void number_box_classes(BoxClasses& classes) {
  constexpr int64_t kLargestOwnNumber = 65535;
  auto& all = classes.by_label;
  const int64_t last = all.empty() ? 0 : all.rbegin()->first;
  const bool keeps_labels = !classes.has_category_ids && last <= kLargestOwnNumber;
  for (int64_t label = 0; (keeps_labels || all.empty()) && label <= last; ++label)
    all.try_emplace(label, BoxClasses::NumberedClass{std::to_string(label)});
  uint32_t next = 0;
  const bool keeps_gaps = classes.facts.classes.empty() && last <= kLargestOwnNumber;
  for (auto& [label, each] : all) each.number = keeps_gaps ? static_cast<uint32_t>(label) : next++;
}

void settle_points(const ClassSurvey& survey, BoxClasses& classes) {
  const std::vector<double> shape =
      json_numbers_in(json_member_text(classes.facts.yolo, "kpt_shape"));
  const bool is_stated = shape.size() == 2 && shape[0] >= 1 && shape[0] <= UINT16_MAX &&
                         (shape[1] == 2 || shape[1] == 3);
  std::set<size_t> numbers = survey.point_numbers;
  if (is_stated) numbers.insert(static_cast<size_t>(shape[0] * shape[1]));
  classes.numbers_per_point = (is_stated ? shape[1] == 2 : survey.lacks_visibility) ? 2 : 3;
  if (numbers.size() != 1) return;
  if (*numbers.begin() % classes.numbers_per_point != 0) classes.numbers_per_point = 3;
  if (*numbers.begin() % classes.numbers_per_point == 0)
    classes.point_count = *numbers.begin() / classes.numbers_per_point;
}

BoxClasses classes_of_set(const Dataset& set) {
  ClassSurvey survey = survey_set(set);
  BoxClasses classes;
  classes.facts = DetectionFacts::of(set.schema());
  for (const auto& [label, name] : classes.facts.classes) classes.by_label[label].name = name;
  for (const auto& [label, names] : survey.names) {
    if (label < 0) continue;
    std::string& name = classes.by_label[label].name;
    if (!names.empty()) name = *names.begin();
    if (name.empty()) name = std::to_string(label);
    // Spellings that differ only in their accents' bytes are one class to every commit.
    const auto is_other = [&](const std::string& each) { return nfc(each) != nfc(name); };
    const auto other = std::ranges::find_if(names, is_other);
    if (other != names.end() && classes.conflict.empty())
      classes.conflict =
          fmt::format("label {} is both {} and {}", label, quote(name), quote(*other));
  }
  classes.categories = std::move(survey.categories);
  classes.other_files = std::move(survey.other_files);
  classes.has_category_ids =
      (survey.is_of_coco || !classes.facts.coco_files.empty()) && are_labels_category_ids(classes);
  number_box_classes(classes);
  settle_points(survey, classes);
  return classes;
}

// Until the commit, a sample's names need not be those of its new labels.
BoxClasses with_pending_labels(BoxClasses classes, const Catalog& catalog) {
  std::vector<WantedSample> samples;
  for (const ChangedSample& change : catalog.changes())
    samples.push_back({change.sample, static_cast<uint32_t>(samples.size())});
  std::set<std::string> taken;
  for (const auto& [label, each] : classes.by_label) taken.insert(each.name);
  for (const auto& [label, names] : survey_samples(catalog.set(), samples).names) {
    if (label < 0) continue;
    std::string& name = classes.by_label[label].name;
    if (names.size() == 1 && !taken.contains(*names.begin())) name = *names.begin();
    if (name.empty()) name = std::to_string(label);
  }
  number_box_classes(classes);
  return classes;
}

}  // namespace

std::shared_ptr<const BoxClasses> BoxClasses::of(const Catalog& catalog) {
  // A step such as @resize leaves the classes as they are, and its values cost more.
  if (const Catalog* before = catalog.reshaped_from()) {
    const BoxColumns own(catalog.set().schema());
    const BoxColumns old(before->set().schema());
    if (own.labels && old.labels && own.annotations.has_value() == old.annotations.has_value() &&
        catalog.source_of(*own.labels) == before->source_of(*old.labels))
      return of(*before);
  }
  return catalog.cached<BoxClasses>("box classes", [&] {
    const Catalog* stored = catalog.unchanged();
    return stored != nullptr ? with_pending_labels(*of(*stored), catalog)
                             : classes_of_set(catalog.set());
  });
}

const BoxClasses::NumberedClass& BoxClasses::at(int64_t label) const {
  const auto found = by_label.find(label);
  if (found == by_label.end()) refuse("a box has the label {}, which is that of no class", label);
  return found->second;
}

int64_t BoxClasses::category_id(int64_t label) const {
  const int64_t number = at(label).number;
  return has_category_ids ? label : number + 1;
}

uint64_t BoxClasses::weight() const {
  uint64_t bytes = 256 * by_label.size();
  for (const auto& [name, record] : categories) bytes += record.size();
  for (const auto& file : facts.coco_files) bytes += file.members.size();
  return bytes;
}

}  // namespace shardfs
