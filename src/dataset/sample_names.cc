#include "dataset/sample_names.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/fail.h"

namespace shardfs {
namespace {

// The first run that ends past the name.
NameRuns::const_iterator run_reaching(const NameRuns& runs, uint32_t name) {
  return std::ranges::upper_bound(runs, name, {}, &NameRun::end);
}

// Appends the parts of `runs` that lie between the two names.
void append_between(NameRuns& out, const NameRuns& runs, uint32_t first, uint32_t end) {
  if (first == end) return;
  for (auto run = run_reaching(runs, first); run != runs.end() && run->first < end; ++run)
    append_run(out, {std::max(run->first, first), std::min(run->end, end), run->time});
}

}  // namespace

void append_run(NameRuns& runs, NameRun run) {
  if (run.first == run.end) return;
  if (!runs.empty() && runs.back().end == run.first && runs.back().time == run.time) {
    runs.back().end = run.end;
  } else {
    runs.push_back(run);
  }
}

const NameRun* run_holding(const NameRuns& runs, uint32_t name) {
  const auto run = run_reaching(runs, name);
  return run != runs.end() && run->first <= name ? &*run : nullptr;
}

NameRuns overlay_runs(const NameRuns& below, const NameRuns& above) {
  NameRuns result;
  uint32_t done = 0;
  for (const NameRun& run : above) {
    append_between(result, below, done, run.first);
    append_run(result, run);
    done = run.end;
  }
  append_between(result, below, done, UINT32_MAX);
  return result;
}

NameRuns overlay_runs(std::span<const NameRuns> layers) {
  if (layers.size() < 2) return layers.empty() ? NameRuns() : layers[0];
  const size_t half = layers.size() / 2;
  return overlay_runs(overlay_runs(layers.subspan(half)), overlay_runs(layers.first(half)));
}

NameRuns sample_runs(const Dataset& set) {
  NameRuns runs;
  for (uint32_t first = 0; first < set.size();) {
    const uint32_t name = set.name_of(first);
    // Names rise with positions, so the end of the run can be searched for.
    uint32_t last = first;
    for (uint32_t end = set.size(), step = 1; last + 1 < end; step = std::min(2 * step, 1U << 30)) {
      const uint32_t probe = last + std::min(step, (end - last) / 2);
      (set.name_of(probe) - name == probe - first ? last : end) = probe;
    }
    runs.push_back({name, name + (last - first) + 1, NameRun::kUnchanged});
    first = last + 1;
  }
  return runs;
}

timespec time_from_nanoseconds(int64_t time) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t rest = time % kSecond;
  return rest < 0 ? timespec{time / kSecond - 1, rest + kSecond} : timespec{time / kSecond, rest};
}

SampleNames::SampleNames(NameRuns runs) : runs_(std::move(runs)) {
  std::erase_if(runs_, [](const NameRun& run) { return run.is_absent(); });
  for (const NameRun& run : runs_) first_samples_.add(run.end - run.first);
}

size_t SampleNames::run_of(uint32_t sample) const {
  if (sample >= size()) fail(ERANGE, "no sample {}; the set has {}", sample, size());
  return first_samples_.part_of(sample);
}

uint32_t SampleNames::name_of(uint32_t sample) const {
  if (runs_.empty() || runs_.back().end == size()) return sample;
  const size_t run = run_of(sample);
  return runs_[run].first + (sample - first_samples_[run]);
}

std::optional<uint32_t> SampleNames::find(uint32_t name) const {
  const NameRun* run = run_holding(runs_, name);
  if (run == nullptr) return std::nullopt;
  return first_samples_[run - runs_.data()] + (name - run->first);
}

uint32_t SampleNames::count_below(uint32_t name) const {
  const auto run = run_reaching(runs_, name);
  if (run == runs_.end()) return size();
  return first_samples_[run - runs_.begin()] + (std::max(name, run->first) - run->first);
}

NameRuns SampleNames::within(const NameRuns& wanted) const {
  NameRuns absent;
  NameRuns present;
  for (const NameRun& run : wanted) {
    append_run(absent, {run.first, run.end, NameRun::kAbsent});
    append_between(present, runs_, run.first, run.end);
  }
  return overlay_runs(absent, present);
}

std::string sample_name(const Dataset& set, uint32_t sample) {
  return fmt::format("{:08}", set.name_of(sample));
}

}  // namespace shardfs
