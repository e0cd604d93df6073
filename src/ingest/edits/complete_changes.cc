#include "ingest/edits/complete_changes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/class_numbers.h"
#include "ingest/remembered.h"
#include "ingest/tables/read/name_list.h"
#include "ingest/unicode.h"

namespace shardfs {
namespace {

constexpr std::string_view kLabelName = "label";
constexpr std::string_view kClassName = "class_name";

using SampleValues = decltype(Changes::values)::mapped_type;

// Whether labels go by the classes at all. They do not where a table gave them to one big folder.
bool labels_follow_classes(const ClassCensus& census) {
  const auto labels = census.labels();
  uint64_t agreeing = 0;
  uint64_t others = 0;
  for (const auto& [key, samples] : census.counts())
    (key.label && labels.at(key.name) == key.label ? agreeing : others) += samples;
  return others == 0 || (labels.size() > 1 && agreeing > others);
}

// Gives labels their classes' names.
class ClassNames {
 public:
  ClassNames(const ClassCensus& census, const std::optional<ClassList>& list)
      : labels_(census.labels()), is_closed_(list.has_value()) {
    for (const auto& [name, label] : labels_) names_[label].emplace(nfc(name), name);
    for (const auto& [name, label] : list.value_or(ClassList()))
      names_.insert({label, {{name, name}}});
    names_.insert({-1, {{"", ""}}});
  }

  // `own` is the sample's class so far, which settles a label that several have.
  std::string name_of(int64_t label, const std::string& own) const {
    const auto found = names_.find(label);
    if (found == names_.end()) return new_name(label);
    if (found->second.contains(nfc(own))) return own;
    std::vector<std::string> names;
    for (const auto& [composed, name] : found->second) names.push_back(name);
    if (names.size() == 1) return names[0];
    refuse("label {} stands for several classes: {}; set class_name too", label, some_of(names));
  }

 private:
  std::string new_name(int64_t label) const {
    if (is_closed_)
      refuse("no class in the set's list has the label {}; set class_name too", label);
    std::string name = std::to_string(label);
    if (const auto taken = labels_.find(name); taken != labels_.end()) {
      refuse("no class has the label {}, and the class {} has {}; set class_name too", label,
             quote(name), taken->second);
    }
    return name;
  }

  std::map<std::string, int64_t> labels_;
  std::map<int64_t, std::map<std::string, std::string>> names_;  // By NFC, as the set spells them.
  bool is_closed_;
};

class Completer {
 public:
  Completer(const Dataset& set, Changes& changes)
      : set_(set), changes_(changes), classes_(set.schema()), cursor_(set.cursor()) {
    for (const Column& column : set.schema().columns) columns_.emplace(column.name, &column);
    for (const std::string& name : changes.dropped_columns) columns_.erase(name);
    const auto is_kept = [&](std::optional<size_t> column) {
      return column && columns_.contains(set.schema().columns[*column].name);
    };
    has_classes_ = is_kept(classes_.label) && is_kept(classes_.name);
    for (const AddedColumn& added : changes.added_columns)
      columns_.emplace(added.column.name, &added.column);
    if (classes_.name_is_path && columns_.contains(kClassName)) has_classes_ = false;
  }

  Completion run(const KnownClasses* known) {
    for_each_sample([&](uint32_t name, SampleValues& values) { examine(name, values); });
    if (!moves_.empty()) {
      std::optional<KnownClasses> own;
      link(known != nullptr ? *known : own.emplace(set_));
    }
    for (auto entry = changes_.values.begin(); entry != changes_.values.end();) {
      if (has_classes_ && classes_.name_is_path) entry->second.erase(std::string(kClassName));
      entry = entry->second.empty() ? changes_.values.erase(entry) : std::next(entry);
    }
    return std::move(result_);
  }

 private:
  // A sample whose class or label is to differ.
  struct Move {
    std::optional<ClassKey> from;  // Empty if its row is damaged.
    ClassKey to;
    bool has_name;
    bool has_label;
  };

  void for_each_sample(const std::function<void(uint32_t, SampleValues&)>& visit) {
    for (auto& [name, values] : changes_.values) {
      check_interrupt();
      try {
        if (!changes_.dropped.contains(name)) visit(name, values);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kRefused) throw;
        result_.refused.push_back({fmt::format("{:08}", name), error.what()});
        values.clear();
        moves_.erase(name);
      }
    }
  }

  void for_each_move(const std::function<void(Move&, SampleValues&)>& visit) {
    for_each_sample([&](uint32_t name, SampleValues& values) {
      if (const auto move = moves_.find(name); move != moves_.end()) visit(move->second, values);
    });
  }

  void examine(uint32_t name, SampleValues& values) {
    const auto sample = set_.find(name);
    if (!sample) refuse("the set has no such sample");
    for (auto& entry : values) {
      const bool is_class =
          has_classes_ && (entry.first == kLabelName || entry.first == kClassName);
      if (const auto* fetch = std::get_if<1>(&entry.second); fetch != nullptr && is_class)
        entry.second = (*fetch)();
      const Column& column = column_named(entry.first);
      if (const auto* value = std::get_if<Value>(&entry.second))
        in_context(column.name, [&] { validate_value(column, *value); });
    }
    const auto label = values.find(kLabelName);
    const auto class_name = values.find(kClassName);
    Move move{{}, {}, class_name != values.end(), label != values.end()};
    if (!has_classes_ || (!move.has_name && !move.has_label)) return;
    move.from = stored_class(*sample);
    move.to = move.from.value_or(ClassKey());
    if (move.has_name) move.to.name = std::get<std::string>(std::get<Value>(class_name->second));
    if (move.has_label) move.to.label = classes_.label_in(view_of(std::get<Value>(label->second)));
    if (move.to != move.from) moves_.emplace(name, std::move(move));
  }

  const Column& column_named(const std::string& name) const {
    static const Column folder{std::string(kClassName), Type::kString};
    if (const auto found = columns_.find(name); found != columns_.end()) return *found->second;
    if (has_classes_ && name == kClassName) return folder;
    refuse("the set has no column {}", quote(name));
  }

  std::optional<ClassKey> stored_class(uint32_t sample) const {
    try {
      ClassKey key;
      if (classes_.name && cursor_->has(sample, *classes_.name))
        key.name = classes_.name_in(cursor_->value(sample, *classes_.name));
      if (classes_.label && cursor_->has(sample, *classes_.label))
        key.label = classes_.label_in(cursor_->value(sample, *classes_.label));
      return key;
    } catch (const Error& error) {
      if (error.is_unavailable()) throw;
      return std::nullopt;
    }
  }

  // The census once the moves that have both their halves are made.
  ClassCensus census_after(const ClassCensus& before) const {
    std::map<ClassKey, uint64_t> counts = before.counts();
    for (const auto& [name, move] : moves_) {
      if (!move.has_name || !move.has_label) continue;
      if (move.from && counts[*move.from] > 0) --counts[*move.from];
      ++counts[move.to];
    }
    ClassCensus census;
    for (const auto& [key, samples] : counts) {
      if (samples > 0) census.add(key, samples);
    }
    return census;
  }

  void link(const KnownClasses& known) {
    if (!labels_follow_classes(known.census)) {
      if (!classes_.name_is_path)
        result_.notes.emplace_back("this set's labels do not go by class_name, so neither follows");
      return;
    }
    // A class that a move empties still has its label for the others.
    ClassCensus census = census_after(known.census);
    const auto kept = census.labels();
    for (const auto& [key, samples] : known.census.counts()) {
      if (!kept.contains(key.name)) census.add(key, samples);
    }
    if (!classes_.name_is_path) give_names(census, known.list);
    give_labels(census, known.list);
    if (!classes_.name_is_path) describe(known.census);
  }

  // Adds the new classes to the census.
  void give_names(ClassCensus& census, const std::optional<ClassList>& list) {
    const ClassNames names(census, list);
    for_each_move([&](Move& move, SampleValues& values) {
      if (move.has_name) return;
      if (!move.to.label) refuse("the label is no class's, as it is not whole; set class_name too");
      move.to.name = names.name_of(*move.to.label, move.to.name);
      move.has_name = true;
      values[std::string(kClassName)] = Value(move.to.name);
      census.add(move.to);
    });
  }

  void give_labels(const ClassCensus& census, const std::optional<ClassList>& list) {
    std::set<std::string> given;
    for (const auto& [name, move] : moves_) {
      if (!move.has_label) given.insert(move.to.name);
    }
    const ClassNumbers numbers(set_, census, given, list);
    const Column& column = column_named(std::string(kLabelName));
    for_each_move([&](Move& move, SampleValues& values) {
      if (move.has_label) return;
      const Value label = to_value(column, numbers.label_of(move.to.name, column));
      move.to.label = classes_.label_in(view_of(label));
      move.has_label = true;
      values[column.name] = label;
    });
  }

  void describe(const ClassCensus& before) {
    ClassCensus moved;
    for (const auto& [name, move] : moves_) moved.add(move.to);
    moved = moved.normalised();
    const auto old = before.normalised().labels();
    std::vector<std::string> added;
    for (const auto& [name, label] : moved.labels()) {
      if (!name.empty() && !old.contains(name))
        added.push_back(fmt::format("{} = {}", quote(name), label));
    }
    if (!added.empty()) result_.notes.push_back("new classes: " + some_of(added));
    const auto lines = census_after(before).normalised().disagreements(moved);
    result_.notes.insert(result_.notes.end(), lines.begin(), lines.end());
    if (!lines.empty())
      result_.notes.emplace_back("set only one of label and class_name, and the other follows");
  }

  const Dataset& set_;
  Changes& changes_;
  const ClassColumns classes_;
  const std::unique_ptr<Cursor> cursor_;
  std::map<std::string_view, const Column*> columns_;  // As the changes leave them.
  bool has_classes_ = false;
  std::map<uint32_t, Move> moves_;
  Completion result_;
};

ClassCensus census_with_partitions(const Dataset& set) {
  const auto* own = dynamic_cast<const ShardSet*>(&set);
  std::vector<std::string> notes;
  return own != nullptr ? known_classes(*own, notes) : ClassCensus::of(set);
}

}  // namespace

KnownClasses::KnownClasses(const Dataset& set)
    : census(census_with_partitions(set)), list(settings_for(set, {}).class_list) {}

Completion complete_changes(const Dataset& set, Changes& changes, const KnownClasses* known) {
  return Completer(set, changes).run(known);
}

}  // namespace shardfs
