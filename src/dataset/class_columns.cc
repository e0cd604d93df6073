#include "dataset/class_columns.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

std::optional<int64_t> whole_number(const ValueView& number) {
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return std::get<int64_t>(number);
  if (std::trunc(*real) != *real || std::abs(*real) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(*real);
}

}  // namespace

bool has_folder_names(const ShardFacts& shard) {
  return std::ranges::any_of(shard.details, [](const auto& detail) {
    return std::string_view(detail.first) == kFolderNamesDetail;
  });
}

ClassColumns::ClassColumns(const Schema& schema)
    : name(find_string_column(schema, "class_name")),
      name_is_path(!name && schema.find("label")),
      split(find_string_column(schema, "split")) {
  if (name_is_path) name = find_string_column(schema, "file_name");
  const auto found = schema.find("label");
  if (!found) return;
  const Column& column = schema.columns[*found];
  if (column.is_number() && is_single_valued(column)) label = found;
  if (column.is_array()) label_element = column.type;
}

std::string_view ClassColumns::name_in(const ValueView& value) const {
  const auto text = std::get<std::string_view>(value);
  return name_is_path ? base_name(parent_of(text)) : text;
}

std::optional<int64_t> ClassColumns::label_in(const ValueView& value) const {
  return whole_number(
      label_element ? element_at(*label_element, std::get<std::string_view>(value), 0) : value);
}

ClassKey ClassColumns::key_of(const std::function<ValueView(size_t)>& value_at) const {
  ClassKey key;
  if (name) key.name = name_in(value_at(*name));
  if (split) key.split = std::get<std::string_view>(value_at(*split));
  // The folder of a split is no class.
  if (name_is_path && equal_ignoring_case(key.name, key.split)) key.name.clear();
  if (label) key.label = label_in(value_at(*label));
  return key;
}

void ClassCounter::add(std::string_view name, std::optional<int64_t> label, uint64_t samples) {
  auto named = counts_.find(name);
  if (named == counts_.end()) named = counts_.try_emplace(std::string(name)).first;
  const auto [count, is_new] = named->second.try_emplace(label, 0);
  count->second += samples;
  size_ += is_new ? 1 : 0;
}

std::vector<ClassCount> ClassCounter::counts() const {
  std::vector<ClassCount> all;
  all.reserve(size_);
  for (const auto& [name, labels] : counts_) {
    for (const auto& [label, samples] : labels) all.push_back({name, label, samples});
  }
  return all;
}

std::vector<ClassCount> count_classes(
    const ClassColumns& columns, const std::function<void(size_t column, const ValueSink&)>& scan) {
  ClassCounter counter;
  // Classes mostly come in runs, so this takes far less than an entry for each sample.
  struct ClassNameRun {
    uint64_t first;
    uint64_t end;
    const std::string* name;
  };
  std::vector<ClassNameRun> runs;
  std::set<std::string, std::less<>> names;
  scan(columns.name.value(), [&](uint64_t sample, const ValueView& value) {
    const std::string_view name = columns.name_in(value);
    if (!columns.label) return counter.add(name, std::nullopt);
    if (runs.empty() || runs.back().end != sample || *runs.back().name != name)
      runs.push_back({sample, sample, &*names.emplace(name).first});
    ++runs.back().end;
  });
  if (!columns.label || runs.empty()) return counter.counts();
  size_t run = 0;
  scan(*columns.label, [&](uint64_t sample, const ValueView& value) {
    while (run + 1 < runs.size() && runs[run + 1].first <= sample) ++run;
    if (sample >= runs[run].first && sample < runs[run].end)
      counter.add(*runs[run].name, whole_number(value));
  });
  return counter.counts();
}

}  // namespace shardfs
