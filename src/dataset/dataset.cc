#include "dataset/dataset.h"

#include <mutex>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/bulk/hints.h"

namespace shardfs {
namespace {

// A damaged page fails all its samples alike, so a run of one error is one problem.
CheckResult check_samples(const Dataset& set, uint64_t first, uint64_t end,
                          const std::function<void()>& on_sample) {
  CheckResult result;
  std::string fault;
  uint64_t since = first;
  const auto turn_to = [&](uint64_t sample, std::string_view next) {
    if (next == fault) return;
    if (!fault.empty()) {
      result.add(since + 1 == sample ? fmt::format("{} (sample {:08})", fault, set.name_of(since))
                                     : fmt::format("{} (samples {:08} to {:08})", fault,
                                                   set.name_of(since), set.name_of(sample - 1)));
    }
    fault = next;
    since = sample;
  };
  const auto cursor = set.cursor();
  for (uint64_t sample = first; sample < end; ++sample) {
    try {
      cursor->verify(sample);
      turn_to(sample, "");
    } catch (const DataError& error) {
      turn_to(sample, error.what());
    }
    on_sample();
  }
  turn_to(end, "");
  return result;
}

}  // namespace

void CheckResult::add(std::string problem) {
  ++problem_count;
  if (problems.size() < kMostListed) problems.push_back(std::move(problem));
}

void Provenance::leave(std::string path, std::string_view reason) {
  auto alike = std::ranges::find(left, reason, &LeftFiles::reason);
  if (alike == left.end()) alike = left.insert(alike, {std::string(reason)});
  if (++alike->count <= LeftFiles::kMostListed) alike->paths.push_back(std::move(path));
}

CheckResult Dataset::check(const Progress& progress) const {
  const std::vector<ShardFacts> shards = shard_facts();
  PartStarts firsts;
  for (const ShardFacts& shard : shards) firsts.add(shard.samples);
  std::mutex mutex;
  uint64_t done = 0;
  std::vector<CheckResult> results(shards.size());
  parallel_for(shards.size(), core_count(), [&](size_t id) {
    results[id] = check_samples(*this, firsts[id], firsts[id + 1], [&] {
      if (!progress) return;
      const std::lock_guard lock(mutex);
      progress("checking", ++done, size());
    });
  });
  CheckResult all;
  for (size_t id = 0; id < shards.size(); ++id) {
    if (!shards[id].damage.empty()) all.add(shards[id].damage);
    all.problem_count += results[id].problem_count - results[id].problems.size();
    for (std::string& problem : results[id].problems) all.add(std::move(problem));
  }
  return all;
}

bool FormatSet::is_remote() const { return is_url(path()); }

void Dataset::refuse_commit(uint64_t commit) const {
  refuse("{}: has no history, so no commit {}", path(), commit);
}

uint32_t Dataset::count_below(uint32_t name) const {
  uint32_t low = 0;
  for (uint32_t high = size(); low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (name_of(middle) < name) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

uint64_t Dataset::scan_range(size_t column, uint64_t first, uint64_t end, const ValueSink& sink,
                             IfDamaged if_damaged) const {
  constexpr uint64_t kSamplesAtOnce = 256 << 10;
  const Column& described = schema().columns[column];
  const ValueSink with_element = [&](uint64_t sample, const ValueView& array) {
    sink(sample, element_at(described.type, std::get<std::string_view>(array), 0));
  };
  const WantedColumn wanted{column, described.is_array() ? with_element : sink};
  uint64_t failures = 0;
  const DamageSink on_damage = [&](const Error& error) {
    if (if_damaged == IfDamaged::kFail) rethrow(error);
    if (failures++ == 0) log_line(error.what());
  };
  std::vector<WantedSample> samples;
  for (auto next = static_cast<uint32_t>(first); next < end;) {
    samples.resize(std::min(kSamplesAtOnce, end - next));
    for (WantedSample& sample : samples) sample.sample = sample.tag = next++;
    read_values(samples, {&wanted, 1}, on_damage);
  }
  if (failures > 1)
    log_line(fmt::format("{}: {} damaged in all", path(), count_of(failures, "row")));
  return failures;
}

std::vector<std::string> shard_paths(const Dataset& set) {
  std::vector<std::string> paths;
  for (ShardFacts& shard : set.shard_facts()) paths.push_back(std::move(shard.path));
  return paths;
}

uint64_t usual_sample_bytes(const Dataset& set) {
  uint64_t bytes = 0;
  uint64_t samples = 0;
  for (const ShardFacts& shard : set.shard_facts()) {
    bytes += shard.stored_bytes;
    samples += shard.samples;
  }
  return std::max<uint64_t>(bytes / std::max<uint64_t>(samples, 1), 1);
}

void require_position(const Dataset& set, uint64_t sample) {
  if (sample >= set.size())
    fail(ERANGE, "{}: no sample {}; the set has {}", set.path(), sample, set.size());
}

std::optional<uint32_t> FormatSet::find(uint32_t name) const {
  return name < size() ? std::optional(name) : std::nullopt;
}

uint64_t FormatSet::names_given() const {
  return size() == 0 ? 0 : name_of(size() - 1) + uint64_t{1};
}

void FormatSet::read_values(std::span<const WantedSample> samples,
                            std::span<const WantedColumn> columns,
                            const DamageSink& on_damage) const {
  constexpr uint64_t kFewestHinted = 8;
  constexpr uint64_t kWindowBytes = 4 << 20;
  constexpr uint64_t kMostCells = 32 << 10;
  const auto reader = cursor();
  if (samples.size() < kFewestHinted || columns.empty() || !is_remote())
    return reader->read_values(samples, columns, on_damage);
  // A server is asked for each window while the one before is read.
  if (usual_bytes_ == 0) usual_bytes_ = usual_sample_bytes(*this);
  const uint64_t window = std::min(kWindowBytes / usual_bytes_, kMostCells / columns.size()) + 1;
  std::vector<size_t> positions(columns.size());
  std::ranges::transform(columns, positions.begin(), &WantedColumn::column);
  std::vector<uint32_t> coming;
  for (uint64_t first = 0, hinted = 0; first < samples.size(); first += window) {
    for (coming.clear(); hinted < std::min(first + 2 * window, samples.size()); ++hinted)
      coming.push_back(samples[hinted].sample);
    if (!coming.empty()) hint_at(*this, coming, positions);
    reader->read_values(samples.subspan(first, std::min(window, samples.size() - first)), columns,
                        on_damage);
  }
}

void Cursor::read_values(std::span<const WantedSample> samples,
                         std::span<const WantedColumn> columns, const DamageSink& on_damage) {
  for (const auto [sample, tag] : samples) {
    for (const auto& [column, sink] : columns) {
      ValueView found;
      try {
        if (!has(sample, column)) continue;
        found = value(sample, column);
      } catch (const DataError& error) {
        on_damage(error);
        continue;
      }
      sink(tag, found);
    }
  }
}

std::span<const ValueView> Cursor::scalars(uint64_t sample) {
  const std::vector<Column>& columns = set_.schema().columns;
  read_scalars_.resize(columns.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    if (!columns[column].is_blob() && has(sample, column))
      read_scalars_[column] = value(sample, column);
  }
  return read_scalars_;
}

ValueView Cursor::single_value(uint64_t sample, size_t column) {
  const std::vector<Column>& columns = set_.schema().columns;
  const ValueView whole = value(sample, column);
  // A cursor may offer scalars of its own past the schema.
  if (column >= columns.size() || !columns[column].is_array()) return whole;
  return element_at(columns[column].type, std::get<std::string_view>(whole), 0);
}

void Cursor::verify(uint64_t sample) {
  for (size_t column = 0; column < set_.schema().columns.size(); ++column) {
    if (has(sample, column)) value(sample, column);
  }
}

Row Cursor::row(uint64_t sample) {
  Row values(set_.schema().columns.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = copy_of(value(sample, i));
  return values;
}

}  // namespace shardfs
