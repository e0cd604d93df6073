#include "ingest/edits/changed_rows.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"

namespace shardfs {

bool ChangedRows::keeps_sample(uint32_t sample) const {
  return (!is_copied_ || is_copied_(sample)) && !changes_.dropped.contains(set_.name_of(sample));
}

bool ChangedRows::keeps_column(size_t column) const {
  return std::ranges::count(changes_.dropped_columns, described(column).name) == 0;
}

std::optional<size_t> ChangedRows::find_column(std::string_view name) const {
  const auto column = set_.schema().find(name);
  return column && keeps_column(*column) ? column : std::nullopt;
}

std::optional<Value> readable_value(Cursor& cursor, uint32_t sample, size_t column) try {
  if (!cursor.has(sample, column)) return std::nullopt;
  return copy_of(cursor.value(sample, column));
} catch (const DataError&) {
  return std::nullopt;
}

std::optional<Value> ChangedRows::given(uint32_t sample, size_t column) const {
  const auto values = changes_.values.find(set_.name_of(sample));
  if (values == changes_.values.end()) return std::nullopt;
  const auto found = values->second.find(described(column).name);
  if (found == values->second.end() || std::holds_alternative<AbsentValue>(found->second))
    return std::nullopt;
  const auto* held = std::get_if<Value>(&found->second);
  Value value = held != nullptr ? *held : std::get<1>(found->second)();
  in_context(found->first, [&] { validate_value(described(column), value); });
  return value;
}

std::optional<Value> ChangedRows::changed(uint32_t sample, size_t column) {
  auto value = given(sample, column);
  if (!value) return std::nullopt;
  const auto old = before(sample, column);
  if (old && same_value(*old, *value)) return std::nullopt;
  return value;
}

std::optional<Value> ChangedRows::after(uint32_t sample, size_t column) {
  if (auto value = given(sample, column)) return value;
  return before(sample, column);
}

void ChangedRows::give(uint32_t sample, std::string_view column, NewValue value) {
  changes_.values[set_.name_of(sample)][std::string(column)] = std::move(value);
}

void ChangedRows::give_column(const std::string& column,
                              std::shared_ptr<const ColumnValues> values) {
  if (values->size() > 0) changes_.columns[column] = std::move(values);
}

void ChangedRows::for_each(const std::function<void(uint32_t sample)>& visit) {
  for (const auto& entry : changes_.values) {
    check_interrupt();
    const auto sample = set_.find(entry.first);
    if (sample && keeps_sample(*sample)) in_sample(*sample, [&] { visit(*sample); });
  }
}

void ChangedRows::in_sample(uint32_t sample, const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    reword(error, "{}: sample {:08}: {}", set_.path(), set_.name_of(sample), error.what());
  }
}

}  // namespace shardfs
