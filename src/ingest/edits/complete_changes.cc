#include "ingest/edits/complete_changes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "ingest/edits/class_links.h"
#include "ingest/tables/read/name_list.h"

namespace shardfs {
namespace {

using SampleValues = decltype(Changes::values)::mapped_type;

// A sample whose class or label is to differ.
struct ClassMove {
  uint32_t sample;               // Its name.
  std::optional<ClassKey> from;  // Empty if its row is damaged.
  ClassKey to;
  std::optional<Value> label;
  std::optional<Value> name;
};

class ClassCompleter {
 public:
  // The set must have both columns.
  ClassCompleter(const Dataset& set, size_t label, size_t name)
      : set_(set), columns_(set.schema()), label_(label), name_(name), links_(set) {}

  std::vector<std::string> complete(Changes& changes) {
    std::vector<ClassMove> moves = find_moves(changes);
    if (moves.empty()) return {};
    if (!links_.do_labels_follow_classes())
      return {"this set's labels do not go by class_name, so neither follows the other"};
    // Labels before names, so that no new class takes a label that another edit gives. New classes
    // are numbered in the order of their names, as folders are.
    std::ranges::stable_sort(moves, {}, [](const ClassMove& move) {
      return std::tuple(!move.label, !move.name, std::string_view(move.to.name));
    });
    for (ClassMove& move : moves) {
      check_interrupt();
      in_sample(move.sample, [&] { link(move, changes.values[move.sample]); });
    }
    return notes_on(moves);
  }

 private:
  const Column& column(size_t position) const { return set_.schema().columns[position]; }

  void in_sample(uint32_t name, const std::function<void()>& work) const {
    in_context(fmt::format("{}: sample {:08}", set_.path(), name), work);
  }

  std::vector<ClassMove> find_moves(const Changes& changes) const {
    std::vector<ClassMove> moves;
    const auto cursor = set_.cursor();
    for (const auto& entry : changes.values) {
      check_interrupt();
      const auto sample = set_.find(entry.first);
      if (!sample || changes.dropped.contains(entry.first)) continue;
      in_sample(entry.first, [&] {
        ClassMove move{
            entry.first, {}, {}, given(entry.second, label_), given(entry.second, name_)};
        if (!move.label && !move.name) return;
        move.from = stored_class(*cursor, *sample);
        move.to = move.from.value_or(ClassKey());
        aim(move);
        if (move.to != move.from) moves.push_back(std::move(move));
      });
    }
    return moves;
  }

  std::optional<Value> given(const SampleValues& values, size_t position) const {
    const auto found = values.find(column(position).name);
    if (found == values.end()) return std::nullopt;
    const auto* held = std::get_if<Value>(&found->second);
    Value value = held != nullptr ? *held : std::get<1>(found->second)();
    in_context(found->first, [&] { validate_value(column(position), value); });
    return value;
  }

  std::optional<ClassKey> stored_class(Cursor& cursor, uint32_t sample) const {
    try {
      ClassKey key;
      if (cursor.has(sample, name_)) key.name = columns_.name_in(cursor.value(sample, name_));
      if (cursor.has(sample, label_)) key.label = columns_.label_in(cursor.value(sample, label_));
      return key;
    } catch (const Error& error) {
      if (error.is_unavailable()) throw;
      return std::nullopt;
    }
  }

  void aim(ClassMove& move) const {
    if (move.name) move.to.name = std::get<std::string>(*move.name);
    if (move.label) move.to.label = columns_.label_in(view_of(*move.label));
  }

  void link(ClassMove& move, SampleValues& values) {
    if (move.label && move.name) return links_.learn(*move.label, *move.name);
    const auto other = move.label ? links_.partner(label_, *move.label, move.to.name)
                                  : links_.partner(name_, move.to.name);
    if (!other) return;
    values[column(other->first).name] = other->second;
    (move.label ? move.name : move.label) = other->second;
    aim(move);
  }

  std::vector<std::string> notes_on(const std::vector<ClassMove>& moves) {
    std::map<ClassKey, uint64_t> counts = links_.census().counts();
    ClassCensus moved;
    for (const ClassMove& move : moves) {
      if (move.from && counts[*move.from] > 0) --counts[*move.from];
      ++counts[move.to];
      moved.add(move.to);
    }
    ClassCensus after;
    for (const auto& [key, samples] : counts) {
      if (samples > 0) after.add(key, samples);
    }
    moved = moved.normalised();
    std::vector<std::string> notes = after.normalised().disagreements(moved);
    if (!notes.empty())
      notes.emplace_back("give only one of label and class_name, and the other follows");
    const auto old = links_.census().normalised().labels();
    std::vector<std::string> added;
    for (const auto& [name, label] : moved.labels()) {
      if (!name.empty() && !old.contains(name))
        added.push_back(fmt::format("{} = {}", quote(name), label));
    }
    if (!added.empty()) notes.insert(notes.begin(), "new classes: " + some_of(added));
    return notes;
  }

  const Dataset& set_;
  const ClassColumns columns_;
  const size_t label_;
  const size_t name_;
  ClassLinks links_;
};

}  // namespace

std::vector<std::string> complete_changes(const Dataset& set, Changes& changes) {
  const ClassColumns columns(set.schema());
  if (!columns.label || !columns.name || columns.name_is_path) return {};
  for (const size_t column : {*columns.label, *columns.name}) {
    if (std::ranges::count(changes.dropped_columns, set.schema().columns[column].name) > 0)
      return {};
  }
  return ClassCompleter(set, *columns.label, *columns.name).complete(changes);
}

}  // namespace shardfs
