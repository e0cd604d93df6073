#include "ingest/classes/class_numbers.h"

#include <algorithm>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/open_dataset.h"
#include "formats/stored/stored_set.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/listing.h"
#include "ingest/tables/read/line_reader.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

bool is_label_number(std::string_view name) { return is_digits(name) || name == "-1"; }
bool is_named_class(const std::string& name) { return !name.empty() && !is_label_number(name); }

// A class that has lost its last sample keeps its label, unless another class has taken that. So
// does one that the shards only list.
void add_former_classes(const Dataset& set, bool has_pending_edits, ClassCensus& census) {
  const ClassColumns columns(set.schema());
  if (!columns.name || !columns.label) return;
  std::set<std::string> names = {""};
  std::set<int64_t> labels;
  for (const auto& [key, samples] : census.counts()) {
    names.insert(nfc(key.name));
    if (key.label) labels.insert(*key.label);
  }
  const auto add = [&](std::string_view name, std::optional<int64_t> label) {
    if (label && !labels.contains(*label) && names.insert(nfc(name)).second) {
      labels.insert(*label);
      census.add({std::string(name), label}, 0);
    }
  };
  if (has_pending_edits) {
    for (const auto& [name, label] : ClassCensus::of(set, IfDamaged::kSkip).labels())
      add(name, label);
  }
  // `check` reports a damaged history, which must not stop the set from growing.
  refusal_of([&] {
    if (as_stored(set) == nullptr) return;
    as_stored(set)->visit_former_samples([&](uint32_t /*name*/, const FormerValue& former) {
      const auto name = former(*columns.name);
      const auto label = name ? former(*columns.label) : std::nullopt;
      if (label) add(columns.name_in(view_of(*name)), columns.label_in(view_of(*label)));
    });
  });
  for (const ClassFeature& listed : set.provenance().features.classes) {
    if (listed.label_column != set.schema().columns[*columns.label].name) continue;
    for (size_t label = 0; label < listed.names.size(); ++label) {
      if (!listed.is_filler(label)) add(listed.names[label], label);
    }
  }
}

ClassList read_names(const TextFile& file) {
  LineReader lines(file);
  ClassList list;
  while (const auto name = lines.next_filled()) {
    if (list.empty()) refuse_heading(*name, lines.number());
    if (!list.emplace(nfc(*name), list.size()).second) {
      refuse("line {}: {} is named a second time", lines.number(), quote(*name));
    }
  }
  return list;
}

// Whether the text is JSON Lines, or a table whose header has `label` and `class_name`.
bool holds_rows(const TextFile& file) {
  LineReader lines(file);
  const std::string_view first = lines.next_filled().value_or("");
  return first.starts_with('{') || (first.find_first_of(",;\t") != std::string_view::npos &&
                                    first.find("label") != std::string_view::npos &&
                                    first.find("class_name") != std::string_view::npos);
}

ClassList classes_at(const std::string& path, const TableOptions& options, Context& context) {
  std::optional<TextFile> file;
  if (file_size(path, context)) file.emplace(open_bytes(path, context), options.encoding);
  const auto names = [&] { return in_context(path, [&] { return read_names(*file); }); };
  if (file && !may_be_set(*file->bytes) && !in_context(path, [&] { return holds_rows(*file); }))
    return names();
  const FoundSet found({path}, {}, context);
  if (file && !found.exists()) return names();
  const DatasetPtr set = found.open({.allows_plain = true});
  ClassList list = known_classes(*set, *set).normalised().labels();
  list.erase("");
  if (as_stored(*set) == nullptr) return list;
  list.merge(box_classes_of(*set));
  // It may have been given a list with classes of which it has no sample.
  list.merge(settings_for(*set, {}).class_list.value_or(ClassList()));
  return list;
}

}  // namespace

ClassCensus known_classes(const Dataset& set, const Dataset& edited, IfDamaged if_damaged,
                          std::vector<std::string>* notes) {
  ClassCensus census = ClassCensus::of(edited, if_damaged);
  const StoredSet* stored = as_stored(set);
  add_former_classes(set, &edited != &set, census);
  if (stored == nullptr) return census;
  const ClassColumns columns(set.schema());
  if (!columns.name || !columns.name_is_path || !columns.label) return census;

  // A converter's partitions share one numbering.
  std::vector<std::string> partitions;
  for (const auto& [file, other] : stored->other_partitions()) {
    census.add(ClassCensus::of(*other, if_damaged));
    partitions.push_back(file);
  }
  if (notes != nullptr && !partitions.empty())
    notes->push_back("classes are numbered together with the partitions " + some_of(partitions));
  return census;
}

void require_agreement(const ClassList& list, const ClassCensus& known) {
  std::map<int64_t, std::string_view> owners;
  for (const auto& [name, label] : list) owners[label] = name;
  for (const auto& [name, label] : known.normalised().labels()) {
    const auto listed = list.find(name);
    if (listed != list.end() && listed->second != label) {
      refuse(
          "classes: {} would be {}, but is {} in the set; `shardfs copy --classes` renumbers a set",
          quote(name), listed->second, label);
    }
    if (listed == list.end() && !name.empty() && owners.contains(label)) {
      refuse("classes: {} would be {}, which is {} in the set", quote(owners[label]), label,
             quote(name));
    }
  }
}

ClassNumbers::ClassNumbers(const Schema& schema, uint64_t samples, const ClassCensus& known,
                           const std::set<std::string>& given, const std::optional<ClassList>& list)
    : is_closed_(list.has_value()),
      has_class_names_(!ClassColumns(schema).name_is_path),
      is_new_set_(samples == 0 && known.counts().empty()),
      remembers_names_(samples == 0 || !ClassColumns(schema).label || ClassColumns(schema).name) {
  labels_[""] = -1;
  if (has_class_names_ || std::ranges::any_of(given, is_named_class)) {
    for (const auto& [name, label] : known.labels()) learn(name, label);
    for (const auto& [name, label] : known.normalised().labels()) learn(name, label);
  }
  for (const auto& [key, count] : known.counts())
    largest_ = std::max(largest_, key.label.value_or(-1));
  if (list) labels_.insert(list->begin(), list->end());
  number(given);
}

void ClassNumbers::learn(const std::string& class_name, int64_t label) {
  largest_ = std::max(largest_, label);
  if (labels_.try_emplace(class_name, label).second)
    are_own_labels_ &= parse_integer(class_name) == label;
}

void ClassNumbers::number(const std::set<std::string>& given) {
  if (is_closed_) return;
  std::set<std::string> classes;
  for (const std::string& name : given) classes.insert(nfc(name));
  // Numbered folders are their own labels unless names have made the labels a sequence.
  const bool keeps_numbers = is_new_set_ ? std::ranges::none_of(classes, is_named_class)
                                         : are_own_labels_ || !has_class_names_;
  for (const std::string& name : classes) {
    if (!keeps_numbers || !is_label_number(name)) continue;
    // One that overflows is refused when its row is made.
    const auto own = parse_integer<int32_t>(name);
    largest_ = std::max<int64_t>(largest_, own.value_or(-1));
    labels_.try_emplace(name, parse_integer(name).value_or(INT64_MAX));
  }
  if (!remembers_names_) return;
  for (const std::string& name : classes) {
    if (largest_ < INT64_MAX && !labels_.contains(name)) learn(name, largest_ + 1);
  }
}

TableField ClassNumbers::label_of(const std::string& class_name, const Column& label) const {
  auto found = labels_.find(class_name);
  if (found == labels_.end()) found = labels_.find(nfc(class_name));
  if (found == labels_.end() && is_closed_)
    refuse("{} is not in the list of classes", quote(class_name));
  if (label.type == Type::kString) return {class_name, FieldKind::kText};
  if (found == labels_.end()) {
    refuse(
        "the set keeps no class names, so name the folder {} by its number, or give classes=FILE",
        quote(class_name));
  }
  std::string text = is_label_number(class_name) && found->second == INT64_MAX
                         ? class_name
                         : std::to_string(found->second);
  if (label.is_array()) return {std::move(text), FieldKind::kList, {1}};
  return {std::move(text)};
}

void refuse_heading(std::string_view name, uint64_t line) {
  if (name.starts_with("# ") || is_one_of(name, {"class", "classes", "class_name", "class_names",
                                                 "class name", "class names", "names", "labels"}))
    refuse("line {}: {} is a heading, which would shift every label; remove it", line, quote(name));
}

ClassList read_class_list(const std::string& path, const TableOptions& options, Context& context) {
  return in_context("classes", [&] {
    ClassList list = classes_at(path, options, context);
    if (list.empty()) refuse("{}: it names no class with a label", path);
    return list;
  });
}

}  // namespace shardfs
