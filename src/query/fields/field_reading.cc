#include "query/fields/field_reading.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files/direct_reads.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/system/limits.h"

namespace shardfs {
namespace {

// More than the cores where those are few, as a thread that waits for a read leaves its core idle.
size_t reading_threads(uint64_t memory_of_each = 64 << 20) {
  constexpr size_t kReadsInFlight = 8;
  return std::clamp<size_t>(usable_memory() / memory_of_each, 1,
                            std::max(core_count(), kReadsInFlight));
}

bool may_matter(const ValueBounds& known, const RangeTest& matters) {
  if (known.range && !matters(view_of(known.range->first), view_of(known.range->second)))
    return false;
  if (!known.read_texts) return true;
  try {
    const std::vector<std::string> texts = known.read_texts();
    return texts.empty() ||
           std::ranges::any_of(texts, [&](std::string_view text) { return matters(text, text); });
  } catch (const DataError&) {
    return true;  // Reading the values names the damage.
  }
}

}  // namespace

FieldReading::FieldReading(const Dataset& set, size_t column, const RisingSamples& samples,
                           const Progress& progress)
    : set_(set),
      column_(column),
      samples_(samples),
      progress_(progress),
      name_(set.schema().columns[column].name) {
  plan_for_values();
}

FieldReading::FieldReading(const Dataset& set, const ComputedField& field,
                           const RisingSamples& samples, const Progress& progress)
    : set_(set),
      column_(field.source),
      field_(&field),
      samples_(samples),
      progress_(progress),
      name_(field.column(set.schema()).name) {
  if (!field.is_of_sample() && set.schema().columns[column_].type == Type::kBytes) {
    plan_for_files(reach_of(field.measure));
  } else {
    plan_for_values();
  }
}

void FieldReading::plan_for_files(Reach reach) {
  constexpr uint64_t kMemoryPerDecoder = 512 << 20;
  constexpr uint64_t kShortestStretch = 16;
  const uint64_t sample_bytes = usual_sample_bytes(set_);
  // Below this, skipping from header to header saves less than long reads gain.
  const uint64_t worth_skipping = set_.is_remote() ? 1 << 20 : 32 << 10;
  if (reach != Reach::kNothing && (reach != Reach::kHeader || sample_bytes < worth_skipping)) {
    const bool is_ahead = set_.is_remote() || sample_bytes < DirectReads::kLeastLength;
    fetching_ = is_ahead ? Fetching::kAhead : Fetching::kDirect;
  }
  threads_ = reach == Reach::kAllPixels ? reading_threads(kMemoryPerDecoder) : reading_threads();
  if (fetching_ == Fetching::kAhead) threads_ = std::min(threads_, core_count());
  const uint64_t window_bytes =
      fetching_ == Fetching::kAhead ? 4 << 20 : DirectReads::kBufferSize * 3 / 4;
  window_ = std::clamp<uint64_t>(window_bytes / sample_bytes, 1, window_);
  shortest_stretch_ = std::min(window_, kShortestStretch);
}

void FieldReading::plan_for_values() {
  // Two stretches that meet in a page both decode it, so each is to have many pages.
  constexpr uint64_t kStretchBytes = 4 << 20;
  constexpr uint64_t kManyValues = 32 << 10;
  const Column& source = set_.schema().columns[column_];
  const bool may_be_long = !source.is_number() || !is_single_valued(source);
  shortest_stretch_ = kManyValues;
  if (samples_.size() < 2) return;
  if (may_be_long)
    shortest_stretch_ =
        std::clamp<uint64_t>(kStretchBytes / usual_sample_bytes(set_), 1, kManyValues);
  if (set_.prefers_batches()) {
    // Samples that lie apart cost the pages between them too.
    const uint64_t gap = (samples_[samples_.size() - 1] - samples_[0]) / samples_.size();
    shortest_stretch_ = std::max<uint64_t>(shortest_stretch_ / std::max<uint64_t>(gap, 1), 1);
  }
  if (set_.is_remote()) {
    // Each shard takes some round trips of its own, however few values it has.
    const uint64_t shards = std::max<uint64_t>(set_.shard_facts().size(), 1);
    shortest_stretch_ = std::min(shortest_stretch_, std::max<uint64_t>(set_.size() / shards, 1));
  }
  if (samples_.size() < 2 * shortest_stretch_) return;
  // A table's pages are fetched ahead, so its threads seldom wait for a disk.
  const bool is_bound_by_cores = set_.prefers_batches() && !set_.is_remote();
  threads_ = is_bound_by_cores ? std::min(reading_threads(), core_count()) : reading_threads();
}

// Several stretches for each thread, so that none is left alone with much at the end.
void FieldReading::in_stretches(const std::function<void(uint64_t, uint64_t)>& task) const {
  constexpr uint64_t kStretchesPerThread = 8;
  const uint64_t size = samples_.size();
  uint64_t each = kStretchesPerThread;
  if (set_.is_remote() && fetching_ == Fetching::kAsNeeded && threads_ > 1) {
    // Without hints, each stretch takes some round trips to get up to speed.
    constexpr uint64_t kLongStretch = 32 << 20;
    each = std::clamp<uint64_t>(size * usual_sample_bytes(set_) / threads_ / kLongStretch, 1, each);
  }
  const uint64_t count = std::clamp<uint64_t>(size / shortest_stretch_, 1, threads_ * each);
  parallel_for(count, threads_,
               [&](size_t nth) { task(nth * size / count, (nth + 1) * size / count); });
}

void FieldReading::read(uint64_t first, uint64_t end, const ValueSink& sink,
                        const DamageSink& on_damage, const RangeTest& matters) const {
  if (field_ == nullptr && !set_.schema().columns[column_].is_array())
    return read_stored(first, end, sink, on_damage, matters);
  const Column& source = set_.schema().columns[column_];
  if (field_ != nullptr && field_->is_of_sample()) {
    return visit(first, end, [&](uint64_t place) {
      sink(place, view_of(field_->of_sample(set_, samples_[place])));
    });
  }
  if (source.type != Type::kBytes) {
    const auto work_out = [&](uint64_t place, const ValueView& value) {
      const auto whole = std::get<std::string_view>(value);
      if (field_ == nullptr) return sink(place, element_at(source.type, whole, 0));
      if (const auto result = field_->of_value(set_.schema(), whole)) sink(place, view_of(*result));
    };
    return read_stored(first, end, work_out, on_damage, {});
  }
  const auto cursor = set_.cursor();
  visit(first, end, [&](uint64_t place) {
    std::optional<Value> result;
    try {
      result = field_->value(*cursor, samples_[place]);
    } catch (const DataError& error) {
      on_damage(error);
    }
    if (result) sink(place, view_of(*result));
  });
}

void FieldReading::read_stored(uint64_t first, uint64_t end, const ValueSink& sink,
                               const DamageSink& on_damage, const RangeTest& matters) const {
  constexpr uint64_t kSamplesAtOnce = 128 << 10;
  const WantedColumn column{column_, sink};
  std::vector<WantedSample> wanted;
  wanted.reserve(std::min(kSamplesAtOnce, end - first));
  uint64_t known_end = matters ? 0 : UINT64_MAX;
  bool is_wanted = true;
  while (first < end) {
    check_interrupt();
    const uint64_t count = std::min(kSamplesAtOnce, end - first);
    wanted.clear();
    for (const uint64_t stop = first + count; first < stop; ++first) {
      const uint32_t sample = samples_[first];
      if (sample >= known_end) {
        const ValueBounds known = set_.bounds(sample, column_);
        is_wanted = may_matter(known, matters);
        known_end = known.end;
      }
      if (is_wanted) wanted.push_back({sample, static_cast<uint32_t>(first)});
    }
    if (!wanted.empty()) set_.read_values(wanted, {&column, 1}, on_damage);
    advance(count);
  }
}

void FieldReading::visit(uint64_t first, uint64_t end,
                         const std::function<void(uint64_t)>& visit) const {
  const auto hint_if = [&](Fetching fetching, uint64_t start) {
    return hint(start, fetching_ == fetching ? std::min(start + window_, end) : start);
  };
  for (auto next = hint_if(Fetching::kAhead, first); first < end;) {
    const uint64_t stop = std::min(first + window_, end);
    const auto has_read = std::exchange(next, hint_if(Fetching::kAhead, stop));
    const DirectReads direct(fetching_ == Fetching::kDirect);
    hint_if(Fetching::kDirect, first);  // It leaves nothing in the cache to give back.
    for (uint64_t place = first; place < stop; ++place) {
      check_interrupt();
      visit(place);
    }
    has_read();
    advance(stop - first);
    first = stop;
  }
}

std::function<void()> FieldReading::hint(uint64_t first, uint64_t end) const {
  std::vector<Cell> cells;
  for (uint64_t place = first; place < end; ++place)
    cells.push_back({samples_[place], static_cast<uint32_t>(column_)});
  try {
    if (!cells.empty()) return set_.will_read(cells);
  } catch (const DataError&) {
    // Damage shows when the file is read.
  }
  return [] {};
}

void FieldReading::advance(uint64_t samples) const {
  if (!progress_) return;
  const std::lock_guard lock(mutex_);
  progress_("reading " + name_, done_ += samples, samples_.size());
}

}  // namespace shardfs
