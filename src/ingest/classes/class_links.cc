#include "ingest/classes/class_links.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

// Whether most samples have their class's label. A single folder with several labels is no class.
bool do_most_agree(const ClassCensus& census) {
  const auto labels = census.labels();
  uint64_t agreeing = 0;
  uint64_t others = 0;
  for (const auto& [key, samples] : census.counts())
    (key.label && labels.at(key.name) == key.label ? agreeing : others) += samples;
  return others == 0 || (labels.size() > 1 && agreeing > others);
}

// A sample whose class or label is to differ.
struct ClassMove {
  uint32_t sample;
  ClassKey from;
  ClassKey to;
  std::optional<Value> label;
  std::optional<Value> name;
};

class ClassCompleter {
 public:
  // The set must have both columns.
  explicit ClassCompleter(ChangedRows& rows)
      : rows_(rows), columns_(rows.set().schema()), links_(rows.set()) {}

  std::vector<std::string> complete() {
    rows_.for_each([&](uint32_t sample) { find_move(sample); });
    if (moves_.empty()) return {};
    if (!links_.do_labels_follow_classes())
      return {"this set's labels do not go by class_name, so neither follows the other"};
    // Labels before names, so that no new class takes a label that another edit gives. New classes
    // are numbered in the order of their names, as folders are.
    std::ranges::stable_sort(moves_, {}, [](const ClassMove& move) {
      return std::tuple(!move.label, !move.name, std::string_view(move.to.name));
    });
    for (ClassMove& move : moves_) {
      check_interrupt();
      rows_.in_sample(move.sample, [&] { link(move); });
    }
    require_agreement();
    return new_classes();
  }

 private:
  void find_move(uint32_t sample) {
    ClassMove move{sample, {}, {}, rows_.given(sample, label_), rows_.given(sample, name_)};
    if (!move.label && !move.name) return;
    move.to = move.from = stored_class(sample);
    aim(move);
    const bool was_whole = rows_.before(sample, label_) && rows_.before(sample, name_);
    if (move.to != move.from || !was_whole) moves_.push_back(std::move(move));
  }

  ClassKey stored_class(uint32_t sample) {
    ClassKey key;
    if (auto name = rows_.before(sample, name_)) key.name = std::get<std::string>(std::move(*name));
    if (const auto label = rows_.before(sample, label_))
      key.label = columns_.label_in(view_of(*label));
    return key;
  }

  void aim(ClassMove& move) const {
    if (move.name) move.to.name = std::get<std::string>(*move.name);
    if (move.label) move.to.label = columns_.label_in(view_of(*move.label));
  }

  void link(ClassMove& move) {
    if (move.label && move.name) return links_.learn(*move.label, *move.name);
    const auto other = move.label ? links_.partner(label_, *move.label, move.to.name)
                                  : links_.partner(name_, move.to.name);
    if (!other) return;
    rows_.give(move.sample, rows_.described(other->first).name, other->second);
    (move.label ? move.name : move.label) = other->second;
    aim(move);
  }

  // The first move that makes a new pair which contradicts another, with the reason. A pair that
  // the set had before is not this edit's fault.
  std::optional<std::pair<uint32_t, std::string>> first_clash(
      const std::map<ClassKey, uint64_t>& counts) {
    ClassPairs pairs;
    pairs.add("", -1);
    for (const auto& [key, samples] : counts) {
      if (key.label && samples > 0) pairs.add(key.name, *key.label);
    }
    for (const ClassMove& move : moves_) {
      if (!move.to.label || links_.census().counts().contains(move.to)) continue;
      std::string clash = pairs.clash(move.to.name, *move.to.label);
      if (!clash.empty()) return std::pair(move.sample, std::move(clash));
    }
    return std::nullopt;
  }

  void require_agreement() {
    std::map<ClassKey, uint64_t> counts = links_.census().counts();
    const auto take_out = [&](const ClassKey& key) { counts[key] -= counts[key] > 0 ? 1 : 0; };
    for (const ClassMove& move : moves_) take_out(move.from);
    for (const ClassMove& move : moves_) ++counts[move.to];
    if (!first_clash(counts)) return;
    // Only now is it worth reading the samples that go, which may be all that contradict.
    for (uint32_t sample = 0; sample < rows_.set().size(); ++sample) {
      check_interrupt();
      if (!rows_.keeps_sample(sample)) take_out(stored_class(sample));
    }
    const auto clash = first_clash(counts);
    if (!clash) return;
    rows_.in_sample(clash->first, [&] {
      refuse(
          "{}; set only one of label and class_name (a table's other one takes --ignore), or set "
          "both for the whole class",
          clash->second);
    });
  }

  std::vector<std::string> new_classes() {
    const auto old = links_.census().normalised().labels();
    std::map<std::string, int64_t> labels;
    for (const ClassMove& move : moves_) {
      if (move.to.label && !move.to.name.empty()) labels.emplace(move.to.name, *move.to.label);
    }
    std::vector<std::string> added;
    for (const auto& [name, label] : labels) {
      if (!old.contains(nfc(name))) added.push_back(fmt::format("{} = {}", quote(name), label));
    }
    if (added.empty()) return {};
    return {"new classes: " + some_of(added)};
  }

  ChangedRows& rows_;
  const ClassColumns columns_;
  const size_t label_ = *columns_.label;
  const size_t name_ = *columns_.name;
  ClassLinks links_;
  std::vector<ClassMove> moves_;
};

}  // namespace

const ClassCensus& ClassLinks::census() {
  if (census_) return *census_;
  list_ = settings_for(set_, {}).class_list;
  // An edit is how a damaged label is mended, so that must not stop it.
  ClassCensus known = known_classes(set_, set_, IfDamaged::kSkip);
  are_linked_ = do_most_agree(known);
  labels_ = known.normalised().labels();
  for (const auto& [name, label] : known.labels()) names_[label].emplace(nfc(name), name);
  for (const auto& [name, label] : list_.value_or(ClassList())) {
    if (add(label, name)) known.add({name, label}, 0);
  }
  if (add(-1, "")) known.add({"", -1}, 0);
  numbers_.emplace(set_.schema(), set_.size(), known, std::set<std::string>(), list_);
  return census_.emplace(std::move(known));
}

bool ClassLinks::do_labels_follow_classes() {
  if (!columns_.label || !columns_.name) return false;
  census();
  return are_linked_;
}

bool ClassLinks::add(int64_t label, const std::string& name) {
  const bool is_new_name = labels_.try_emplace(nfc(name), label).second;
  const bool is_new_label = names_.insert({label, {{nfc(name), name}}}).second;
  if (numbers_) numbers_->learn(nfc(name), label);
  return is_new_name || is_new_label;
}

void ClassLinks::learn(const Value& label, const Value& class_name) {
  if (!do_labels_follow_classes()) return;
  if (const auto number = columns_.label_in(view_of(label)))
    add(*number, std::get<std::string>(class_name));
}

std::optional<std::pair<size_t, Value>> ClassLinks::partner(size_t column, const Value& value,
                                                            const std::string& own) {
  if (!columns_.label || !columns_.name || columns_.name_is_path) return std::nullopt;
  if (column == *columns_.name) {
    auto label = label_of(std::get<std::string>(value));
    if (!label) return std::nullopt;
    return std::pair(*columns_.label, std::move(*label));
  }
  if (column != *columns_.label || !do_labels_follow_classes()) return std::nullopt;
  const auto label = columns_.label_in(view_of(value));
  if (!label) refuse("no class has a label that is not whole; set class_name too");
  return std::pair(*columns_.name, Value(name_of(*label, own)));
}

std::optional<Value> ClassLinks::label_of(const std::string& name) {
  if (!columns_.label || !do_labels_follow_classes() || !numbers_) return std::nullopt;
  const Column& column = set_.schema().columns[*columns_.label];
  if (const auto known = labels_.find(nfc(name)); known != labels_.end())
    return to_value(column, {std::to_string(known->second)});
  numbers_->number({name});
  Value label = to_value(column, numbers_->label_of(name, column));
  learn(label, name);
  return label;
}

std::string ClassLinks::name_of(int64_t label, const std::string& own) {
  if (const auto known = names_.find(label); known != names_.end()) {
    if (known->second.contains(nfc(own))) return own;
    std::vector<std::string> names;
    for (const auto& [composed, name] : known->second) names.push_back(name);
    if (names.size() == 1) return names[0];
    refuse("label {} stands for several classes: {}; set class_name too", label, some_of(names));
  }
  if (list_) refuse("no class in the set's list has the label {}; set class_name too", label);
  std::string name = std::to_string(label);
  if (const auto taken = labels_.find(name); taken != labels_.end()) {
    refuse("no class has the label {}, and the class {} has {}; set class_name too", label,
           quote(name), taken->second);
  }
  add(label, name);
  return name;
}

std::vector<std::string> complete_classes(ChangedRows& rows) {
  const ClassColumns columns(rows.set().schema());
  if (!columns.label || !columns.name || columns.name_is_path) return {};
  if (!rows.keeps_column(*columns.label) || !rows.keeps_column(*columns.name)) return {};
  return ClassCompleter(rows).complete();
}

}  // namespace shardfs
