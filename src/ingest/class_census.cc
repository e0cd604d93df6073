#include "ingest/class_census.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/tables/read/name_list.h"
#include "ingest/unicode.h"

namespace shardfs {
namespace {

std::optional<int64_t> whole_number(const ValueView& number) {
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return std::get<int64_t>(number);
  if (std::trunc(*real) != *real || std::abs(*real) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(*real);
}

}  // namespace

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
  if (label) key.label = label_in(value_at(*label));
  return key;
}

ClassCensus ClassCensus::of(const Dataset& set) {
  ClassCensus census;
  const ClassColumns columns(set.schema());
  if (!columns.name) return census;
  // Classes mostly come in runs, so this takes far less than an entry for each sample.
  std::vector<std::pair<uint64_t, const std::string*>> runs;
  std::set<std::string, std::less<>> names;
  set.scan(*columns.name, [&](uint64_t sample, const ValueView& value) {
    const std::string_view name = columns.name_in(value);
    if (!runs.empty() && *runs.back().second == name) return;
    runs.emplace_back(sample, &*names.emplace(name).first);
  });
  for (const std::string& name : names) census.add({name}, 0);
  if (!columns.label || runs.empty()) return census;
  size_t run = 0;
  set.scan(*columns.label, [&](uint64_t sample, const ValueView& value) {
    while (run + 1 < runs.size() && runs[run + 1].first <= sample) ++run;
    census.add({*runs[run].second, whole_number(value)});
  });
  return census;
}

void ClassCensus::add(const ClassCensus& other) {
  for (const auto& [key, samples] : other.counts_) add(key, samples);
}

std::map<std::string, std::map<int64_t, uint64_t>> ClassCensus::votes() const {
  std::map<std::string, std::map<int64_t, uint64_t>> all;
  for (const auto& [key, samples] : counts_) {
    if (key.label) all[key.name][*key.label] += samples;
  }
  return all;
}

ClassCensus ClassCensus::normalised() const {
  ClassCensus merged;
  for (const auto& [key, samples] : counts_)
    merged.add({nfc(key.name), key.label, key.split}, samples);
  return merged;
}

std::map<std::string, int64_t> ClassCensus::labels() const {
  std::map<std::string, int64_t> winners;
  for (const auto& [name, counts] : votes()) {
    const auto samples = [](const auto& count) { return count.second; };
    winners[name] = std::ranges::max_element(counts, {}, samples)->first;
  }
  return winners;
}

std::vector<std::string> ClassCensus::disagreements(const ClassCensus& among) const {
  auto all = votes();
  all.erase("");
  // One folder for all is no class, and the labels then come from elsewhere.
  if (all.size() < 2) return {};
  const auto wanted = among.votes();
  std::vector<std::string> lines;
  for (const auto& [name, counts] : all) {
    if (counts.size() < 2 || !wanted.contains(name)) continue;
    std::vector<std::string> parts;
    for (const auto& [label, samples] : counts) {
      parts.push_back(fmt::format("{} ({})", label, count_of(samples, "sample")));
    }
    lines.push_back(fmt::format("class {} has several labels: {}", quote(name), some_of(parts)));
  }
  std::map<int64_t, std::vector<std::string>> owners;
  for (const auto& [name, label] : labels()) {
    if (!name.empty()) owners[label].push_back(name);
  }
  for (const auto& [label, names] : owners) {
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    if (names.size() < 2 || std::ranges::none_of(names, is_wanted)) continue;
    lines.push_back(fmt::format("label {} stands for several classes: {}", label, some_of(names)));
  }
  constexpr size_t kMostLines = 10;
  if (const size_t count = lines.size(); count > kMostLines + 1) {
    lines.resize(kMostLines);
    lines.push_back(fmt::format("names and labels disagree in {} more places", count - kMostLines));
  }
  return lines;
}

}  // namespace shardfs
