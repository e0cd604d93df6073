#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/system/limits.h"
#include "base/text.h"
#include "media/likeness.h"
#include "query/fields/computed_field.h"
#include "query/fields/member_codes.h"
#include "query/step.h"

namespace shardfs {
namespace {

// A thousand invoices may share a dhash. Past these bounds a copy is missed, which drops nothing.
constexpr size_t kMostOriginals = 32;
constexpr size_t kMostOriginalBytes = 256 << 20;
constexpr uint64_t kMemoryPerComparer = uint64_t{1} << 30;

// Sorts the pictures that share one dhash into originals and their copies.
class LookAlikes {
 public:
  LookAlikes(const Dataset& set, size_t column) : cursor_(set.cursor()), column_(column) {}

  // The earlier sample that this one is a copy of, or else itself.
  uint32_t original_of(uint32_t sample) {
    const auto file = std::get<std::string_view>(cursor_->value(sample, column_));
    const auto [known, is_new] = by_bytes_.try_emplace(hash_text(file), sample);
    if (is_new) known->second = original_by_pixels(sample, file);
    return known->second;
  }

 private:
  uint32_t original_by_pixels(uint32_t sample, std::string_view file) {
    const DecodedImage decoded = decode_image(file, Detail::kFull);
    if (decoded.outcome != Decoding::kDone || decoded.image.is_partial) return sample;
    Likeness likeness(decoded.image);
    for (const auto& [original, its] : originals_) {
      check_interrupt();
      if (likeness.is_copy_of(its)) return original;
    }
    weight_ += likeness.weight();
    originals_.emplace_back(sample, std::move(likeness));
    while (originals_.size() > kMostOriginals ||
           (originals_.size() > 1 && weight_ > kMostOriginalBytes)) {
      weight_ -= originals_.front().second.weight();
      originals_.pop_front();
    }
    return sample;
  }

  std::unique_ptr<Cursor> cursor_;
  size_t column_;
  std::unordered_map<std::string, uint32_t> by_bytes_;
  std::deque<std::pair<uint32_t, Likeness>> originals_;
  size_t weight_ = 0;
};

// The largest come first, so that each copy is held against the picture with the most detail.
std::vector<uint32_t> by_area(const Dataset& set, size_t column, std::vector<uint32_t> samples) {
  const auto cursor = set.cursor();
  std::unordered_map<uint32_t, int64_t> areas;
  for (const uint32_t sample : samples) {
    MeasuredFile file(*cursor, sample, column);
    const auto side = [&](Measure which) {
      return std::get<int64_t>(file.measure(which).value_or(int64_t{0}));
    };
    areas[sample] = side(Measure::kWidth) * side(Measure::kHeight);
  }
  std::ranges::stable_sort(samples, std::greater(), [&](uint32_t sample) { return areas[sample]; });
  return samples;
}

// By place among the samples, which rise, the place of each picture's original.
CodedColumn find_originals(const Dataset& set, size_t source, const CodedColumn& hashes,
                           const std::vector<uint32_t>& samples) {
  const Partition groups(Selection(samples.size()), hashes.value_count(),
                         [&](uint32_t place) { return hashes.code(samples[place]); });
  const auto place_of = [&](uint32_t sample) {
    return std::ranges::lower_bound(samples, sample) - samples.begin();
  };
  std::vector<uint32_t> originals(samples.size(), CodedColumn::kNoCode);
  const size_t threads = std::clamp<size_t>(usable_memory() / kMemoryPerComparer, 1, core_count());
  parallel_for(hashes.value_count(), threads, [&](size_t hash) {
    const std::span<const uint32_t> places = groups.positions(hash);
    if (places.size() == 1) originals[places[0]] = places[0];
    if (places.size() < 2) return;
    std::vector<uint32_t> group;
    for (const uint32_t place : places) group.push_back(samples[place]);
    LookAlikes look_alikes(set, source);
    for (const uint32_t sample : by_area(set, source, std::move(group))) {
      check_interrupt();
      originals[place_of(sample)] = place_of(look_alikes.original_of(sample));
    }
  });
  return CodedColumn::of_ranks(originals, samples.size());
}

}  // namespace

std::shared_ptr<const CodedColumn> field_of_repeats(const Catalog& catalog, size_t column,
                                                    const Selection& members) {
  const ComputedField* computed = catalog.computed(column);
  if (computed == nullptr || computed->measure != Measure::kDhash)
    return codes_among(catalog, column, members, CodeUse::kLikeness);
  const auto samples = RisingSamples(members, catalog.set()).as_list();
  // Views with the same samples share the result, whatever their order.
  const std::string listed = hash_text(
      {reinterpret_cast<const char*>(samples->data()), samples->size() * sizeof(uint32_t)});
  return catalog.cached<CodedColumn>(fmt::format("originals {} {}", column, listed), [&] {
    const auto hashes = codes_among(catalog, column, members, CodeUse::kLikeness);
    CodedColumn originals = find_originals(catalog.set(), computed->source, *hashes, *samples);
    if (samples->size() < catalog.set().size()) originals.number_by(samples);
    return originals;
  });
}

}  // namespace shardfs
