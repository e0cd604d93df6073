#include "io/remote/read_ahead.h"

#include <algorithm>

#include "io/remote/cache/block.h"

namespace shardfs {
namespace {

// Several threads read one run slightly out of order.
constexpr uint64_t kRunSlackBehind = 1 << 20;
constexpr uint64_t kWorthARequest = 2 << 20;
// Hints that were not followed are forgotten after this much reading.
constexpr uint64_t kMostHinted = 256 << 20;
// A shorter run is more likely a header or one small value than the start of a pass.
constexpr uint64_t kShortestPass = 256 << 10;

}  // namespace

void ReadAhead::note_unused(Stretch range) {
  auto hole = holes_.lower_bound(range.start);
  for (; hole != holes_.end() && hole->second <= range.end; hole = holes_.erase(hole))
    range = {std::min(range.start, hole->second), std::max(range.end, hole->first)};
  holes_[range.end] = range.start;
}

void ReadAhead::note_hint(Stretch range) {
  hinted_bytes_ = std::min(hinted_bytes_ + (range.end - range.start), kMostHinted);
}

std::vector<ReadAhead::Stretch> ReadAhead::used_parts(Stretch range, uint64_t bytes) const {
  std::vector<Stretch> parts;
  for (auto hole = holes_.upper_bound(range.start); range.start < range.end && bytes > 0; ++hole) {
    const uint64_t stop = hole == holes_.end() ? range.end : std::min(hole->second, range.end);
    if (stop > range.start) {
      parts.push_back({range.start, range.start + std::min(stop - range.start, bytes)});
      bytes -= parts.back().end - range.start;
    }
    if (hole == holes_.end()) break;
    range.start = hole->first;
  }
  return parts;
}

uint64_t ReadAhead::used_bytes(Stretch range) const {
  uint64_t bytes = 0;
  for (const Stretch& part : used_parts(range, 2 * kMaxAhead)) bytes += part.end - part.start;
  return bytes;
}

uint64_t ReadAhead::borrowed_by(const ReadRun& run) const {
  const uint64_t ahead = used_bytes({run.end, run.fetched_to});
  return ahead - std::min(ahead, run.length / 5);
}

uint64_t ReadAhead::loan_for(const ReadRun& run) const {
  if (run.length < kShortestPass) return 0;
  uint64_t lent = wasted_;
  for (const ReadRun& other : runs_) lent += &other != &run ? borrowed_by(other) : 0;
  const uint64_t allowance = kAllowance + bytes_read_ / 10;
  return std::min(4 * run.length, allowance - std::min(allowance, lent));
}

std::vector<ReadAhead::Stretch> ReadAhead::note_read(Stretch read) {
  auto* run = std::ranges::find_if(runs_, [&](const ReadRun& known) {
    // A read may overtake one of its own size, within what was fetched for them.
    const uint64_t overtaken = read.start < known.fetched_to ? read.end - read.start : 0;
    return known.length > 0 && read.end + std::min(known.length, kRunSlackBehind) > known.end &&
           used_bytes({known.end, read.start}) <= std::max(kRemoteBlockSize, overtaken);
  });
  if (run == runs_.end()) {
    run = std::ranges::min_element(runs_, {}, &ReadRun::last_use);
    wasted_ += borrowed_by(*run);
    *run = {0, read.start, read.start, 0};
  }
  run->last_use = ++reads_;
  if (read.end <= run->end) return {};
  const bool is_first = run->length == 0;
  const uint64_t fresh = read.end - std::max(run->end, read.start);
  const bool is_hinted = hinted_bytes_ > 0;
  hinted_bytes_ -= std::min(hinted_bytes_, fresh);
  run->length += fresh;
  bytes_read_ += fresh;
  run->end = read.end;
  run->fetched_to = std::max(run->fetched_to, read.end);

  const uint64_t window =
      std::min(is_hinted ? run->length / 20 : run->length / 5 + loan_for(*run), most_ahead_);
  const uint64_t due = window - std::min(window, used_bytes({run->end, run->fetched_to}));
  if (is_first || due < std::clamp(window / 4, kRemoteBlockSize, kWorthARequest)) return {};
  std::vector<Stretch> parts = used_parts({run->fetched_to, file_size_}, due);
  if (!parts.empty()) run->fetched_to = parts.back().end;
  return parts;
}

}  // namespace shardfs
