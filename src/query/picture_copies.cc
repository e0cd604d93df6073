#include <algorithm>
#include <deque>
#include <numeric>
#include <unordered_map>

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
std::vector<uint32_t> by_area(const Dataset& set, size_t column, std::span<const uint32_t> group) {
  std::vector samples(group.begin(), group.end());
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

// Gives each picture the position of its original.
CodedColumn find_originals(const Catalog& catalog, size_t column, size_t source) {
  const Dataset& set = catalog.set();
  const auto hashes = catalog.field(column);
  CodedColumn::Builder builder(catalog.column(column).name, Type::kInt64, set.size());
  const Partition groups(Selection(set.size()), hashes->value_count(),
                         [&](uint32_t sample) { return hashes->code(sample); });
  std::vector<uint32_t> originals(set.size());
  std::iota(originals.begin(), originals.end(), 0);
  const size_t threads = std::clamp<size_t>(usable_memory() / kMemoryPerComparer, 1, core_count());
  parallel_for(hashes->value_count(), threads, [&](size_t hash) {
    if (groups.positions(hash).size() < 2) return;
    LookAlikes look_alikes(set, source);
    for (const uint32_t sample : by_area(set, source, groups.positions(hash))) {
      check_interrupt();
      originals[sample] = look_alikes.original_of(sample);
    }
  });
  CodedColumn::Feeder batch(builder);
  for (uint32_t sample = 0; sample < set.size(); ++sample) {
    if (hashes->code(sample) != CodedColumn::kNoCode) batch.add(sample, int64_t{originals[sample]});
  }
  batch.flush();
  return builder.finish();
}

}  // namespace

std::shared_ptr<const CodedColumn> field_of_repeats(const Catalog& catalog, size_t column,
                                                    const Selection& members) {
  const ComputedField* computed = catalog.computed(column);
  if (computed == nullptr || computed->measure != Measure::kDhash)
    return codes_among(catalog, column, members, CodeUse::kLikeness);
  catalog.field_of(column, members);  // It throws at a member that is damaged.
  return catalog.cached<CodedColumn>("originals " + std::to_string(column), [&] {
    return find_originals(catalog, column, computed->source);
  });
}

}  // namespace shardfs
