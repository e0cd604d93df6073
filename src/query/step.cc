#include "query/step.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "media/content_type.h"
#include "query/boxes/box_filter.h"
#include "query/boxes/converted_boxes.h"
#include "query/fields/computed_field.h"
#include "query/fields/member_codes.h"
#include "query/orders/blend.h"
#include "query/orders/deal.h"
#include "query/orders/fold.h"
#include "query/reshape/rename.h"
#include "query/reshape/resize.h"
#include "query/sampling.h"
#include "query/step_help.h"

namespace shardfs {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

// A step `@name=argument`, while it is parsed.
struct Call {
  const View& before;
  const Catalog& catalog;
  std::string_view argument;
  ViewSettings& settings;
  StepEffect& effect;  // For what a step has to say besides its selector.
};

uint64_t parse_count(std::string_view text, uint64_t least = 0, uint64_t most = UINT64_MAX) {
  const auto count = parse_integer<uint64_t>(text);
  if (count && *count >= least && *count <= most) return *count;
  if (most == UINT64_MAX) refuse("{} is not a whole number from {} up", quote(text), least);
  refuse("{} is not a whole number from {} to {}", quote(text), least, most);
}

std::pair<std::string_view, std::string_view> halves(std::string_view text, std::string_view mark,
                                                     std::string_view example) {
  const size_t at = text.find(mark);
  if (at == kNotFound) refuse("write it like {}", example);
  return {text.substr(0, at), text.substr(at + mark.size())};
}

size_t parse_column(const Catalog& catalog, std::string_view text,
                    Catalog::Typing typing = Catalog::Typing::kOneType) {
  return catalog.require_column(percent_decode(text).value_or(std::string(text)), typing);
}

size_t parse_field(const Catalog& catalog, std::string_view text,
                   Catalog::Typing typing = Catalog::Typing::kOneType) {
  const size_t position = parse_column(catalog, text, typing);
  const Column& column = catalog.column(position);
  if (column.type == Type::kBytes)
    refuse("{0} is bytes, not a number or a string; try {0}.hash, {0}.size or {0}.text",
           column.name);
  if (!is_single_valued(column)) {
    refuse("{} is {}, not a number, a string or an array of shape [1]", column.name,
           describe(column));
  }
  return position;
}

// `data.type!=jpeg` would select every JPEG, perhaps to drop it.
void require_possible_types(const Catalog& catalog, size_t column, std::string_view terms) {
  const ComputedField* computed = catalog.computed(column);
  if (computed == nullptr || computed->measure != Measure::kType) return;
  const std::vector<std::string> types = content_types();
  for (const std::string_view term : split(terms, ',')) {
    const std::string type = percent_decode(term).value_or("");
    if (term.find('*') != kNotFound || std::ranges::count(types, type) > 0) continue;
    refuse("{} is never {}; {}", catalog.column(column).name, quote(term),
           suggestion(lower_case(type), types, "docs/tree.md lists the types"));
  }
}

void refuse_comparison(const Catalog& catalog, std::string_view step) {
  const std::string_view field = step.substr(0, step.find_first_of("<>"));
  if (field != step && field.find('=') == kNotFound && catalog.find_field(field))
    refuse("write a range like {0}=..31 or {0}=32..", field);
}

std::optional<size_t> gathered_group(const Call& call) {
  return call.settings.is_grouped ? call.settings.roles.group : std::nullopt;
}

// For a step that orders single members: after @group, each group still stays together.
Selector keeping_groups(const Call& call, Selector order) {
  const auto group = gathered_group(call);
  if (!group) return order;
  return [&catalog = call.catalog, group, order = std::move(order)](const Selection& from) {
    return gather_groups(order(from), *codes_among(catalog, *group, from, CodeUse::kLikeness));
  };
}

// For a step that moves whole groups after @group, and single members otherwise.
Selector moving_runs(const Call& call, std::function<Selection(const MemberRuns&)> move) {
  const auto group = gathered_group(call);
  return [&catalog = call.catalog, group, move = std::move(move)](const Selection& from) {
    return move(group ? MemberRuns(from, *codes_among(catalog, *group, from, CodeUse::kLikeness))
                      : MemberRuns(from));
  };
}

Selector parse_head(const Call& call) {
  return [count = parse_count(call.argument)](const Selection& from) {
    return take_range(from, 0, count);
  };
}

Selector parse_rows(const Call& call) {
  const auto [low, high] = halves(call.argument, "..", "@rows=0..99");
  if (low.empty() && high.empty()) refuse("a range needs at least one end");
  const uint64_t first = low.empty() ? 0 : parse_count(low);
  const uint64_t last = high.empty() ? UINT64_MAX : parse_count(high);
  const uint64_t end = last == UINT64_MAX ? last : last + 1;
  if (high.empty()) call.effect.rows_skipped = first;
  return [first, end](const Selection& from) { return take_range(from, first, end); };
}

template <Selection (*kOrder)(const MemberRuns&, uint64_t seed)>
Selector parse_order(const Call& call) {
  const uint64_t seed = parse_count(call.argument);
  return moving_runs(call, [seed](const MemberRuns& runs) { return kOrder(runs, seed); });
}

Selector parse_mix(const Call& call) {
  call.effect.mix_seed = parse_count(call.argument);
  return parse_order<mix>(call);
}

Selector parse_sort(const Call& call) {
  const bool is_falling = call.argument.starts_with('-');
  const size_t column = parse_field(call.catalog, call.argument.substr(is_falling ? 1 : 0));
  return keeping_groups(call, [&catalog = call.catalog, column, is_falling](const Selection& from) {
    return sort_by_value(from, *codes_among(catalog, column, from, CodeUse::kOrder), is_falling);
  });
}

Selector parse_repeated(const Call& call) {
  const size_t column = parse_field(call.catalog, call.argument);
  return keeping_groups(call, [&catalog = call.catalog, column](const Selection& from) {
    return take_repeated(from, *field_of_repeats(catalog, column, from));
  });
}

template <bool kKeepsEqual>
Selector parse_comparison(const Call& call) {
  const std::vector<std::string_view> names = split(call.argument, ',');
  if (names.size() != 2) refuse("name two fields, as in @differ=label,predicted");
  const size_t first = parse_field(call.catalog, names[0]);
  call.effect =
      compare_fields(call.catalog, first, parse_field(call.catalog, names[1]), kKeepsEqual);
  return call.effect.selector;
}

Selector parse_search(const Call& call) {
  const auto [name, pattern] = halves(call.argument, ":", "@grep=text:REGEX");
  call.effect = parse_grep(call.catalog, parse_field(call.catalog, name), pattern);
  return call.effect.selector;
}

Share parse_rank(std::string_view text, std::string_view example) {
  const auto [rank, count] = halves(text, "of", example);
  const uint64_t parts = parse_count(count, 1, UINT32_MAX);
  return {parse_count(rank, 0, parts - 1), parts};
}

template <Selection (*kTake)(const MemberRuns&, Share)>
Selector parse_share(const Call& call) {
  const Share share = parse_rank(call.argument, "0of8");
  return moving_runs(call, [share](const MemberRuns& runs) { return kTake(runs, share); });
}

Selector parse_deal(const Call& call) {
  constexpr std::string_view kExample = "@deal=512:0of8";
  const auto [batch, rank] = halves(call.argument, ":", kExample);
  return deal_step(call.before, parse_count(batch, 1, kMaxEven), parse_rank(rank, kExample));
}

Selector parse_fold(const Call& call) {
  std::string_view text = call.argument;
  std::optional<size_t> field = gathered_group(call);
  if (const size_t colon = text.find(':'); colon != kNotFound) {
    field = parse_field(call.catalog, text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  const auto [chosen, all] = halves(text, "of", "@fold=0of10, @fold=1..9of10 or @fold=id:0of10");
  const uint64_t count = parse_count(all, 1, UINT32_MAX);
  const auto [low, high] =
      chosen.find("..") == kNotFound ? std::pair(chosen, chosen) : halves(chosen, "..", "");
  if (low.empty() && high.empty()) refuse("name a fold, or a range with at least one end");
  const uint64_t first = low.empty() ? 0 : parse_count(low, 0, count - 1);
  const uint64_t last = high.empty() ? count - 1 : parse_count(high, first, count - 1);
  call.effect = fold_step(call.before, field, Folds(first, last, count));
  return call.effect.selector;
}

Selector parse_blend(const Call& call) {
  const size_t colon = call.argument.find(':');
  const size_t field = parse_field(call.catalog, call.argument.substr(0, colon));
  if (colon == kNotFound) return blend_step(call.before, field, {});
  const std::string_view weights = call.argument.substr(colon + 1);
  return blend_step(call.before, field, parse_weights(call.catalog, field, weights));
}

Selector parse_per(const Call& call) {
  const auto [name, count] = halves(call.argument, ":", "@per=label:10");
  return [&catalog = call.catalog, column = parse_field(call.catalog, name),
          most = parse_count(count)](const Selection& from) {
    // A file that a measure does not apply to is no duplicate; an unlabelled row is in no class.
    return take_per_value(from, *field_of_repeats(catalog, column, from), 0, most,
                          [&](uint32_t) { return catalog.is_computed(column); });
  };
}

Selector parse_beyond(const Call& call) {
  const auto [name, count] = halves(call.argument, ":", "@beyond=data.hash:1");
  return [&catalog = call.catalog, column = parse_field(call.catalog, name),
          first = parse_count(count)](const Selection& from) {
    return take_per_value(from, *field_of_repeats(catalog, column, from), first, UINT64_MAX,
                          [](uint32_t) { return false; });
  };
}

Selector parse_even(const Call& call) {
  return [multiple = parse_count(call.argument, 1, kMaxEven)](const Selection& from) {
    return pad_to_multiple(from, multiple);
  };
}

Selector parse_columns(const Call& call) {
  std::vector<size_t> columns;
  for (const std::string_view name : split(call.argument, ',')) {
    columns.push_back(parse_column(call.catalog, name));
    if (!call.catalog.is_computed(columns.back()) &&
        !std::ranges::binary_search(*call.settings.columns, columns.back())) {
      refuse("an earlier @columns left out {}", quote(name));
    }
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  const auto computed =
      std::ranges::lower_bound(columns, call.catalog.set().schema().columns.size());
  call.settings.computed.assign(computed, columns.end());
  columns.erase(computed, columns.end());
  call.settings.columns = std::make_shared<std::vector<size_t>>(std::move(columns));
  return {};
}

// A stored column that the view still shows.
size_t parse_shown_column(const Call& call, std::string_view name) {
  const size_t column = parse_column(call.catalog, name);
  if (call.catalog.is_computed(column)) refuse("{} is computed, and no column", quote(name));
  if (!call.before.has_column(column)) refuse("an earlier @columns left out {}", quote(name));
  return column;
}

Selector parse_rename(const Call& call) {
  const auto [old_name, new_name] = halves(call.argument, ":", "@rename=caption:text");
  call.effect.reshaped =
      with_renamed_column(call.catalog.shared_set(), parse_shown_column(call, old_name), new_name);
  return {};
}

Selector parse_boxes(const Call& call) {
  call.effect.reshaped = with_converted_boxes(call.catalog.shared_set(), call.argument);
  return {};
}

Selector parse_resize(const Call& call) {
  const std::vector<std::string_view> parts = split(call.argument, ':');
  if (parts.empty() || parts.size() > 3 || (parts.size() == 3 && parts[2] != "nearest") ||
      (parts.size() == 2 && parts[1] == "nearest")) {
    refuse("write it like @resize=256, @resize=image:256 or @resize=mask:256:nearest");
  }
  Resizing resizing{
      static_cast<int64_t>(parse_count(parts[parts.size() > 1 ? 1 : 0], 1, kMaxResizedSide))};
  if (parts.size() > 1) resizing.column = parse_shown_column(call, parts[0]);
  resizing.takes_nearest = parts.size() == 3;
  call.effect.reshaped =
      with_resized_pictures(call.catalog.shared_set(), resizing, call.before.columns());
  return {};
}

template <std::optional<size_t> Roles::*kRole>
Selector parse_role(const Call& call) {
  std::optional<size_t>& role = call.settings.roles.*kRole;
  role.reset();
  if (!call.argument.empty()) role = parse_field(call.catalog, call.argument);
  return {};
}

Selector parse_group(const Call& call) {
  parse_role<&Roles::group>(call);
  const std::optional<size_t> group = call.settings.roles.group;
  call.settings.is_grouped = group.has_value();
  if (!group) return {};
  return [&catalog = call.catalog, column = *group](const Selection& from) {
    return gather_groups(from, *codes_among(catalog, column, from, CodeUse::kLikeness));
  };
}

Selector parse_bins(const Call& call) {
  call.settings.bins.reset();
  if (!call.argument.empty()) call.settings.bins = parse_count(call.argument, 1, kMaxBins);
  return {};
}

Selector parse_names(const Call& call) {
  if (!call.argument.empty()) refuse("@names takes no value");
  const auto own = find_ignoring_case(call.catalog.set().schema(), kSampleKey);
  if (own && std::ranges::binary_search(*call.settings.columns, *own))
    refuse("the set has a column {} of its own; leave it out with @columns first", kSampleKey);
  call.settings.has_names = true;
  return {};
}

Selector parse_intact(const Call& call) {
  if (!call.argument.empty()) refuse("@intact takes no value");
  return [&set = call.catalog.set()](const Selection& from) { return take_intact(from, set); };
}

Selector refuse_late_commit(const Call& /*call*/) { refuse("@commit must be a path's first step"); }

struct Verb {
  std::string_view name;
  std::string_view argument;  // Empty if it takes none.
  std::string_view help;
  Selector (*parse)(const Call&);
  bool counts = false;
  bool reorders = false;
};

constexpr auto kVerbs = std::to_array<Verb>({
    {"@head", "N", "The first N", parse_head, true},
    {"@rows", "A..B", "Positions A to B, from 0", parse_rows, true},
    {"@shuffle", "SEED", "A random order", parse_order<shuffle>, false, true},
    {"@mix", "SEED", "A random order that reads neighbours together, for large or remote sets",
     parse_mix, false, true},
    {"@sort", "F", "By rising F, or falling for -F", parse_sort, false, true},
    {"@same", "F,G", "Samples that have both fields, with equal values", parse_comparison<true>},
    {"@differ", "F,G", "Samples that have both fields, with different values",
     parse_comparison<false>},
    {"@grep", "F:REGEX", "Samples in whose text F the regular expression finds a match",
     parse_search},
    {"@repeated", "F", "Samples whose F another has too, side by side", parse_repeated, true, true},
    {"@per", "F:K", "The first K of each value of F", parse_per, true},
    {"@beyond", "F:K", "All but the first K of each value of F", parse_beyond, true},
    {"@part", "RofN", "Every Nth, from position R", parse_share<take_part>, true},
    {"@block", "RofN", "The Rth of N blocks, from 0", parse_share<take_block>, true},
    {"@fold", "[F:]A[..B]ofN", "Folds A to B of N, by a hash of the name or of F", parse_fold},
    {"@blend", "F[:V=7,W=3]", "Draws from the values of F equally, or by these weights",
     parse_blend, true, true},
    {"@deal", "B:RofN", "Rank R's part of each batch of B; @rows=DONE.. before it resumes",
     parse_deal, true, true},
    {"@even", "N", "Repeats the first ones, up to a multiple of N", parse_even, true, true},
    {"@columns", "A,B", "Only these columns", parse_columns},
    {"@rename", "OLD:NEW", "A column under another name", parse_rename},
    {"@boxes", "ORDER[:fractions]",
     "Hugging Face's objects as boxes; ORDER is xywh, xyxy, cxcywh or yxyx", parse_boxes},
    {"@resize", "[COL:]N[:nearest]", "Pictures upright, with a shorter side of at most N",
     parse_resize},
    {"@label", "COL", "The label, for tables/ and as/imagefolder/", parse_role<&Roles::label>},
    {"@weight", "COL", "The weight, for tables/", parse_role<&Roles::weight>},
    {"@group", "COL", "Keeps the rows of each value together", parse_group, false, true},
    {"@init", "COL", "The initial score, for tables/", parse_role<&Roles::init>},
    {"@bins", "N", "The most bins in bins/", parse_bins},
    {"@names", "", "Gives tables/ a column of the samples' names", parse_names},
    {"@intact", "", "Leaves out damaged samples; it reads them all", parse_intact, true},
    {"@commit", "N", "The set as that commit left it; only as the first step", refuse_late_commit},
});

const Verb& find_verb(std::string_view name) {
  const auto* found = std::ranges::find(kVerbs, name, &Verb::name);
  if (found != kVerbs.end()) return *found;
  std::vector<std::string> names;
  names.reserve(kVerbs.size());
  for (const Verb& verb : kVerbs) names.emplace_back(verb.name);
  refuse("no such step; there are {}", join(names, ", "));
}

}  // namespace

std::vector<HelpRow> step_help() {
  std::vector<HelpRow> rows = {
      {"F=V,A..B,*.png", "Samples whose field F is V, is in the range, or matches"},
      {"F!=V,A..B,*.png", "All other samples"},
      {"box_names=V, box_labels=V", "Images that have a box of that class"}};
  for (const Verb& verb : kVerbs) {
    rows.push_back(
        {fmt::format("{}{}{}", verb.name, verb.argument.empty() ? "" : "=", verb.argument),
         std::string(verb.help)});
  }
  return rows;
}

std::vector<HelpRow> field_help() {
  return {{"C.size", "Its bytes, or an array's elements"},
          {"C.hash", "A hash of its contents"},
          {"C.type", "The extension that its contents call for"},
          {"C.width, C.height", "An image's pixels"},
          {"C.dhash", "A hash that most resized and re-encoded copies of an image share"},
          {"C.seconds", "The length of audio"},
          {"C.text", "Bytes that are UTF-8, as a string"},
          {"C.a.b", "The number or text at that path of JSON"},
          {"sample.name", "The sample's name, as a number"},
          {"sample.set", "Which of the sets that were named it is from, from 0"},
          {"sample.shard", "The name of its shard's file"}};
}

bool looks_like_step(std::string_view name) {
  return name.starts_with('@') || name.find('=') != kNotFound;
}

std::optional<uint64_t> commit_of_step(std::string_view step) {
  constexpr std::string_view kStart = "@commit=";
  if (!step.starts_with(kStart)) return std::nullopt;
  return parse_count(step.substr(kStart.size()), 1);
}

StepEffect parse_step(const View& before, std::string_view step, ViewSettings& settings) {
  const Catalog& catalog = before.catalog();
  refuse_comparison(catalog, step);
  const bool needs_no_value = step == "@names" || step == "@intact";
  auto [name, argument] = needs_no_value ? std::pair(step, std::string_view())
                                         : halves(step, "=", "label=3 or @head=10");
  if (name.starts_with('@')) {
    const Verb& verb = find_verb(name);
    StepEffect effect;
    effect.selector = verb.parse({before, catalog, argument, settings, effect});
    effect.counts = verb.counts;
    effect.reorders = verb.reorders;
    return effect;
  }
  const bool is_negated = name.ends_with('!');
  if (is_negated) name.remove_suffix(1);
  if (auto effect = parse_box_filter(catalog, name, argument, is_negated)) return *effect;
  const size_t column = parse_field(catalog, name, Catalog::Typing::kAsEachIs);
  require_possible_types(catalog, column, argument);
  return parse_filter(catalog, column, argument, is_negated);
}

}  // namespace shardfs
