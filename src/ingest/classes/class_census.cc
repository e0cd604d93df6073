#include "ingest/classes/class_census.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/stored/stored_set.h"
#include "ingest/folders/listing.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

// Adds the classes of one sample's boxes that the list lacks.
void add_box_classes(const Schema& schema, const BoxColumns& columns,
                     const std::function<ValueView(size_t column)>& value_at, ClassList& classes) {
  const auto names = box_names_in(std::get<std::string_view>(value_at(*columns.annotations)));
  const auto is_known = [&](const std::string& name) { return classes.contains(nfc(name)); };
  if (!names || std::ranges::all_of(*names, is_known)) return;
  const std::vector<int64_t> labels = box_labels_in(
      schema.columns[*columns.labels].type, std::get<std::string_view>(value_at(*columns.labels)));
  for (size_t i = 0; i < std::min(names->size(), labels.size()); ++i)
    classes.emplace(nfc((*names)[i]), labels[i]);
}

}  // namespace

ClassCensus ClassCensus::of(const Dataset& set, IfDamaged if_damaged, const ShardRange& range) {
  ClassCensus census;
  const ClassColumns columns(set.schema());
  if (!columns.name) return census;
  const auto add_all = [&](const std::vector<ClassCount>& counts) {
    for (const auto& [name, label, samples] : counts) {
      census.add({name}, 0);
      if (columns.label) census.add({name, label}, samples);
    }
  };
  if (const auto* own = as_stored(set)) {
    for (size_t shard = range.first_shard; shard < std::min(range.end_shard, own->shard_count());
         ++shard)
      add_all(own->classes_in(shard, if_damaged));
  } else {
    add_all(count_classes(columns, [&](size_t column, const ValueSink& sink) {
      set.scan_range(column, range.first_sample, std::min(range.end_sample, set.size()), sink,
                     if_damaged);
    }));
  }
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

ClassList ClassCensus::labels() const {
  std::map<std::string, int64_t> winners;
  for (const auto& [name, counts] : votes()) {
    const auto samples = [](const auto& count) { return count.second; };
    winners[name] = std::ranges::max_element(counts, {}, samples)->first;
  }
  return winners;
}

ClassList ClassCensus::numbering() const {
  const auto all = normalised().votes();
  std::map<int64_t, uint64_t> by_label;
  for (const auto& [key, samples] : counts_) {
    if (key.label) by_label[*key.label] += samples;
  }
  std::map<std::string, int64_t> numbers;
  for (const auto& [name, counts] : all) {
    uint64_t own = 0;
    for (const auto& [label, samples] : counts) own += samples;
    for (const auto& [label, samples] : counts) {
      if (!name.empty() && 2 * samples > std::max(own, by_label[label])) numbers[name] = label;
    }
  }
  return numbers;
}

bool ClassCensus::is_one_to_one() const {
  std::set<int64_t> taken;
  return std::ranges::all_of(votes(), [&](const auto& entry) {
    const auto& [name, counts] = entry;
    return name.empty() || (counts.size() == 1 && taken.insert(counts.begin()->first).second);
  });
}

std::vector<std::string> ClassCensus::disagreements(const ClassCensus& among) const {
  auto all = votes();
  all.erase("");
  // If all samples share one folder, that is no class, and the labels come from elsewhere.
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

void ClassPairs::add(const std::string& name, int64_t label) {
  labels_[nfc(name)].insert(label);
  names_[label].insert(nfc(name));
}

std::string ClassPairs::clash(const std::string& name, int64_t label) const {
  const std::string own = nfc(name);
  if (const auto known = labels_.find(own); known != labels_.end()) {
    for (const int64_t other : known->second) {
      if (other != label)
        return fmt::format("class {} would have the labels {} and {}", quote(name), other, label);
    }
  }
  if (const auto known = names_.find(label); known != names_.end()) {
    for (const std::string& other : known->second) {
      if (other != own)
        return fmt::format("label {} would stand for {} and {}", label, quote(other), quote(name));
    }
  }
  return "";
}

ClassList box_classes_of(const Dataset& set, uint64_t first, uint64_t end) {
  ClassList classes;
  const BoxColumns columns(set.schema());
  if (!columns.annotations || !columns.labels) return classes;
  const auto reader = set.cursor();
  for (uint64_t sample = first; sample < std::min(end, set.size()); ++sample) {
    check_interrupt();
    if (!reader->has(sample, *columns.annotations) || !reader->has(sample, *columns.labels))
      continue;
    add_box_classes(
        set.schema(), columns, [&](size_t column) { return reader->value(sample, column); },
        classes);
  }
  return classes;
}

ClassList former_box_classes(const Dataset& set) {
  ClassList classes;
  for (const StoredSet* stored : stored_origins(set)) {
    const BoxColumns columns(stored->schema());
    if (!columns.annotations || !columns.labels) continue;
    // `check` reports a damaged history.
    refusal_of([&] {
      stored->visit_former_samples([&](uint32_t /*name*/, const FormerValue& former) {
        const auto text = former(*columns.annotations);
        const auto labels = former(*columns.labels);
        if (!text || !labels) return;
        add_box_classes(
            stored->schema(), columns,
            [&](size_t column) { return view_of(column == columns.annotations ? *text : *labels); },
            classes);
      });
    });
  }
  return classes;
}

}  // namespace shardfs
