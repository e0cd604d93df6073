#include "query/orders/fold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "query/fields/member_codes.h"
#include "query/step.h"

namespace shardfs {
namespace {

// A copy may store a value in another type. So 7, 7.0 and "7" have one key, and so have the 0.1 of
// a float32 and that of a float64.
uint64_t fold_key(const ValueView& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    if (const auto integer = parse_integer(*text)) return *integer;
    uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
    for (const unsigned char byte : *text) hash = (hash ^ byte) * 0x100000001b3;
    return hash;
  }
  double real = std::get<double>(value);
  if (std::isnan(real)) return 0x7ff8000000000000;
  if (std::abs(real) >= 0x1p63) return std::bit_cast<uint64_t>(real);
  if (real == std::trunc(real)) return static_cast<int64_t>(real);
  if (static_cast<float>(real) == real) {
    std::string shown;
    append_number(shown, static_cast<float>(real));
    real = parse_double(shown).value_or(real);
  }
  return std::bit_cast<uint64_t>(real);
}

// A sample's name within its own set. In a union, the names themselves move when an earlier set
// grows.
class OwnNames {
 public:
  explicit OwnNames(const Dataset& set) {
    if (!set.provenance().given_runs) return;
    for (const GivenRun run : set.provenance().given_runs()) {
      if (!run.continues && run.first_name > 0) firsts_.push_back(run.first_name);
    }
  }

  static std::shared_ptr<const OwnNames> in(const Catalog& catalog) {
    return catalog.cached<OwnNames>("own names", [&] { return OwnNames(catalog.set()); });
  }
  uint32_t of(uint32_t name) const {
    return name - *std::prev(std::ranges::upper_bound(firsts_, name));
  }
  uint64_t weight() const { return firsts_.size() * sizeof(uint32_t); }

 private:
  std::vector<uint32_t> firsts_ = {0};
};

// The members of a computed selection whose names are in some folds. It knows how many lie before
// each block of positions, and keeps a bit for each position unless they are very many.
class FoldedMembers {
 public:
  FoldedMembers(const View& before, Selection from, Folds folds)
      : from_(std::move(from)),
        is_in_order_(before.is_in_order()),
        set_(before.catalog().shared_set()),
        names_(OwnNames::in(before.catalog())),
        folds_(folds) {
    constexpr uint64_t kBlocksAtOnce = 1024;
    const uint64_t blocks = (from_.size() + kBlock - 1) / kBlock;
    starts_.resize(blocks + 1);
    if (from_.size() <= kMostBitsKept || !is_in_order_) words_.resize(blocks * kBlockWords);
    parallel_for((blocks + kBlocksAtOnce - 1) / kBlocksAtOnce, core_count(), [&](size_t part) {
      const uint64_t first = part * kBlocksAtOnce;
      std::vector<uint64_t> words(std::min(kBlocksAtOnce, blocks - first) * kBlockWords);
      mark(first, words);
      for (uint64_t nth = 0; nth < words.size(); ++nth)
        starts_[first + nth / kBlockWords + 1] += std::popcount(words[nth]);
      if (!words_.empty()) std::ranges::copy(words, &words_[first * kBlockWords]);
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  uint64_t size() const { return starts_.back(); }
  uint64_t weight() const { return starts_.size() * 4 + words_.size() * 8; }

  Member at(uint64_t position) const {
    const uint64_t block = std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
    const Block words = block_at(block);
    uint64_t skipped = position - starts_[block];
    size_t nth = 0;
    for (; std::cmp_less_equal(std::popcount(words[nth]), skipped); ++nth)
      skipped -= std::popcount(words[nth]);
    uint64_t word = words[nth];
    for (; skipped > 0; --skipped) word &= word - 1;
    return from_.at(block * kBlock + nth * 64 + std::countr_zero(word));
  }

  std::optional<uint64_t> position_of(Member member) const {
    const auto before = from_.position_of(member);
    if (!before || !folds_.hold(names_->of(set_->name_of(member.sample)))) return std::nullopt;
    const Block words = block_at(*before / kBlock);
    const size_t own = *before % kBlock / 64;
    uint64_t position = starts_[*before / kBlock];
    for (size_t nth = 0; nth < own; ++nth) position += std::popcount(words[nth]);
    return position + std::popcount(words[own] & ((uint64_t{1} << *before % 64) - 1));
  }

 private:
  static constexpr uint64_t kBlockWords = 4;
  static constexpr uint64_t kBlock = 64 * kBlockWords;
  static constexpr uint64_t kMostBitsKept = 1 << 28;
  using Block = std::array<uint64_t, kBlockWords>;

  Block block_at(uint64_t block) const {
    Block words = {};
    if (words_.empty()) mark(block, words);
    if (!words_.empty()) std::copy_n(&words_[block * kBlockWords], kBlockWords, words.begin());
    return words;
  }

  // Sets the bits of the positions from this block on, for as many as there is room.
  void mark(uint64_t block, std::span<uint64_t> words) const {
    const uint64_t first = block * kBlock;
    mark_words(first, std::min(first + words.size() * 64, from_.size()), words.data());
  }

  // Asking for a name takes far longer than its hash, so it looks for names without gaps.
  void mark_words(uint64_t first, uint64_t end, uint64_t* words) const {
    const auto name_at = [&](uint64_t position) {
      return set_->name_of(from_.at(position).sample);
    };
    const uint64_t count = end - first;
    const uint32_t low = name_at(first);
    const uint32_t high = name_at(end - 1);
    const uint64_t name = names_->of(low);
    if (is_in_order_ && high - low == count - 1 && names_->of(high) == name + count - 1) {
      for (uint64_t done = 0; done < count; done += 64) {
        uint64_t word = 0;
        for (uint64_t nth = std::min(done + 64, count); nth-- > done;)
          word = word * 2 + (folds_.hold(name + nth) ? 1 : 0);
        words[done / 64] = word;
      }
    } else if (count > 64) {
      const uint64_t half = std::max<uint64_t>(count / 128, 1);
      mark_words(first, first + half * 64, words);
      mark_words(first + half * 64, end, words + half);
    } else {
      for (uint64_t position = end; position-- > first;)
        *words = *words * 2 + (folds_.hold(names_->of(name_at(position))) ? 1 : 0);
    }
  }

  Selection from_;
  bool is_in_order_;  // Whether the names rise.
  DatasetPtr set_;
  std::shared_ptr<const OwnNames> names_;
  Folds folds_;
  std::vector<uint32_t> starts_;
  std::vector<uint64_t> words_;
};

Selection fold_by_name(const View& before, const Selection& from, Folds folds) {
  if (!from.is_computed()) {
    const auto names = OwnNames::in(before.catalog());
    Selection kept;
    for (const Member member : from) {
      if (folds.hold(names->of(before.set().name_of(member.sample)))) kept.add(member);
    }
    return kept;
  }
  const auto kept = std::make_shared<const FoldedMembers>(before, from, folds);
  return from.pick({.at = [kept](uint64_t nth) { return kept->at(nth); },
                    .position_of = [kept](Member member) { return kept->position_of(member); },
                    .weight = kept->weight()},
                   kept->size());
}

Selection fold_by_field(const Catalog& catalog, const Selection& from, size_t column, Folds folds) {
  enum Verdict : uint8_t { kOut, kIn, kAbsent };
  const RisingSamples samples(from, catalog.set());
  require_field_memory(catalog.column(column).name, samples.size());
  std::vector<uint8_t> verdicts(samples.size(), kAbsent);
  const auto judge = [&](uint64_t place, const ValueView& value) {
    verdicts[place] = folds.hold(fold_key(value)) ? kIn : kOut;
  };
  MemberValues(catalog, column, from, samples).read_all(judge);
  const auto names = OwnNames::in(catalog);
  InterruptPoll poll;
  for (uint64_t place = 0; place < verdicts.size(); ++place) {
    poll();
    if (verdicts[place] == kAbsent)
      judge(place, int64_t{names->of(catalog.set().name_of(samples[place]))});
  }
  return samples.members_with(from, verdicts);
}

}  // namespace

StepEffect fold_step(const View& before, std::optional<size_t> field, Folds folds) {
  StepEffect effect;
  effect.selector = [=, &before](const Selection& from) {
    return field ? fold_by_field(before.catalog(), from, *field, folds)
                 : fold_by_name(before, from, folds);
  };
  effect.admits = [=, &catalog = before.catalog()](Cursor& cursor, uint32_t sample) {
    const bool holds_name = folds.hold(OwnNames::in(catalog)->of(cursor.set().name_of(sample)));
    const auto holds = [&](const ValueView& value) { return folds.hold(fold_key(value)); };
    return field ? passes_test(catalog, {*field, holds, holds_name}, cursor, sample) : holds_name;
  };
  return effect;
}

}  // namespace shardfs
