// The steps @same and @differ.

#include <cmath>

#include "base/fail.h"
#include "dataset/schema.h"
#include "query/fields/member_codes.h"
#include "query/fields/text_ranks.h"
#include "query/step.h"

namespace shardfs {
namespace {

// Where the set names the classes that a column of labels numbers.
std::optional<size_t> names_of_labels(const Schema& schema, const std::string& labels) {
  return find_string_column(schema, labels == "label" ? "class_name" : labels + "_class_name");
}

// A number never equals a text, so every sample would differ, and perhaps be dropped for it.
void require_comparable(const Schema& schema, const Column& a, const Column& b) {
  if (a.is_number() == b.is_number()) return;
  const auto& [number, text] = a.is_number() ? std::tie(a, b) : std::tie(b, a);
  std::string advice;
  const auto names = names_of_labels(schema, number.name);
  if (names && schema.columns[*names].name != text.name) {
    advice = fmt::format("; compare {},{}", schema.columns[*names].name, text.name);
  } else if (!names && text.name == "class_name" && schema.find("label")) {
    advice = fmt::format("; compare label,{}", number.name);
  }
  refuse("{} holds numbers and {} holds text, which are never equal{}", number.name, text.name,
         advice);
}

// A float64 is rounded to meet a float32, so that two values which are shown as 0.1 are the same.
bool are_equal(const ValueView& a, const ValueView& b, bool rounds) {
  if (std::holds_alternative<std::string_view>(a)) return a == b;
  if (std::isnan(exact(a)) && std::isnan(exact(b))) return true;
  if (!rounds || std::isinf(exact(a)) || std::isinf(exact(b))) return exact(a) == exact(b);
  return static_cast<float>(as_double(a)) == static_cast<float>(as_double(b));
}

// A number, or what tells a text from others.
using Compared = std::variant<std::monostate, int64_t, double, TextDigest>;

// By place, 1 where both have a value, and the two are equal just if `keeps_equal`.
std::vector<uint8_t> compare_values(const MemberValues& a, const MemberValues& b, uint64_t count,
                                    bool rounds, bool keeps_equal) {
  constexpr uint64_t kHeldAtOnce = 128 << 10;
  const uint64_t seed = random_seed();
  std::vector<uint8_t> keeps(count);
  a.reading().in_stretches([&](uint64_t first, uint64_t end) {
    for (; first < end; first += kHeldAtOnce) {
      check_interrupt();
      std::vector<Compared> held(std::min(kHeldAtOnce, end - first));
      a.read(first, first + held.size(), [&](uint64_t place, const ValueView& value) {
        if (const auto* text = std::get_if<std::string_view>(&value)) {
          held[place - first] = digest_of_text(*text, seed);
        } else if (const auto* integer = std::get_if<int64_t>(&value)) {
          held[place - first] = *integer;
        } else {
          held[place - first] = std::get<double>(value);
        }
      });
      b.read(first, first + held.size(), [&](uint64_t place, const ValueView& value) {
        const Compared& other = held[place - first];
        if (std::holds_alternative<std::monostate>(other)) return;
        const auto* digest = std::get_if<TextDigest>(&other);
        const auto* integer = std::get_if<int64_t>(&other);
        const bool is_equal =
            digest != nullptr
                ? *digest == digest_of_text(std::get<std::string_view>(value), seed)
                : are_equal(integer != nullptr ? ValueView(*integer) : std::get<double>(other),
                            value, rounds);
        keeps[place] = is_equal == keeps_equal ? 1 : 0;
      });
    }
  });
  return keeps;
}

}  // namespace

StepEffect compare_fields(const Catalog& catalog, size_t first, size_t second, bool keeps_equal) {
  const Column& left = catalog.column(first);
  const Column& right = catalog.column(second);
  require_comparable(catalog.set().schema(), left, right);
  const bool rounds = left.is_float() && right.is_float() && left.type != right.type;

  StepEffect effect;
  effect.selector = [=, &catalog](const Selection& from) {
    const RisingSamples samples(from, catalog.set());
    const MemberValues a(catalog, first, from, samples);
    const MemberValues b(catalog, second, from, samples);
    return samples.members_with(from, compare_values(a, b, samples.size(), rounds, keeps_equal));
  };
  effect.admits = [=, &catalog](Cursor& cursor, uint32_t sample) {
    Value kept;
    const auto keep = [&](const ValueView& value) {
      kept = copy_of(value);
      return true;
    };
    const auto compare = [&](const ValueView& value) {
      return are_equal(view_of(kept), value, rounds) == keeps_equal;
    };
    return passes_test(catalog, {first, keep}, cursor, sample) &&
           passes_test(catalog, {second, compare}, cursor, sample);
  };
  return effect;
}

}  // namespace shardfs
