#include "query/sampling.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "query/bins.h"
#include "query/orders/mix_order.h"

namespace shardfs {
namespace {

// `count` runs, every `stride`th from run `first`.
Selection take_slice(const MemberRuns& runs, uint64_t first, uint64_t stride, uint64_t count) {
  if (const Selection* computed = runs.computed()) {
    const auto at = [=, from = *computed](uint64_t nth) { return from.at(first + nth * stride); };
    const auto position_of = [=, from = *computed](Member member) -> std::optional<uint64_t> {
      const auto before = from.position_of(member);
      if (!before || *before < first || (*before - first) % stride != 0) return std::nullopt;
      return (*before - first) / stride;
    };
    return computed->pick({at, position_of}, count);
  }
  Selection out;
  for (uint64_t nth = 0; nth < count; ++nth) runs.add_to(out, first + nth * stride);
  return out;
}

Selection stored(const Selection& from) {
  Selection out;
  for (const Member member : from) out.add(member);
  return out;
}

// A formula with tables is quick only in order, so it is stored before a step jumps about in it.
bool is_slow_at_random(const Selection& from) { return from.is_computed() && from.weight() > 0; }

// The longer shares come first, so that block R is as long as part R.
uint64_t share_size(uint64_t total, Share share) {
  return total / share.count + (share.rank < total % share.count ? 1 : 0);
}

// The members of each value that `is_wanted`, in order of first appearance. One without a value is
// alone under kNoCode.
template <typename Test>
Selection gather_values(const Selection& from, const CodedColumn& field, const Test& is_wanted) {
  if (is_slow_at_random(from)) return gather_values(stored(from), field, is_wanted);
  const Partition values(from, field.value_count(),
                         [&](uint32_t sample) { return field.code(sample); });
  Selection out;
  InterruptPoll poll;
  for (uint64_t position = 0; position < from.size(); ++position) {
    poll();
    const uint32_t code = field.code(from.at(position).sample);
    if (code == CodedColumn::kNoCode) {
      if (is_wanted(values, code)) out.add(from.at(position));
    } else if (values.positions(code)[0] == position && is_wanted(values, code)) {
      for (const uint32_t each : values.positions(code)) out.add(from.at(each));
    }
  }
  return out;
}

// Decimals, durations and integers past int64 are text, so that they stay exact. If all of a
// field's texts are written as one of those, with one number of places, this ranks its codes by
// value. Otherwise it is empty.
std::vector<uint32_t> ranks_of_exact_numbers(const CodedColumn& field) {
  if (field.type() != Type::kString) return {};
  std::vector<int64_t> magnitudes;  // The length of each, with its sign.
  std::optional<std::pair<bool, size_t>> common_form;
  for (uint32_t code = 0; code < field.value_count(); ++code) {
    auto text = std::get<std::string_view>(field.value(code));
    const bool is_negative = text.starts_with('-');
    text.remove_prefix(is_negative ? 1 : 0);
    const bool is_duration = text.starts_with("PT") && text.ends_with('S');
    if (is_duration) text = text.substr(2, text.size() - 3);
    const std::string_view whole = text.substr(0, text.find('.'));
    const std::string_view places = text.substr(whole.size());
    const std::pair form(is_duration, places.size());
    if (!is_digits(whole) || (whole.size() > 1 && whole[0] == '0') ||
        (!places.empty() && !is_digits(places.substr(1))) || common_form.value_or(form) != form) {
      return {};
    }
    common_form = form;
    magnitudes.push_back(is_negative ? -std::ssize(text) : std::ssize(text));
  }
  // Codes are in the order of the texts, which is right for positive numbers of one length.
  std::vector<uint32_t> order(magnitudes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t code) {
    return std::pair(magnitudes[code], magnitudes[code] < 0 ? -int64_t{code} : int64_t{code});
  });
  std::vector<uint32_t> ranks(order.size());
  for (uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  return ranks;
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

Selection take_per_value(const Selection& from, const CodedColumn& field, uint64_t first,
                         uint64_t end, const std::function<bool(uint32_t sample)>& stays) {
  std::vector<uint32_t> seen(field.value_count());
  Selection out;
  for (const Member member : from) {
    const uint32_t code = field.code(member.sample);
    const bool has_code = code != CodedColumn::kNoCode;
    const uint64_t nth = has_code ? seen[code]++ : 0;
    if (has_code ? nth >= first && nth < end : stays(member.sample)) out.add(member);
  }
  return out;
}

Selection take_intact(const Selection& from, const Dataset& set) {
  enum Health : uint8_t { kNoMember, kIntact, kDamaged };
  std::vector<Health> health(set.size(), kNoMember);
  for (const Member member : from) health[member.sample] = kIntact;

  // In the set's order, which is the fastest to read.
  const size_t parts = core_count();
  parallel_for(parts, parts, [&](size_t part) {
    const auto cursor = set.cursor();
    const uint64_t end = (part + 1) * set.size() / parts;
    for (uint64_t sample = part * set.size() / parts; sample < end; ++sample) {
      if (health[sample] == kNoMember) continue;
      check_interrupt();
      try {
        cursor->verify(sample);
      } catch (const DataError&) {
        health[sample] = kDamaged;
      }
    }
  });

  Selection kept;
  for (const Member member : from) {
    if (health[member.sample] == kIntact) kept.add(member);
  }
  return kept;
}

Selection take_repeated(const Selection& from, const CodedColumn& field) {
  if (is_slow_at_random(from)) return take_repeated(stored(from), field);
  // A repeat that @even made is not another sample.
  return gather_values(from, field, [&](const Partition& values, uint32_t code) {
    if (code == CodedColumn::kNoCode) return false;
    const uint32_t first = from.at(values.positions(code)[0]).sample;
    return std::ranges::any_of(values.positions(code),
                               [&](uint32_t at) { return from.at(at).sample != first; });
  });
}

Selection sort_by_value(const Selection& from, const CodedColumn& field, bool is_falling) {
  if (is_slow_at_random(from)) return sort_by_value(stored(from), field, is_falling);
  const uint32_t values = field.value_count();
  // NaN has the last code. It is no greater than a number, so it stays behind them either way.
  const uint32_t ordered = field.type() != Type::kString && holds_nan(field) ? values - 1 : values;
  const std::vector<uint32_t> by_number = ranks_of_exact_numbers(field);
  const Partition ranks(from, values + 1, [&](uint32_t sample) {
    uint32_t code = std::min(field.code(sample), values);
    if (code < by_number.size()) code = by_number[code];
    return is_falling && code < ordered ? ordered - 1 - code : code;
  });
  Selection out;
  for (uint32_t rank = 0; rank <= values; ++rank) {
    for (const uint32_t position : ranks.positions(rank)) out.add(from.at(position));
  }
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
  if (const Selection* computed = runs.computed();
      computed != nullptr && is_slow_at_random(*computed))
    return shuffle(MemberRuns(stored(*computed)), seed);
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
  const MixOrder order(runs.size(), seed);
  if (const Selection* computed = runs.computed()) {
    const auto at = [order, from = *computed](uint64_t nth) { return from.at(order.item_at(nth)); };
    const auto position_of = [order, from = *computed](Member member) {
      const auto before = from.position_of(member);
      return before ? std::optional(order.position_of(*before)) : std::nullopt;
    };
    return computed->pick({at, position_of}, runs.size());
  }
  Selection out;
  for (uint64_t position = 0; position < runs.size(); ++position) {
    runs.add_to(out, order.item_at(position));
  }
  return out;
}

Repeater::Repeater(const Selection& from) : from_(from) {
  if (from.is_computed() || !from.may_have_repeats()) return;
  for (const Member member : from) {
    if (member.copy == 0) continue;
    uint32_t& last = last_copies_[member.sample];
    last = std::max(last, member.copy);
  }
}

Member Repeater::repeat(uint32_t sample) {
  const auto [last, is_new] = last_copies_.try_emplace(sample);
  if (is_new && from_.is_computed()) last->second = from_.last_copy(sample);
  return {sample, ++last->second};
}

Selection pad_to_multiple(const Selection& from, uint64_t multiple) {
  const uint64_t missing = (multiple - from.size() % multiple) % multiple;
  Repeater repeater(from);
  const auto repeat = [&](uint64_t nth) {
    return repeater.repeat(from.at(nth % from.size()).sample);
  };
  if (!from.is_computed()) {
    Selection out = stored(from);
    for (uint64_t nth = 0; nth < missing; ++nth) out.add(repeat(nth));
    return out;
  }
  if (missing == 0) return from;

  struct Padding {
    std::vector<Member> members;
    std::map<Member, uint64_t> positions;
  };
  const auto added = std::make_shared<Padding>();
  for (uint64_t nth = 0; nth < missing; ++nth)
    added->positions[added->members.emplace_back(repeat(nth))] = from.size() + nth;
  const auto at = [from, added](uint64_t nth) {
    return nth < from.size() ? from.at(nth) : added->members[nth - from.size()];
  };
  const auto position_of = [from, added](Member member) {
    const auto found = added->positions.find(member);
    return found != added->positions.end() ? found->second : from.position_of(member);
  };
  const auto last_copy = [from, rounds = (missing - 1) / from.size() + 1](uint32_t sample) {
    const uint32_t before = from.last_copy(sample);
    return static_cast<uint32_t>(before + (before + 1) * rounds);
  };
  constexpr uint64_t kBytesOfRepeat = 64;
  return {{at, position_of, last_copy, from.weight() + missing * kBytesOfRepeat},
          from.size() + missing};
}

Selection gather_groups(const Selection& from, const CodedColumn& group) {
  return gather_values(from, group, [](const Partition&, uint32_t) { return true; });
}

}  // namespace shardfs
