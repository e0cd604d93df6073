#include "query/boxes/box_filter.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/text.h"
#include "query/boxes/box_classes.h"
#include "query/step.h"
#include "query/term_slips.h"

namespace shardfs {
namespace {

// Whether a sample's value of one column tells of such a box.
using BoxTest = std::function<bool(std::string_view value)>;
using BoxTestMaker = std::function<BoxTest()>;

Selector box_selector(const Catalog& catalog, size_t column, BoxTestMaker make, bool is_negated) {
  return [&catalog, column, make = std::move(make), is_negated](const Selection& from) {
    const RisingSamples samples(from, catalog.set());
    const BoxTest has_box = make();
    std::vector<uint8_t> passes(samples.size(), is_negated ? 1 : 0);
    visit_in_tasks(
        samples, [&](size_t /*task*/, uint64_t first, const std::vector<WantedSample>& own) {
          const auto judge = [&](uint64_t nth, const ValueView& value) {
            passes[first + nth] = has_box(std::get<std::string_view>(value)) != is_negated ? 1 : 0;
          };
          const WantedColumn wanted{column, judge};
          catalog.set().read_values(own, {&wanted, 1}, [&](const Error& error) {
            fail_at_damaged_value(error, catalog.column(column).name);
          });
        });
    return samples.members_with(from, passes);
  };
}

void refuse_slips_in_box_names(const Catalog& catalog, std::string_view terms) {
  for (const std::string_view term : split(terms, ',')) {
    refuse_slip_in_term(catalog, term, [&] {
      const auto matches = parse_matcher({"box_names", Type::kString}, term);
      const auto classes = BoxClasses::of(catalog);
      return std::ranges::any_of(classes->by_label,
                                 [&](const auto& each) { return matches(each.second.name); });
    });
  }
}

}  // namespace

std::optional<StepEffect> parse_box_filter(const Catalog& catalog, std::string_view name,
                                           std::string_view terms, bool is_negated) {
  const bool is_by_name = name == "box_names" && !catalog.find_column(name);
  if (!is_by_name && name != "box_labels") return std::nullopt;
  const BoxColumns columns(catalog.set().schema());
  if (!columns.labels || is_single_valued(catalog.column(*columns.labels))) return std::nullopt;
  const size_t labels = *columns.labels;
  const Type type = catalog.column(labels).type;
  const auto matches = parse_matcher({std::string(name), is_by_name ? Type::kString : type}, terms);
  if (is_by_name) refuse_slips_in_box_names(catalog, terms);

  const BoxTestMaker by_labels = [=, &catalog]() -> BoxTest {
    return [=, classes = is_by_name ? BoxClasses::of(catalog) : nullptr](std::string_view value) {
      return std::ranges::any_of(box_labels_in(type, value), [&](int64_t label) {
        if (!classes) return matches(label);
        const auto known = classes->by_label.find(label);
        return matches(known != classes->by_label.end() ? known->second.name
                                                        : std::to_string(label));
      });
    };
  };
  const BoxTestMaker by_own_names = [=]() -> BoxTest {
    return [=](std::string_view value) {
      return std::ranges::any_of(box_names_in(value).value_or(std::vector<std::string>()), matches);
    };
  };
  StepEffect effect;
  // The samples' own names spare reading the whole set, but follow a new label only at the commit.
  effect.selector = is_by_name && columns.annotations
                        ? box_selector(catalog, *columns.annotations, by_own_names, is_negated)
                        : box_selector(catalog, labels, by_labels, is_negated);
  effect.admits = [=](Cursor& cursor, uint32_t sample) {
    try {
      if (!cursor.has(sample, labels)) return is_negated;
      return by_labels()(std::get<std::string_view>(cursor.value(sample, labels))) != is_negated;
    } catch (const DataError&) {
      return false;
    }
  };
  return effect;
}

}  // namespace shardfs
