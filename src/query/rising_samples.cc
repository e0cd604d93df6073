#include "query/rising_samples.h"

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/system/limits.h"
#include "query/fields/coded_column.h"

namespace shardfs {
namespace {

bool is_rising(const Selection& members) {
  int64_t last = -1;
  for (const Member member : members) {
    if (std::exchange(last, member.sample) >= member.sample) return false;
  }
  return true;
}

}  // namespace

RisingSamples::RisingSamples(std::vector<uint32_t> rising)
    : size_(rising.size()), list_(std::make_shared<std::vector<uint32_t>>(std::move(rising))) {}

RisingSamples::RisingSamples(const Selection& members, const Dataset& set) : size_(members.size()) {
  if (size_ == set.size() && !members.may_have_repeats()) return;
  if (is_rising(members)) {
    members_ = &members;
    return;
  }
  std::vector<uint32_t> samples;
  samples.reserve(std::min(size_, set.size()));
  constexpr uint64_t kBitsWorthSorting = 64;
  if (size_ > set.size() / kBitsWorthSorting) {
    std::vector<bool> is_member(set.size());
    for (const Member member : members) is_member[member.sample] = true;
    for (uint32_t sample = 0; sample < is_member.size(); ++sample) {
      if (is_member[sample]) samples.push_back(sample);
    }
  } else {
    for (const Member member : members) samples.push_back(member.sample);
    std::ranges::sort(samples);
    samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
  }
  *this = RisingSamples(std::move(samples));
}

Selection RisingSamples::members_with(const Selection& members,
                                      const std::vector<uint8_t>& flags) const {
  const uint64_t count = flags.size() - std::ranges::count(flags, 0);
  require_field_memory("a step's samples", count * sizeof(uint32_t));
  uint64_t position = 0;
  const auto is_kept = [&](Member member) {
    uint64_t place = members_ != nullptr ? position++ : member.sample - first_;
    if (list_) place = std::ranges::lower_bound(*list_, member.sample) - list_->begin();
    return flags[place] != 0;
  };
  if (members.may_have_repeats()) {
    Selection kept;
    for (const Member member : members) {
      if (is_kept(member)) kept.add(member);
    }
    return kept;
  }
  // Each is written, and then kept or written over: a branch would often be guessed wrong.
  std::vector<uint32_t> samples(count + 1);
  uint64_t taken = 0;
  for (const Member member : members) {
    samples[taken] = member.sample;
    taken += is_kept(member) ? 1 : 0;
  }
  samples.resize(taken);
  return Selection(std::move(samples));
}

std::shared_ptr<const std::vector<uint32_t>> RisingSamples::as_list() const {
  if (list_) return list_;
  const auto list = std::make_shared<std::vector<uint32_t>>(size_);
  for (uint64_t place = 0; place < size_; ++place) (*list)[place] = (*this)[place];
  return list;
}

void visit_in_tasks(const RisingSamples& samples, const PieceVisitor& visit) {
  const uint64_t per_task = std::clamp<uint64_t>(samples.size() / (8 * core_count()), 1024, 4096);
  parallel_for((samples.size() + per_task - 1) / per_task, core_count(), [&](size_t task) {
    check_interrupt();
    const uint64_t first = task * per_task;
    std::vector<WantedSample> own(std::min(per_task, samples.size() - first));
    for (uint32_t nth = 0; nth < own.size(); ++nth) own[nth] = {samples[first + nth], nth};
    visit(task, first, own);
  });
}

}  // namespace shardfs
