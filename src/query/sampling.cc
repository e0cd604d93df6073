#include "query/sampling.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/interrupt.h"
#include "query/bins.h"
#include "query/formulas.h"
#include "query/mix_order.h"

namespace shardfs {
namespace {

// `count` runs, every `stride`th from run `first`.
Selection take_slice(const MemberRuns& runs, uint64_t first, uint64_t stride, uint64_t count) {
  if (const Selection* from = runs.computed()) return computed_slice(*from, first, stride, count);
  Selection out;
  for (uint64_t nth = 0; nth < count; ++nth) runs.add_to(out, first + nth * stride);
  return out;
}

// The longer shares come first, so that block R is as long as part R.
uint64_t share_size(uint64_t total, Share share) {
  return total / share.count + (share.rank < total % share.count ? 1 : 0);
}

void add_bucket(Selection& out, const Selection& from, const Partition& buckets, uint32_t bucket) {
  for (uint64_t nth = 0; nth < buckets.size(bucket); ++nth) {
    out.add(from.at(buckets.position(bucket, nth)));
  }
}

// The members of each value that `is_wanted`, in order of first appearance. One without a value is
// alone under kNoCode.
template <typename Test>
Selection gather_values(const Selection& from, const CodedColumn& field, const Test& is_wanted) {
  const Partition values(from, field.value_count(),
                         [&](uint32_t sample) { return field.code(sample); });
  Selection out;
  InterruptPoll poll;
  for (uint64_t position = 0; position < from.size(); ++position) {
    poll();
    const uint32_t code = field.code(from.at(position).sample);
    if (code == CodedColumn::kNoCode) {
      if (is_wanted(values, code)) out.add(from.at(position));
    } else if (values.position(code, 0) == position && is_wanted(values, code)) {
      add_bucket(out, from, values, code);
    }
  }
  return out;
}

}  // namespace

MemberRuns::MemberRuns(const Selection& selection, const CodedColumn& group)
    : selection_(selection) {
  const auto code_at = [&](uint64_t position) { return group.code(selection.at(position).sample); };
  for (uint64_t position = 0; position < selection.size(); ++position) {
    const uint32_t code = code_at(position);
    if (position == 0 || code == CodedColumn::kNoCode || code != code_at(position - 1))
      starts_.push_back(position);
  }
  starts_.push_back(selection.size());
}

void MemberRuns::add_to(Selection& out, uint64_t run) const {
  if (starts_.empty()) return out.add(selection_.at(run));
  for (uint64_t position = starts_[run]; position < starts_[run + 1]; ++position) {
    out.add(selection_.at(position));
  }
}

Selection take_range(const Selection& from, uint64_t first, uint64_t end) {
  end = std::min(end, from.size());
  return first < end ? take_slice(MemberRuns(from), first, 1, end - first) : Selection();
}

Selection take_per_value(const Selection& from, const CodedColumn& field, uint64_t most,
                         const std::function<bool(uint32_t sample)>& stays) {
  std::vector<uint32_t> seen(field.value_count());
  Selection out;
  InterruptPoll poll;
  for (uint64_t position = 0; position < from.size(); ++position) {
    poll();
    const Member member = from.at(position);
    const uint32_t code = field.code(member.sample);
    if (code == CodedColumn::kNoCode ? stays(member.sample) : seen[code]++ < most) out.add(member);
  }
  return out;
}

Selection take_beyond(const Selection& from, const CodedColumn& field, uint64_t first) {
  std::vector<uint32_t> seen(field.value_count());
  Selection out;
  InterruptPoll poll;
  for (uint64_t position = 0; position < from.size(); ++position) {
    poll();
    const Member member = from.at(position);
    const uint32_t code = field.code(member.sample);
    if (code != CodedColumn::kNoCode && seen[code]++ >= first) out.add(member);
  }
  return out;
}

Selection take_repeated(const Selection& from, const CodedColumn& field) {
  // A repeat that @even made is not another sample.
  return gather_values(from, field, [&](const Partition& values, uint32_t code) {
    if (code == CodedColumn::kNoCode) return false;
    const auto sample = [&](uint64_t nth) { return from.at(values.position(code, nth)).sample; };
    for (uint64_t nth = 1; nth < values.size(code); ++nth) {
      if (sample(nth) != sample(0)) return true;
    }
    return false;
  });
}

Selection sort_by_value(const Selection& from, const CodedColumn& field, bool is_falling) {
  const uint32_t values = field.value_count();
  // NaN has the last code. It is no greater than a number, so it stays behind them either way.
  const uint32_t ordered = field.type() != Type::kString && holds_nan(field) ? values - 1 : values;
  const Partition ranks(from, values + 1, [&](uint32_t sample) {
    const uint32_t code = std::min(field.code(sample), values);
    return is_falling && code < ordered ? ordered - 1 - code : code;
  });
  Selection out;
  for (uint32_t rank = 0; rank <= values; ++rank) add_bucket(out, from, ranks, rank);
  return out;
}

Selection take_part(const MemberRuns& runs, Share share) {
  return take_slice(runs, share.rank, share.count, share_size(runs.size(), share));
}

Selection take_block(const MemberRuns& runs, Share share) {
  const uint64_t first =
      runs.size() / share.count * share.rank + std::min(share.rank, runs.size() % share.count);
  return take_slice(runs, first, 1, share_size(runs.size(), share));
}

Selection shuffle(const MemberRuns& runs, uint64_t seed) {
  std::vector<uint32_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  InterruptPoll poll;
  for (uint64_t count = order.size(); count > 1; --count) {
    poll();
    std::swap(order[count - 1], order[split_mix_64(seed, order.size() - count) % count]);
  }
  Selection out;
  for (const uint32_t run : order) runs.add_to(out, run);
  return out;
}

Selection mix(const MemberRuns& runs, uint64_t seed) {
  if (const Selection* from = runs.computed()) return computed_mix(*from, seed);
  const MixOrder order(runs.size(), seed);
  Selection out;
  for (uint64_t position = 0; position < runs.size(); ++position) {
    runs.add_to(out, order.item_at(position));
  }
  return out;
}

Selection pad_to_multiple(const Selection& from, uint64_t multiple) {
  if (from.is_computed() && !from.may_have_repeats())
    return computed_padding(from, (from.size() + multiple - 1) / multiple * multiple);
  Selection out;
  std::unordered_map<uint32_t, uint32_t> last_copy;
  for (uint64_t position = 0; position < from.size(); ++position) {
    const Member member = from.at(position);
    out.add(member);
    if (member.copy == 0) continue;
    uint32_t& last = last_copy[member.sample];
    last = std::max(last, member.copy);
  }
  for (uint64_t position = 0; out.size() % multiple != 0; ++position) {
    const uint32_t sample = from.at(position % from.size()).sample;
    out.add({sample, ++last_copy[sample]});
  }
  return out;
}

Selection gather_groups(const Selection& from, const CodedColumn& group) {
  return gather_values(from, group, [](const Partition&, uint32_t) { return true; });
}

}  // namespace shardfs
