#include "query/selection.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace shardfs {

void append_member_name(std::string& out, const Dataset& set, Member member) {
  constexpr size_t kNameDigits = 8;
  std::array<char, 10> digits;
  const size_t length =
      std::to_chars(digits.begin(), digits.end(), set.name_of(member.sample)).ptr - digits.data();
  if (length < kNameDigits) out.append(kNameDigits - length, '0');
  out.append(digits.data(), length);
  if (member.copy != 0) append_number(out += '+', int64_t{member.copy});
}

std::string member_name(const Dataset& set, Member member) {
  std::string name;
  append_member_name(name, set, member);
  return name;
}

std::optional<Member> parse_member_name(const Dataset& set, std::string_view name) {
  const size_t plus = name.find('+');
  const auto number = parse_integer<uint32_t>(name.substr(0, plus));
  if (!number) return std::nullopt;
  const auto sample = set.find(*number);
  const auto copy =
      parse_integer<uint32_t>(plus == std::string_view::npos ? "0" : name.substr(plus + 1));
  if (!sample || !copy || member_name(set, {*sample, *copy}) != name) return std::nullopt;
  return Member{*sample, *copy};
}

uint64_t position_from(const Members& members, uint64_t sample) {
  uint64_t low = 0;
  for (uint64_t high = members.size(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (members.at(middle).sample < sample) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool Selection::contains(Member member) const {
  if (is_computed()) return position_of(member).has_value();
  if (member.copy != 0) return std::ranges::binary_search(sorted_repeats_, member);
  return member.sample < has_original_.size() && has_original_[member.sample];
}

std::optional<uint64_t> Selection::position_of(Member member) const {
  if (!formula_ && member.copy != 0) return std::nullopt;
  const std::optional<uint64_t> position = formula_ ? formula_->position_of(member) : member.sample;
  return position && *position < size_ ? position : std::nullopt;
}

uint32_t Selection::last_copy(uint32_t sample) const {
  uint32_t copy = may_have_repeats_ ? formula_->last_copy(sample) : 0;
  while (copy > 0 && !contains({sample, copy})) --copy;
  return copy;
}

Selection Selection::pick(Formula picked, uint64_t count) const {
  if (formula_) picked.last_copy = formula_->last_copy;
  picked.weight += weight();
  return {std::move(picked), count};
}

uint64_t Selection::weight() const {
  if (formula_) return formula_->weight;
  return (samples_.size() + copies_.size()) * sizeof(uint32_t) + has_original_.size() / 8 +
         sorted_repeats_.size() * sizeof(Member);
}

void Selection::add(Member member) {
  if (member.copy != 0 || !copies_.empty()) {
    may_have_repeats_ = true;
    copies_.resize(size_);
    copies_.push_back(member.copy);
  }
  samples_.push_back(member.sample);
  if (++size_ % 16384 == 0) check_interrupt();
}

void Selection::finish() {
  if (samples_.empty()) return;
  samples_.shrink_to_fit();
  copies_.shrink_to_fit();
  has_original_.resize(size_t{std::ranges::max(samples_)} + 1);
  if (copies_.empty()) {
    for (const uint32_t sample : samples_) has_original_[sample] = true;
    return;
  }
  for (const Member member : *this) {
    if (member.copy == 0) {
      has_original_[member.sample] = true;
    } else {
      sorted_repeats_.push_back(member);
    }
  }
  std::ranges::sort(sorted_repeats_);
}

Partition::Partition(const Selection& selection, uint32_t bucket_count, const BucketOf& bucket_of)
    : starts_(size_t{bucket_count} + 1) {
  for (const Member member : selection) {
    const uint32_t bucket = bucket_of(member.sample);
    if (bucket < bucket_count) ++starts_[bucket];
  }
  // Each entry is now its bucket's end, and moves to the start as the bucket fills backwards.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  positions_.resize(starts_.back());
  InterruptPoll poll;
  for (uint64_t position = selection.size(); position-- > 0;) {
    poll();
    const uint32_t bucket = bucket_of(selection.at(position).sample);
    if (bucket < bucket_count) positions_[--starts_[bucket]] = position;
  }
}

}  // namespace shardfs
