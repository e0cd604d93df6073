#include "query/orders/blend.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "query/fields/member_codes.h"
#include "query/fields/sample_fields.h"
#include "query/orders/blend_order.h"
#include "query/orders/mix_stretch.h"
#include "query/sampling.h"
#include "query/step.h"

namespace shardfs {
namespace {

constexpr uint32_t kNoSource = UINT32_MAX;

// In billionths, so that decimals are exact.
uint64_t parse_weight(std::string_view text) {
  constexpr size_t kMostDigits = 9;
  const size_t dot = std::min(text.find('.'), text.size());
  std::string places(text.substr(std::min(dot + 1, text.size())));
  const std::string digits = std::string(text.substr(0, dot)) + places;
  if (!is_digits(digits)) refuse("{} is no weight, such as 7 or 0.3", quote(text));
  places.erase(places.find_last_not_of('0') + 1);
  if (dot > kMostDigits || places.size() > kMostDigits)
    refuse("the weight {} has too many digits; round it", quote(text));
  places.resize(kMostDigits, '0');
  return parse_integer<uint64_t>(std::string(text.substr(0, dot)) + places).value_or(0);
}

// What a blend draws from: a source for each term with a weight, or without terms for each value.
class BlendSources {
 public:
  BlendSources(const Column& field, const std::vector<BlendTerm>& terms)
      : field_(field), terms_(terms) {}

  // `number` is the value's own, which no other has.
  uint32_t of(const ValueView& value, uint32_t number) const {
    if (terms_.empty()) return number;
    const auto found = std::ranges::find_if(
        terms_, [&](const BlendTerm& term) { return term.test.passes(value); });
    return found != terms_.end() && found->weight > 0 ? found - terms_.begin() : kNoSource;
  }

  // The order of the turns among the sources that the view has. Throws if it lacks one.
  BlendOrder order_of(const std::vector<uint32_t>& present) const {
    for (uint32_t source = 0; source < terms_.size(); ++source) {
      if (terms_[source].weight == 0 || std::ranges::count(present, source) > 0) continue;
      refuse("@blend: the view has no sample for {}={}, so it cannot give that share", field_.name,
             harmless(terms_[source].text));
    }
    if (present.empty()) refuse("@blend: no sample of the view has a value of {}", field_.name);
    std::vector<uint32_t> weights;
    weights.reserve(present.size());
    for (const uint32_t source : present)
      weights.push_back(terms_.empty() ? 1 : terms_[source].weight);
    return BlendOrder(weights);
  }

 private:
  const Column& field_;
  const std::vector<BlendTerm>& terms_;
};

// Gives each member's source by its sample. It never holds bulky text.
Partition::BucketOf sources_by_terms(const Catalog& catalog, size_t field, const Selection& from,
                                     const BlendSources& sources) {
  if (catalog.is_worth_coding(field, from.size(), true)) {
    const auto codes = catalog.field_of(field, from);
    std::vector<uint32_t> by_code(codes->value_count());
    for (uint32_t code = 0; code < by_code.size(); ++code)
      by_code[code] = sources.of(codes->value(code), code);
    return [codes, by_code = std::move(by_code)](uint32_t sample) {
      const uint32_t code = codes->code(sample);
      return code == CodedColumn::kNoCode ? kNoSource : by_code[code];
    };
  }
  const RisingSamples samples(from, catalog.set());
  std::vector<uint32_t> by_place(samples.size(), kNoSource);
  stream_field(catalog, field, samples, [&](uint64_t place, const ValueView& value) {
    by_place[place] = sources.of(value, 0);
  });
  return [list = samples.as_list(), by_place = std::move(by_place)](uint32_t sample) {
    return by_place[std::ranges::lower_bound(*list, sample) - list->begin()];
  };
}

Selection stored_blend(const Selection& from, const BlendSources& sources, uint32_t count,
                       const Partition::BucketOf& source_of) {
  const Partition members(from, count, source_of);
  std::vector<uint32_t> present;
  for (uint32_t source = 0; source < count; ++source) {
    if (!members.positions(source).empty()) present.push_back(source);
  }
  std::ranges::sort(present, {}, [&](uint32_t source) { return members.positions(source)[0]; });

  const BlendOrder order = sources.order_of(present);
  Repeater repeater(from);
  Selection out;
  for (uint64_t position = 0; position < from.size(); ++position) {
    const auto [source, nth] = order.draw_at(position);
    const auto own = members.positions(present[source]);
    const Member member = from.at(own[nth % own.size()]);
    const auto round = static_cast<uint32_t>(nth / own.size());
    if (round > 0 && from.may_have_repeats()) {
      out.add(repeater.repeat(member.sample));
    } else {
      out.add({member.sample, member.copy + round});
    }
  }
  return out;
}

// The positions in `items`, which is in the set's order, that each source of a blend of sets has.
// It is empty if those of one source are not all together.
std::optional<std::map<uint32_t, std::pair<uint64_t, uint64_t>>> stretches_of_sets(
    const Dataset& set, const Selection& items, const BlendSources& sources) {
  const auto start_of = [&](const OriginRun& run) {
    return position_from(items, set.count_below(run.first_name));
  };
  std::map<uint32_t, std::pair<uint64_t, uint64_t>> stretches;
  const std::vector<OriginRun> runs = runs_of_sets(set);
  for (size_t nth = 0; nth < runs.size(); ++nth) {
    const uint64_t first = start_of(runs[nth]);
    const uint64_t end = nth + 1 < runs.size() ? start_of(runs[nth + 1]) : items.size();
    const int64_t number = std::get<int64_t>(runs[nth].value);
    const uint32_t source = sources.of(number, number);
    if (first == end || source == kNoSource) continue;
    auto& stretch = stretches.try_emplace(source, first, first).first->second;
    if (stretch.second != first) return std::nullopt;
    stretch.second = end;
  }
  return stretches;
}

// Computed selections without repeats, which take turns.
struct ComputedBlend {
  Member at(uint64_t position) const {
    const auto [source, nth] = order.draw_at(position);
    const Selection& own = members[source];
    return {own.at(nth % own.size()).sample, static_cast<uint32_t>(nth / own.size())};
  }

  std::optional<BlendOrder::Draw> draw_of(Member member) const {
    for (uint32_t source = 0; source < members.size(); ++source) {
      if (const auto first = members[source].position_of({member.sample}))
        return BlendOrder::Draw{source, *first + member.copy * members[source].size()};
    }
    return std::nullopt;
  }

  std::optional<uint64_t> position_of(Member member) const {
    const auto draw = draw_of(member);
    return draw && draw->nth < size ? std::optional(order.position_of(*draw)) : std::nullopt;
  }

  uint32_t last_copy(uint32_t sample) const {
    const auto draw = draw_of({sample});
    return draw ? order.most_draws(draw->source, size) / members[draw->source].size() : 0;
  }

  std::vector<Selection> members;
  BlendOrder order;
  uint64_t size;
};

// A blend of sets needs no memory for each sample, if the view is a formula in the set's order or a
// @mix of one.
std::optional<Selection> computed_blend(const View& before, const Selection& from,
                                        const BlendSources& sources) {
  const View& last = before.last_choice();
  const std::optional<uint64_t> seed = last.step().mix_seed;
  const View& unmixed = seed ? *last.parent() : last;
  if (!from.is_computed() || !unmixed.is_in_order()) return std::nullopt;
  const auto items = unmixed.selection();
  const auto stretches = stretches_of_sets(before.set(), *items, sources);
  if (!stretches) return std::nullopt;

  std::map<uint64_t, std::pair<uint32_t, Selection>> by_appearance;
  for (const auto& [source, stretch] : *stretches) {
    const auto [first, end] = stretch;
    Selection own =
        seed ? mixed_stretch(*items, *seed, first, end) : take_range(*items, first, end);
    const uint64_t appears = from.position_of(own.at(0)).value_or(0);
    by_appearance.try_emplace(appears, source, std::move(own));
  }
  std::vector<uint32_t> present;
  std::vector<Selection> members;
  uint64_t weight = from.weight();
  for (auto& [appears, source] : by_appearance) {
    present.push_back(source.first);
    weight += members.emplace_back(std::move(source.second)).weight() - from.weight();
  }
  const auto blend = std::make_shared<const ComputedBlend>(
      ComputedBlend{std::move(members), sources.order_of(present), from.size()});
  return Selection({[blend](uint64_t position) { return blend->at(position); },
                    [blend](Member member) { return blend->position_of(member); },
                    [blend](uint32_t sample) { return blend->last_copy(sample); },
                    weight + blend->order.weight()},
                   from.size());
}

}  // namespace

std::vector<BlendTerm> parse_weights(const Catalog& catalog, size_t field, std::string_view text) {
  constexpr uint64_t kMostTurns = 1'000'000;
  std::vector<BlendTerm> terms;
  std::vector<uint64_t> weights;
  for (const std::string_view term : split(text, ',')) {
    const size_t mark = term.rfind('=');
    if (mark == std::string_view::npos)
      refuse("give each value a weight, as in @blend=lang:en=7,de=3");
    const std::string_view value = term.substr(0, mark);
    terms.push_back({std::string(value), *parse_filter(catalog, field, value, false).filter});
    weights.push_back(parse_weight(term.substr(mark + 1)));
  }
  const uint64_t unit =
      std::accumulate(weights.begin(), weights.end(), uint64_t{0}, std::gcd<uint64_t, uint64_t>);
  if (unit == 0) refuse("all the weights are 0");
  uint64_t turns = 0;
  for (size_t nth = 0; nth < terms.size(); ++nth) {
    turns += weights[nth] / unit;
    if (turns > kMostTurns)
      refuse("the weights are finer than one in {}; round them to fewer digits", kMostTurns);
    terms[nth].weight = weights[nth] / unit;
  }
  return terms;
}

Selector blend_step(const View& before, size_t field, std::vector<BlendTerm> terms) {
  return [&before, field, terms = std::move(terms)](const Selection& from) {
    if (from.size() == 0) return Selection();
    const Catalog& catalog = before.catalog();
    const BlendSources sources(catalog.column(field), terms);
    if (catalog.is_computed(field) && catalog.computed(field)->measure == Measure::kSet) {
      if (auto computed = computed_blend(before, from, sources)) return std::move(*computed);
    }
    if (!terms.empty())
      return stored_blend(from, sources, terms.size(),
                          sources_by_terms(catalog, field, from, sources));
    const auto codes = codes_among(catalog, field, from, CodeUse::kLikeness);
    return stored_blend(from, sources, codes->value_count(),
                        [&](uint32_t sample) { return codes->code(sample); });
  };
}

}  // namespace shardfs
