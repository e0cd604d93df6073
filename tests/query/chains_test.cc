// Random chains of steps, held against the same operations on a plain list.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <span>

#include "harness/make_set.h"
#include "harness/memory_dataset.h"
#include "harness/scratch.h"
#include "query/orders/mix_order.h"
#include "query/view.h"

namespace shardfs {
namespace {

using List = std::vector<Member>;

constexpr uint32_t kChainSamples = 60;

uint64_t label_of(Member member) { return member.sample * member.sample % 7; }
std::string name_of(Member member) { return fmt::format("dir/{}.png", member.sample * 37 % 100); }
uint64_t fold_of(uint64_t key, uint64_t folds) {
  return (split_mix_64(0x666f6c64, key) >> 32) * folds >> 32;
}

class Model {
 public:
  explicit Model(uint64_t seed) : random_(seed) {
    for (uint32_t sample = 0; sample < kChainSamples; ++sample) list_.push_back({sample});
  }

  const List& list() const { return list_; }

  // Applies a random step, and returns its name.
  std::string step() {
    const uint64_t a = random_() % 7;
    const uint64_t b = a + 1 + random_() % 3;
    switch (random_() % 22) {
      case 0:
        keep([&](Member m, size_t) { return label_of(m) != a && label_of(m) != b; });
        return fmt::format("label!={},{}", a, b);
      case 1:
        keep([&](Member m, size_t) { return label_of(m) >= a / 3 && label_of(m) <= b; });
        return fmt::format("label={}..{}", a / 3, b);
      case 2:
        keep([&](Member m, size_t) { return name_of(m).find('0' + a) == std::string::npos; });
        return fmt::format("name!=d*{}*g", a);
      case 3:
        keep([&](Member, size_t at) { return at < b * 7; });
        return fmt::format("@head={}", b * 7);
      case 4:
        keep([&](Member, size_t at) { return at >= a && at <= b * 7; });
        return fmt::format("@rows={}..{}", a, b * 7);
      case 5:
        keep([&, seen = std::map<uint64_t, uint64_t>()](Member m, size_t) mutable {
          return ++seen[label_of(m)] <= b;
        });
        return fmt::format("@per=label:{}", b);
      case 6:
        pad(b);
        return fmt::format("@even={}", b);
      case 7:
        gather();
        is_grouped_ = true;
        return "@group=label";
      case 8:
        take_part(a % 3, 3);
        return fmt::format("@part={}of3", a % 3);
      case 9:
        take_block(a % 3, 3);
        return fmt::format("@block={}of3", a % 3);
      case 10:
        keep([&, seen = std::map<uint64_t, uint64_t>()](Member m, size_t) mutable {
          return ++seen[label_of(m)] > a;
        });
        return fmt::format("@beyond=label:{}", a);
      case 11:
        std::ranges::stable_sort(list_, std::greater(), name_of);
        if (is_grouped_) gather();
        return "@sort=-name";
      case 12:
        keep([all = list_](Member m, size_t) {
          return std::ranges::any_of(all, [&](Member other) {
            return other.sample != m.sample && label_of(other) == label_of(m);
          });
        });
        gather();
        return "@repeated=label";
      case 13:
      case 14:
        mix(a);
        return fmt::format("@mix={}", a);
      case 15:
        keep([&](Member m, size_t) {
          return fold_of(is_grouped_ ? label_of(m) : m.sample, b) >= a / 3;
        });
        return fmt::format("@fold={}..of{}", a / 3, b);
      case 16:
        keep([&](Member m, size_t) { return fold_of(label_of(m), b) <= a; });
        return fmt::format("@fold=label:0..{}of{}", a, b);
      case 17:
        blend();
        return "@blend=label";
      case 18:
      case 19:
        deal(2 * b, a % 2);
        return fmt::format("@deal={}:{}of2", 2 * b, a % 2);
      default:
        shuffle(a);
        return fmt::format("@shuffle={}", a);
    }
  }

 private:
  template <typename Test>
  void keep(Test test) {
    const List before = std::exchange(list_, {});
    for (size_t at = 0; at < before.size(); ++at) {
      if (test(before[at], at)) list_.push_back(before[at]);
    }
  }

  static Member repeat_in(const List& list, uint32_t sample) {
    Member repeat = {sample, 1};
    for (const Member other : list) {
      if (other.sample == sample) repeat.copy = std::max(repeat.copy, other.copy + 1);
    }
    return repeat;
  }

  void pad(uint64_t multiple) {
    const List before = list_;
    for (size_t at = 0; list_.size() % multiple != 0; ++at)
      list_.push_back(repeat_in(list_, before[at % before.size()].sample));
  }

  void blend() {
    List known = list_;
    gather();
    const std::vector<List> sources = take_units(true);
    for (size_t at = 0, size = known.size(); at < size; ++at) {
      const List& source = sources[at % sources.size()];
      const size_t nth = at / sources.size();
      const Member member = source[nth % source.size()];
      add({nth < source.size() ? member : known.emplace_back(repeat_in(known, member.sample))});
    }
  }

  void deal(size_t batch, size_t rank) {
    pad(batch);
    const auto seat_of = [&](Member member) { return seats_[member.sample]; };
    for (size_t first = 0; first < list_.size(); first += batch)
      std::ranges::stable_sort(std::span(list_).subspan(first, batch), {}, seat_of);
    keep([&](Member, size_t at) { return at % batch * 2 / batch == rank; });
  }

  void gather() {
    std::map<uint64_t, size_t> rank;
    for (const Member member : list_) rank.emplace(label_of(member), rank.size());
    std::ranges::stable_sort(list_, {}, [&](Member member) { return rank[label_of(member)]; });
  }

  std::vector<List> take_units(bool by_label) {
    std::vector<List> runs;
    for (const Member member : std::exchange(list_, {})) {
      if (runs.empty() || !by_label || label_of(runs.back()[0]) != label_of(member)) {
        runs.emplace_back();
      }
      runs.back().push_back(member);
    }
    return runs;
  }

  void add(const List& run) { list_.insert(list_.end(), run.begin(), run.end()); }

  void take_part(size_t rank, size_t count) {
    const auto runs = take_units(is_grouped_);
    for (size_t at = 0; at < runs.size(); ++at) {
      if (at % count == rank) add(runs[at]);
    }
  }

  void take_block(size_t rank, size_t count) {
    const auto runs = take_units(is_grouped_);
    std::vector<size_t> owners(runs.size());
    for (size_t at = 0; at < runs.size(); ++at) owners[at] = at % count;
    std::ranges::sort(owners);
    for (size_t at = 0; at < runs.size(); ++at) {
      if (owners[at] == rank) add(runs[at]);
    }
  }

  void mix(uint64_t seed) {
    seats_.clear();
    for (size_t lane = 0, at = 0; lane < 256; ++lane) {
      std::string bits = fmt::format("{:08b}", lane);
      std::ranges::reverse(bits);
      for (; at < (lane + 1) * list_.size() / 256; ++at) {
        if (list_[at].copy == 0) seats_[list_[at].sample] = std::stoi(bits, nullptr, 2);
      }
    }
    const auto runs = take_units(is_grouped_);
    const MixOrder order(runs.size(), seed);
    for (size_t at = 0; at < runs.size(); ++at) add(runs[order.item_at(at)]);
  }

  void shuffle(uint64_t state) {
    auto runs = take_units(is_grouped_);
    for (auto i = std::ssize(runs) - 1; i > 0; --i) {
      uint64_t z = state += 0x9E3779B97F4A7C15;
      z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
      z = (z ^ z >> 27) * 0x94D049BB133111EB;
      std::swap(runs[i], runs[(z ^ z >> 31) % (i + 1)]);
    }
    for (const List& run : runs) add(run);
  }

  std::mt19937_64 random_;
  List list_;
  bool is_grouped_ = false;
  std::map<uint32_t, int> seats_;
};

void expect_members(const Members& members, const List& expected) {
  ASSERT_EQ(members.size(), expected.size());
  for (size_t at = 0; at < expected.size(); ++at) ASSERT_EQ(members.at(at), expected[at]);
  for (uint32_t sample = 0; sample <= kChainSamples; ++sample) {
    for (const Member member : {Member{sample, 0}, Member{sample, 1}, Member{sample, 2}}) {
      ASSERT_EQ(members.contains(member), std::ranges::count(expected, member) == 1);
    }
  }
}

void expect_view(const View& view, List expected) {
  SCOPED_TRACE(view.path());
  expect_members(*view.selection(), expected);
  std::erase_if(expected, [](Member member) { return label_of(member) != 4; });
  const auto code = view.catalog().field(0)->find(int64_t{4});
  expect_members(*view.members_with(0, code.value_or(0)), expected);
}

TEST(Chains, MatchAPlainListFromTheIndexAndFromPagesWithNoCache) {
  const Scratch scratch;
  std::vector<Row> rows;
  for (uint32_t i = 0; i < kChainSamples; ++i) {
    rows.push_back({static_cast<int64_t>(label_of({i})), name_of({i})});
  }
  const std::vector<Column> columns = {{"label", Type::kInt32}, {"name", Type::kString}};
  const DatasetPtr indexed = make_set(scratch / "indexed", {columns, {"label", "name"}}, rows);
  const auto plain = in_memory({columns}, rows);
  for (const auto& catalog :
       {std::make_shared<Catalog>(indexed), std::make_shared<Catalog>(plain, 0)}) {
    for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
      Model model(seed);
      auto view = View::of_all(catalog);
      for (int depth = 0; depth < 6; ++depth) {
        view = view->then(model.step());
        expect_view(*view, model.list());
      }
    }
  }
}

TEST(Chains, DoNotKeepTheirMembersPastTheBudget) {
  const auto set = in_memory({{{"n", Type::kInt32}}}, std::vector(500, Row{1}));
  const auto all = View::of_all(std::make_shared<Catalog>(set, 64 << 10));
  const auto first = all->then("@shuffle=0");
  const std::weak_ptr members = first->selection();
  EXPECT_FALSE(members.expired());
  for (int seed = 1; seed < 40; ++seed) all->then(fmt::format("@shuffle={}", seed))->selection();
  EXPECT_TRUE(members.expired());
  EXPECT_EQ(first->selection()->size(), 500);
}

}  // namespace
}  // namespace shardfs
