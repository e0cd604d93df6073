#include "query/fields/field_probes.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

namespace shardfs {
namespace {

void pass_over(const Error& /*damage*/) {}

// Reads ever longer windows from the start, until a value passes or `end` is reached.
template <typename Field>
bool any_before(const Dataset& set, const Field& field, uint64_t end,
                const std::function<bool(const ValueView&)>& passes) {
  constexpr uint64_t kFirstWindow = 16;
  constexpr uint64_t kGrowth = 8;
  const Progress silent;
  std::atomic<bool> is_found = false;
  for (uint64_t first = 0; first < end && !is_found;) {
    const RisingSamples window(first, std::min(std::max(kFirstWindow, first * kGrowth), end));
    const FieldReading reading(set, field, window, silent);
    reading.in_stretches([&](uint64_t from, uint64_t to) {
      const auto judge = [&](uint64_t /*place*/, const ValueView& value) {
        if (passes(value)) is_found = true;
      };
      if (!is_found) reading.read(from, to, judge, pass_over);
    });
    first += window.size();
  }
  return is_found;
}

// It spares a column of prose or of pictures a pass for each name with a dot. The first value of
// some length decides, since a gap may have been filled with a word such as `null`.
bool starts_with_json(const Dataset& set, size_t column) {
  constexpr uint64_t kMostAsked = 256;
  constexpr uint64_t kTelling = 16;
  const bool is_bytes = set.schema().columns[column].type == Type::kBytes;
  const auto cursor = set.cursor();
  for (uint64_t sample = 0; sample < std::min(kMostAsked, set.size()); ++sample) {
    try {
      if (!cursor->has(sample, column)) continue;
      const std::string_view start =
          is_bytes ? cursor->peek(sample, column, kMostAsked)
                   : std::get<std::string_view>(cursor->value(sample, column));
      if (looks_like_json(start)) return true;
      if (start.size() >= kTelling) return false;
    } catch (const DataError&) {
      continue;
    }
  }
  return true;
}

}  // namespace

bool any_value(const Catalog& catalog, size_t column,
               const std::function<bool(const ValueView&)>& passes) {
  const Dataset& set = catalog.set();
  const ComputedField* field = catalog.computed(column);
  return field != nullptr ? any_before(set, *field, set.size(), passes)
                          : any_before(set, column, set.size(), passes);
}

bool has_json_path(const Catalog& catalog, const ComputedField& field, bool asks_few) {
  constexpr uint64_t kFew = 8192;
  const Dataset& set = catalog.set();
  const bool asks_all = !asks_few && starts_with_json(set, field.source);
  if (asks_few && !starts_with_json(set, field.source)) return false;
  return any_before(set, field, asks_all ? set.size() : std::min(kFew, set.size()),
                    [](const ValueView&) { return true; });
}

Type type_at_json_path(const Catalog& catalog, const ComputedField& field) {
  std::atomic<bool> has_floats = false;
  std::atomic<bool> has_long_integers = false;
  const auto is_text = [&](const ValueView& value) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      if (!is_exact_as_double(*integer)) has_long_integers = true;
    } else if (std::holds_alternative<double>(value) && !has_floats) {
      has_floats = true;
    }
    return std::holds_alternative<std::string_view>(value);
  };
  if (any_before(catalog.set(), field, catalog.set().size(), is_text)) return Type::kString;
  if (!has_floats) return Type::kInt64;
  return has_long_integers ? Type::kString : Type::kFloat64;
}

TextProbe probe_text(const Catalog& catalog, size_t column, const RisingSamples& samples) {
  constexpr uint64_t kSpots = 4;
  constexpr uint64_t kValuesOfSpot = 64;
  constexpr uint64_t kMostHeld = 32 << 20;
  constexpr uint64_t kBytesForValue = 16;
  // A hash or a name of a file is short, and the first would be costly to work out again.
  const ComputedField* field = catalog.computed(column);
  if (field != nullptr && (field->is_of_sample() || field->measures_file(catalog.set().schema())))
    return {};
  std::vector<uint32_t> asked;
  for (uint64_t spot = 0; spot < kSpots; ++spot) {
    const uint64_t first = spot * samples.size() / kSpots;
    const uint64_t end = std::min(first + kValuesOfSpot, (spot + 1) * samples.size() / kSpots);
    for (uint64_t place = first; place < end; ++place) asked.push_back(samples[place]);
  }
  const RisingSamples few(std::move(asked));
  std::unordered_set<size_t> seen;
  uint64_t bytes = 0;
  bool may_be_numbers = true;
  const auto note = [&](uint64_t /*place*/, const ValueView& value) {
    const auto text = std::get<std::string_view>(value);
    if (seen.insert(std::hash<std::string_view>()(text)).second) bytes += text.size();
    may_be_numbers &= text.find_first_not_of("0123456789.-PTS") == std::string_view::npos;
  };
  const Progress silent;
  catalog.reading(column, few, silent).read(0, few.size(), note, pass_over);
  // With so many repeats among so few, there are not many other values.
  const bool are_labels = seen.size() * 4 <= few.size() && !seen.empty();
  const uint64_t expected =
      (bytes + kBytesForValue * seen.size()) * samples.size() / std::max<uint64_t>(few.size(), 1);
  // Nothing is known of values that none of these has.
  const bool is_unknown = seen.empty() && samples.size() > few.size();
  return {bytes > kLongText * seen.size() || is_unknown || (!are_labels && expected > kMostHeld),
          may_be_numbers && !seen.empty()};
}

}  // namespace shardfs
