#include "store/fork/fork_change.h"

#include <algorithm>
#include <ctime>

#include "base/files/file.h"
#include "base/interrupt.h"
#include "dataset/schema.h"
#include "formats/fork/state_difference.h"

namespace shardfs {
namespace {

std::optional<Value> value_to_put(const Column& column, const NewValue& given) {
  if (const auto* held = std::get_if<Value>(&given)) return value_to_store(column, *held);
  if (const auto* read = std::get_if<std::function<Value()>>(&given))
    return value_to_store(column, (*read)());
  return std::nullopt;
}

// A damaged value differs from all, so that it can be replaced.
bool has_already(Cursor& cursor, Cell cell, const std::optional<Value>& value) try {
  if (!cursor.has(cell.sample, cell.column)) return !value;
  return value &&
         value_bytes(cursor.value(cell.sample, cell.column)) == value_bytes(view_of(*value));
} catch (const DataError&) {
  return false;
}

bool has_other_values(SlotReader& one, SlotReader& other, uint32_t slot, const Schema& schema) try {
  return std::ranges::any_of(schema.columns, [&](const Column& column) {
    return !same_entry(one.entry(slot, column), other.entry(slot, column)) &&
           !same_or_absent(one.value(slot, column), other.value(slot, column));
  });
} catch (const DataError&) {
  return true;
}

}  // namespace

ForkChange::ForkChange(const ForkSet& set, ForkAppender& out, Progress progress)
    : set_(set),
      out_(out),
      progress_(std::move(progress)),
      next_(set.state()),
      schema_(set.schema()) {
  next_.commit = {.number = set.last_commit() + 1, .time = current_time(), .samples = set.size()};
  next_.previous = set.file().head();
}

uint32_t ForkChange::slot_of(uint32_t name) const {
  const auto slot = set_.order().slot_named(name);
  if (!slot || set_.order().dropped().contains(*slot))
    refuse("{}: there is no sample {:08}", set_.path(), name);
  return *slot;
}

ForkColumnWriter& ForkChange::writer_of(const Column& column) {
  if (const auto found = writers_.find(column.name); found != writers_.end()) return found->second;
  const ForkColumn* held = next_.find(column.name);
  return writers_
      .try_emplace(column.name, set_.file(), held != nullptr ? *held : ForkColumn{column},
                   nanoseconds(next_.commit.time), out_)
      .first->second;
}

void ForkChange::apply(const Delta& delta) {
  if (!delta.dropped_columns.empty() || !delta.added_columns.empty())
    in_context(set_.path(), [&] { change_columns(delta); });
  drop(delta.dropped);
  put_values(delta);
  next_.commit.changed = changes_columns_ ? next_.commit.samples : changed_.size();
}

void ForkChange::change_columns(const Delta& delta) {
  schema_ = changed_schema(schema_, delta);
  for (const std::string& name : delta.dropped_columns) {
    const ForkColumn* held = next_.find(name);
    const bool is_of_base = set_.found_base().set->schema().find(name) &&
                            std::ranges::count(next_.dropped_columns, name) == 0;
    if (held != nullptr) next_.columns.erase(next_.columns.begin() + (held - next_.columns.data()));
    if (is_of_base) next_.dropped_columns.push_back(name);
  }
  for (const AddedColumn& added : delta.added_columns) {
    ForkColumn held{added.column, next_.commit.number, added.is_indexed};
    if (added.fill) {
      const Value fill =
          in_context(added.column.name, [&] { return value_to_store(added.column, *added.fill); });
      std::string buffer;
      held.fill = ApartValue::write(stored_form(added.column, view_of(fill), buffer), out_);
      held.fill_end = next_.slots;
    }
    next_.columns.push_back(std::move(held));
  }
  changes_columns_ = true;
  next_.columns_time = nanoseconds(next_.commit.time);
}

void ForkChange::drop(const NameSet& names) {
  // Without gaps in the base's names, each name is its slot, and a large drop needs no second copy.
  const bool are_slots = set_.names_given() == next_.slots;
  NameSet slots;
  InterruptPoll poll;
  names.for_each_run([&](uint32_t first, uint32_t end) {
    poll();
    if (are_slots && set_.size() == next_.slots && end <= next_.slots) return;
    for (uint32_t name = first; name < end; ++name) {
      const uint32_t slot = slot_of(name);
      if (!are_slots) slots.insert(slot);
    }
  });
  next_.drops = DroppedSlots::with_more(&set_.file(), next_.drops, are_slots ? names : slots, out_);
  next_.commit.dropped = names.size();
  next_.commit.samples -= names.size();
}

void ForkChange::put_values(const Delta& delta) {
  std::map<std::string_view, std::vector<uint32_t>> names;  // By column.
  for (const auto& [name, values] : delta.values) {
    if (delta.dropped.contains(name)) continue;
    for (const auto& entry : values) names[entry.first].push_back(name);
  }
  for (const auto& entry : delta.columns) names.try_emplace(entry.first);
  for (const auto& entry : names) {
    const size_t column =
        in_context(set_.path(), [&] { return require_column(schema_, entry.first); });
    put_column(schema_.columns[column], delta, entry.second);
  }
}

// `names` are the samples that Delta::values has for the column.
void ForkChange::put_column(const Column& column, const Delta& delta,
                            const std::vector<uint32_t>& names) {
  ForkColumnWriter& writer = writer_of(column);
  const auto put = [&](uint32_t slot, const ValueView* value) {
    writer.put(slot, value);
    if (!changes_columns_) changed_.insert(slot);
  };
  const ForkColumn* held = next_.find(column.name);
  const bool is_new = held != nullptr && held->added_by == next_.commit.number;
  const auto stored = is_new ? std::nullopt : set_.schema().find(column.name);
  const auto cursor = set_.cursor();
  auto next = names.begin();
  const auto put_single_before = [&](uint64_t end) {
    for (; next != names.end() && *next < end; ++next) {
      check_interrupt();
      if (progress_) progress_("comparing", next - names.begin(), names.size());
      const uint32_t slot = slot_of(*next);
      const auto value =
          in_context(fmt::format("{}: sample {:08}, column {}", set_.path(), *next, column.name),
                     [&] { return value_to_put(column, delta.values.at(*next).at(column.name)); });
      const uint32_t sample = set_.order().dropped().kept_below(slot);
      if (stored && has_already(*cursor, {sample, static_cast<uint32_t>(*stored)}, value)) continue;
      const ValueView view = value ? view_of(*value) : ValueView();
      put(slot, value ? &view : nullptr);
    }
  };
  if (const auto whole = delta.columns.find(column.name); whole != delta.columns.end()) {
    uint64_t done = 0;
    whole->second->visit([&](uint32_t name, const ValueView& value) {
      if (progress_ && ++done % 4096 == 0) progress_("writing", done, whole->second->size());
      put_single_before(name);
      if (!delta.dropped.contains(name) && (next == names.end() || *next != name))
        put(slot_of(name), &value);
    });
  }
  put_single_before(UINT64_MAX);
}

void ForkChange::restore(uint64_t commit) {
  const ForkState& now = set_.state();
  const ForkState past = set_.state_at(commit);
  const StateDifference difference(set_.file(), now, past);
  NameSet later;
  later.insert(past.slots, now.slots);
  next_.drops = DroppedSlots::with_more(&set_.file(), past.drops, later, out_);
  next_.dropped_columns = past.dropped_columns;
  next_.columns = past.columns;
  next_.columns_time = past.columns_time;
  const Dataset& base = *set_.found_base().set;
  schema_ = in_context(set_.path(), [&] { return next_.schema_over(base.schema()); });
  changes_columns_ = difference.changes_columns;

  CommitRecord& record = next_.commit;
  record.samples = past.commit.samples;
  record.added = difference.added.size();
  record.dropped = difference.dropped.size();
  if (changes_columns_) {
    record.changed = record.samples - record.added;
    return;
  }
  const auto below = base.cursor();
  SlotReader before(set_.file(), now, *below);
  SlotReader after(set_.file(), past, *below);
  for (const uint32_t slot : difference.rewritten) {
    check_interrupt();
    const bool stays = !set_.order().dropped().contains(slot) && !difference.dropped.contains(slot);
    if (stays && has_other_values(before, after, slot, schema_)) ++record.changed;
  }
}

void ForkChange::add(const RowSource& rows) {
  if (rows.size() == 0) return;
  if (next_.commit.samples + rows.size() > kMaxSamples ||
      set_.names_given() + rows.size() > kMaxNames)
    fail(EFBIG, "{}: a set has at most {} samples, and {} names", set_.path(), kMaxSamples,
         kMaxNames);
  std::vector<ForkColumnWriter*> writers;
  writers.reserve(schema_.columns.size());
  for (const Column& column : schema_.columns) writers.push_back(&writer_of(column));
  rows.read_cells(0, rows.size(),
                  [&](uint64_t row, std::span<const std::optional<ValueView>> cells) {
                    for (size_t i = 0; i < writers.size(); ++i) {
                      if (cells[i]) writers[i]->put(next_.slots, &*cells[i]);
                    }
                    ++next_.slots;
                    ++next_.commit.added;
                    ++next_.commit.samples;
                    if (progress_) progress_("writing", row + 1, rows.size());
                  });
}

std::optional<ForkState> ForkChange::finish() {
  const CommitRecord& record = next_.commit;
  if (record.added + record.dropped + record.changed == 0 && !changes_columns_) return std::nullopt;
  for (ForkColumn& held : next_.columns) {
    if (auto writer = writers_.extract(held.column.name)) held = writer.mapped().finish();
  }
  for (auto& [name, writer] : writers_) {
    if (ForkColumn held = writer.finish(); held.values) next_.columns.push_back(std::move(held));
  }
  return std::move(next_);
}

}  // namespace shardfs
