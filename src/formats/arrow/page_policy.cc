#include "formats/arrow/page_policy.h"

#include <algorithm>
#include <optional>

namespace shardfs::columnar {
namespace {

constexpr size_t kRememberedPages = 32768;

}  // namespace

std::span<const WantedSample> RowDemand::wanted_in(uint64_t first, uint64_t end) const {
  const auto from = [&](uint64_t row) {
    return std::ranges::lower_bound(samples, first_sample + row, {}, &WantedSample::sample);
  };
  return {from(first), from(end)};
}

bool RowDemand::is_dense(uint64_t first, uint64_t end) const {
  constexpr uint64_t kSparsest = 8;
  return kind == kSamples && wanted_in(first, end).size() * kSparsest >= end - first;
}

bool RowDemand::is_scattered() const {
  return !samples.empty() && samples.back().sample - samples.front().sample > 8 * samples.size();
}

bool RowDemand::spans(uint64_t first, uint64_t end) const {
  return samples.front().sample <= first_sample + first &&
         samples.back().sample + 1 >= first_sample + end;
}

bool RowDemand::passes_through(uint64_t first, uint64_t end) const {
  return is_dense(first, end) && spans(first, end);
}

PagePolicy::PagePolicy(Context& context)
    : memory_(context.memory().share(MemoryUse::kDecodedPages)), last_decoded_(kRememberedPages) {}

bool PagePolicy::is_worth_keeping(const DecodedPage& page, uint64_t row, const RowDemand& demand) {
  constexpr uint64_t kLeastRows = 4;
  if (page.bytes < kLeastBytes) return false;
  const std::lock_guard lock(mutex_);
  const uint64_t* known = last_decoded_.find(page.key);
  const bool is_again = known != nullptr;
  const uint64_t before = is_again ? *known : 0;
  decoded_bytes_ += page.bytes;
  last_decoded_.put(page.key, decoded_bytes_, 1);
  if (demand.kind == RowDemand::kMiddle && (is_again || page.bytes > memory_ / 8)) return true;

  // A few large pages push each other out of memory, even if each is read in order.
  const bool starts_over = demand.kind == RowDemand::kSamples && row == page.first_row;
  if (page.bytes > memory_ / 8 && is_again && !starts_over &&
      decoded_bytes_ - before < 8 * std::max(memory_, page.bytes))
    return true;

  const uint64_t rows = page.end_row - page.first_row;
  if (rows < kLeastRows || demand.kind == RowDemand::kOnward) return false;
  if (demand.kind == RowDemand::kSamples) {
    // The pages at both ends of a dense read are only partly its own.
    return is_again && !demand.is_dense(page.first_row, page.end_row) &&
           (demand.samples.size() == 1 || demand.is_scattered());
  }
  // A pass that makes a new cursor for each row meets a page near its start.
  if (row - page.first_row < std::min<uint64_t>(rows / kLeastRows, 32)) return false;
  // Someone who looks at a few samples causes no writing.
  jumped_bytes_ += page.bytes;
  return is_again || jumped_bytes_ > memory_ / 4;
}

}  // namespace shardfs::columnar
