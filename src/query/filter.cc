#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/text.h"
#include "query/fields/field_probes.h"
#include "query/fields/member_codes.h"
#include "query/step.h"
#include "query/term_slips.h"

namespace shardfs {
namespace {

constexpr std::string_view kRangeMark = "..";
constexpr Exact kNoBound = std::numeric_limits<Exact>::infinity();

// A range of numbers. With NaN at its ends it is that one value.
struct NumberTerm {
  bool matches(Exact number) const {
    if (std::isnan(low)) return std::isnan(number);
    // Without a branch, which the processor would guess wrong for every other value.
    return (int{number >= low} & int{number <= high}) != 0;
  }
  bool may_match(Exact least, Exact most) const { return !(most < low || least > high); }

  Exact low;
  Exact high;
};

// The texts between the stars.
struct TextTerm {
  // The first place where each fits is always as good as any other, so nothing is tried twice.
  bool matches(std::string_view text) const {
    if (pieces.size() == 1) return text == pieces[0];
    if (!text.starts_with(pieces.front())) return false;
    text.remove_prefix(pieces.front().size());
    if (!text.ends_with(pieces.back())) return false;
    text.remove_suffix(pieces.back().size());
    for (size_t i = 1; i + 1 < pieces.size(); ++i) {
      const size_t found = find_text(text, pieces[i]);
      if (found == std::string_view::npos) return false;
      text.remove_prefix(found + pieces[i].size());
    }
    return true;
  }
  bool may_match(std::string_view least, std::string_view most) const {
    if (least == most) return matches(least);
    const std::string_view start = pieces[0];
    return most >= start && least.substr(0, pieces.size() > 1 ? start.size() : SIZE_MAX) <= start;
  }

  std::vector<std::string> pieces;
};

// A path into JSON may have both kinds, since its values may be of both.
struct Terms {
  bool match(const ValueView& value) const {
    if (const auto* text = std::get_if<std::string_view>(&value))
      return std::ranges::any_of(texts, [&](const TextTerm& term) { return term.matches(*text); });
    const Exact number = exact(value);
    if (numbers.size() == 1) return numbers[0].matches(number);
    return std::ranges::any_of(numbers,
                               [&](const NumberTerm& term) { return term.matches(number); });
  }
  bool may_match(const ValueView& least, const ValueView& most) const {
    if (const auto* text = std::get_if<std::string_view>(&least)) {
      return std::ranges::any_of(texts, [&](const TextTerm& term) {
        return term.may_match(*text, std::get<std::string_view>(most));
      });
    }
    return std::ranges::any_of(
        numbers, [&](const NumberTerm& term) { return term.may_match(exact(least), exact(most)); });
  }

  std::vector<NumberTerm> numbers;
  std::vector<TextTerm> texts;
};

// Rounds as the column did, so that 0.1 finds the float32 that is shown as 0.1.
Exact parse_number(const Column& column, std::string_view encoded) {
  const std::string text = decoded_term(encoded);
  if (const auto integer = parse_integer(text); integer && column.is_integer()) return *integer;
  if (const auto real = parse_float(text); real && column.type == Type::kFloat32) return *real;
  if (const auto real = parse_double(text)) return *real;
  refuse("{} holds numbers, and {} is not one", column.name, quote(text));
}

NumberTerm number_term(const Column& column, std::string_view text) {
  const size_t mark = text.find(kRangeMark);
  if (mark == std::string_view::npos)
    return {parse_number(column, text), parse_number(column, text)};
  if (text == kRangeMark) refuse("a range needs at least one end");
  const std::string_view rest = text.substr(mark + kRangeMark.size());
  const Exact low = mark == 0 ? -kNoBound : parse_number(column, text.substr(0, mark));
  const Exact high = rest.empty() ? kNoBound : parse_number(column, rest);
  if (std::isnan(low) || std::isnan(high)) refuse("nan cannot end a range");
  return {low, high};
}

TextTerm text_term(std::string_view text) {
  TextTerm term;
  for (const std::string_view piece : split(text == "%" ? "" : text, '*'))
    term.pieces.push_back(decoded_term(piece));
  return term;
}

// Two dots are plain text where a sample has that value, and otherwise most likely a mistake.
void refuse_range_of_text(const Catalog& catalog, size_t column, std::string_view text) {
  if (text.find('*') != std::string_view::npos || text.find(kRangeMark) == std::string_view::npos)
    return;
  const Value wanted = decoded_term(text);
  if (!any_value(catalog, column, [&](const ValueView& value) { return value == view_of(wanted); }))
    refuse("{} holds strings, and a range needs numbers", catalog.column(column).name);
}

// What a term means for the numbers and booleans at a path into JSON.
std::optional<NumberTerm> json_number_term(const Column& column, std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true") return NumberTerm{1, 1};
  if (word == "false") return NumberTerm{0, 0};
  try {
    return number_term({column.name, Type::kInt64}, text);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

std::vector<std::string_view> split_terms(std::string_view text) {
  std::vector<std::string_view> terms = split(text, ',');
  if (std::ranges::count(terms, "") > 0)
    refuse("a value is missing; the empty string is written %");
  return terms;
}

Terms parse_terms(const Catalog& catalog, size_t column, std::string_view text) {
  const Column& described = catalog.column(column);
  const bool is_json = catalog.is_computed(column) && !catalog.computed(column)->path.empty();
  Terms terms;
  for (const std::string_view term : split_terms(text)) {
    if (described.is_number()) {
      terms.numbers.push_back(number_term(described, term));
      continue;
    }
    terms.texts.push_back(text_term(term));
    const auto number = is_json ? json_number_term(described, term) : std::nullopt;
    if (number) terms.numbers.push_back(*number);
    if (!number) {
      const Terms alone{{}, {terms.texts.back()}};
      refuse_slip_in_term(catalog, term, [&] {
        return any_value(catalog, column,
                         [&](const ValueView& value) { return alone.match(value); });
      });
    }
    const auto is_number = [](const ValueView& value) {
      return !std::holds_alternative<std::string_view>(value);
    };
    const bool is_range = number && number->low < number->high;
    if (!number || (is_range && !any_value(catalog, column, is_number)))
      refuse_range_of_text(catalog, column, term);
  }
  return terms;
}

Selection filter_by_codes(const Selection& from, const CodedColumn& field, const ValueTest& test) {
  enum Verdict : uint8_t { kUnknown, kKeep, kDrop };
  std::vector<Verdict> verdicts(field.value_count(), kUnknown);
  Selection kept;
  for (const Member member : from) {
    const uint32_t code = field.code(member.sample);
    if (code == CodedColumn::kNoCode) {
      if (test.passes_absent) kept.add(member);
      continue;
    }
    if (verdicts[code] == kUnknown) verdicts[code] = test.passes(field.value(code)) ? kKeep : kDrop;
    if (verdicts[code] == kKeep) kept.add(member);
  }
  return kept;
}

}  // namespace

std::string decoded_term(std::string_view text) {
  auto decoded = percent_decode(text);
  if (!decoded) refuse("{} has a % without two hex digits; write % itself as %25", quote(text));
  return std::move(*decoded);
}

std::vector<uint8_t> judge_samples(const Catalog& catalog, const ValueTest& test,
                                   const RisingSamples& samples) {
  require_field_memory(field_label(catalog.set(), catalog.column(test.column)), samples.size());
  std::vector<uint8_t> passes(samples.size(), test.passes_absent ? 1 : 0);
  stream_field(
      catalog, test.column, samples,
      [&](uint64_t place, const ValueView& value) { passes[place] = test.passes(value) ? 1 : 0; },
      test.may_differ);
  return passes;
}

StepEffect filter_by(const Catalog& catalog, const ValueTest& test) {
  const auto keep_passing = [&catalog, test](const Selection& from) {
    if (catalog.is_worth_coding(test.column, from.size()))
      return filter_by_codes(from, *catalog.field_of(test.column, from), test);
    const RisingSamples samples(from, catalog.set());
    return samples.members_with(from, judge_samples(catalog, test, samples));
  };
  return {keep_passing, test};
}

StepEffect parse_filter(const Catalog& catalog, size_t column, std::string_view terms,
                        bool is_negated) {
  const auto parsed = std::make_shared<const Terms>(parse_terms(catalog, column, terms));
  const auto passes = [=](const ValueView& value) { return parsed->match(value) != is_negated; };
  const auto may_match = [=](const ValueView& least, const ValueView& most) {
    return parsed->may_match(least, most);
  };
  return filter_by(catalog, {column, passes, is_negated, may_match});
}

std::function<bool(const ValueView&)> parse_matcher(const Column& kind, std::string_view terms) {
  Terms parsed;
  for (const std::string_view term : split_terms(terms)) {
    if (kind.is_number()) parsed.numbers.push_back(number_term(kind, term));
    if (!kind.is_number()) parsed.texts.push_back(text_term(term));
  }
  return [parsed = std::move(parsed)](const ValueView& value) { return parsed.match(value); };
}

bool passes_test(const Catalog& catalog, const ValueTest& test, Cursor& cursor, uint32_t sample) {
  try {
    if (const ComputedField* field = catalog.computed(test.column)) {
      const auto value = field->value(cursor, sample);
      return value ? test.passes(view_of(*value)) : test.passes_absent;
    }
    if (!cursor.has(sample, test.column)) return test.passes_absent;
    return test.passes(cursor.single_value(sample, test.column));
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace shardfs
