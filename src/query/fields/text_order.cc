// Sorts text that is too bulky to be held. One pass sorts by the first bytes. The texts that those
// do not tell apart are read again, tie by tie.

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "dataset/bulk/batch_reader.h"
#include "query/fields/member_codes.h"
#include "query/fields/text_ranks.h"

namespace shardfs {
namespace {

// What the kept parts of the texts may take together.
constexpr uint64_t kKeptTextBytes = 32 << 20;

// A text sorts by `head`, then by the part of it that was kept, and then by `length`.
struct SortKey {
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint64_t head = 0;
  uint32_t id = kAbsent;
  uint32_t length : 31 = 0;  // Of what was kept.
  uint32_t is_cut : 1 = 0;
};

class TextSorter {
 public:
  TextSorter(const Catalog& catalog, size_t column, const RisingSamples& samples)
      : catalog_(catalog), column_(column), samples_(samples) {}

  CodedColumn ranks() {
    sort_by_starts();
    while (!ties_.empty()) break_ties();
    std::vector<uint32_t> by_place(samples_.size(), CodedColumn::kNoCode);
    uint32_t count = 0;
    for (size_t at = 0; at < order_.size(); ++at) {
      count += differs_[at] ? 1 : 0;
      by_place[order_[at]] = count - 1;
    }
    return CodedColumn::of_ranks(by_place, count);
  }

 private:
  // Positions in `order_`.
  struct Tie {
    uint32_t first;
    uint32_t end;
  };

  void sort_by_starts() {
    constexpr size_t kHead = sizeof(uint64_t);
    const uint64_t width = std::clamp<uint64_t>(kKeptTextBytes / (samples_.size() + 1), 4, 120);
    require_field_memory(field_label(catalog_.set(), catalog_.column(column_)),
                         samples_.size() * (sizeof(SortKey) + width + sizeof(uint32_t)));
    std::vector<SortKey> keys(samples_.size());
    std::string kept(samples_.size() * width, '\0');
    stream_field(catalog_, column_, samples_, [&](uint64_t place, const ValueView& value) {
      const auto text = std::get<std::string_view>(value);
      std::array<char, kHead> head = {};
      text.copy(head.data(), kHead);
      if (text.size() > kHead) text.copy(&kept[place * width], width, kHead);
      keys[place] = {swap_bytes(load_little<uint64_t>(head.data())), static_cast<uint32_t>(place),
                     static_cast<uint32_t>(std::min(text.size(), kHead + width)),
                     text.size() > kHead + width};
    });
    std::erase_if(keys, [](const SortKey& key) { return key.id == SortKey::kAbsent; });
    order_.resize(keys.size());
    differs_.resize(keys.size());
    arrange(keys, 0, [&](uint32_t id) { return std::string_view(kept).substr(id * width, width); });
  }

  void break_ties() {
    const std::vector<Tie> ties = std::exchange(ties_, {});
    std::vector<uint32_t> tied;
    for (const auto [first, end] : ties) {
      for (uint32_t at = first; at < end; ++at) tied.push_back(samples_[order_[at]]);
    }
    const ComputedField* field = catalog_.computed(column_);
    BatchReader reader(catalog_.set(), {tied.size(),
                                        [&](uint64_t row) { return tied[row]; },
                                        {field != nullptr ? field->source : column_},
                                        Pace::kWholeSoonest});
    Batch batch;
    size_t row = 0;
    Value computed;
    const auto next_text = [&] {
      if (row == batch.rows() && reader.next(batch)) row = 0;
      const auto whole = std::get<std::string_view>(batch.value(row++, 0).value_or(""));
      if (field == nullptr) return whole;
      computed = field->of_value(catalog_.set().schema(), whole).value_or("");
      return std::get<std::string_view>(view_of(computed));
    };
    for (const Tie tie : ties) break_tie(tie, next_text);
  }

  // Each text is held against the first, so that however long a start they share, only what follows
  // it is kept.
  void break_tie(Tie tie, const std::function<std::string_view()>& next_text) {
    const uint64_t width = std::max<uint64_t>(kKeptTextBytes / (tie.end - tie.first), 8);
    std::string first;
    std::string kept;
    std::vector<uint64_t> starts = {0};
    std::vector<SortKey> keys;
    for (uint32_t nth = 0; nth < tie.end - tie.first; ++nth) {
      const std::string_view text = next_text();
      if (nth == 0) first = text;
      const uint64_t shared = std::ranges::mismatch(text, first).in1 - text.begin();
      const std::string_view rest = text.substr(shared);
      const bool is_less = rest < std::string_view(first).substr(shared);
      kept += rest.substr(0, width);
      starts.push_back(kept.size());
      keys.push_back({is_less ? shared : UINT64_MAX - shared, nth, 0, rest.size() > width});
    }
    const std::vector<uint32_t> places(order_.begin() + tie.first, order_.begin() + tie.end);
    arrange(keys, tie.first, [&](uint32_t id) {
      return std::string_view(kept).substr(starts[id], starts[id + 1] - starts[id]);
    });
    for (uint32_t at = tie.first; at < tie.end; ++at) order_[at] = places[order_[at]];
  }

  // Puts the keys' ids in `order_` from `first` on, and notes the ties that are left.
  template <typename KeptOf>
  void arrange(std::vector<SortKey>& keys, uint32_t first, const KeptOf& kept_of) {
    InterruptPoll poll;
    const auto precedes = [&](const SortKey& a, const SortKey& b) {
      poll();
      if (a.head != b.head) return a.head < b.head;
      return std::tuple(kept_of(a.id), a.length, a.is_cut) <
             std::tuple(kept_of(b.id), b.length, b.is_cut);
    };
    std::ranges::sort(keys, precedes);
    uint32_t start = 0;
    for (uint32_t nth = 0; nth < keys.size(); ++nth) {
      order_[first + nth] = keys[nth].id;
      if (nth + 1 < keys.size() && !precedes(keys[nth], keys[nth + 1])) continue;
      differs_[first + start] = true;
      if (nth > start && keys[nth].is_cut != 0) ties_.push_back({first + start, first + nth + 1});
      start = nth + 1;
    }
  }

  const Catalog& catalog_;
  size_t column_;
  const RisingSamples& samples_;
  std::vector<uint32_t> order_;  // Places.
  std::vector<bool> differs_;    // Whether each text is known to differ from the one before.
  std::vector<Tie> ties_;
};

}  // namespace

CodedColumn rank_texts(const Catalog& catalog, size_t column, const RisingSamples& samples) {
  return TextSorter(catalog, column, samples).ranks();
}

}  // namespace shardfs
