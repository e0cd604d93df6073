// The codes of text in the numeric files, and features.txt, which tells them.

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "query/fields/member_codes.h"
#include "tree/core/generated_file.h"
#include "tree/tables/table_files.h"

namespace shardfs {
namespace {

using CategoryKey = std::array<char, sizeof(XXH128_hash_t)>;

// A text of 16 bytes or more is known by its hash, so no document is held.
std::string_view key_of_category(std::string_view text, CategoryKey& buffer) {
  if (text.size() < buffer.size()) return text;
  buffer = std::bit_cast<CategoryKey>(XXH3_128bits(text.data(), text.size()));
  return {buffer.data(), buffer.size()};
}

// It throws at damage, since a gap would shift the codes.
Categories read_categories(const Catalog& catalog, size_t column, uint64_t end) {
  if (catalog.column(column).type != Type::kString) {
    refuse("{}: column {} is numeric, so it has no codes for the text in this set",
           catalog.set().path(), catalog.column(column).name);
  }
  Categories categories;
  const Selection first_ones(end);
  const RisingSamples samples(0, end);
  const auto add = [&](uint64_t /*place*/, const ValueView& value) {
    categories.add(std::get<std::string_view>(value));
  };
  if (catalog.is_computed(column)) {
    MemberValues(catalog, column, first_ones, samples).read(0, end, add);
  } else {
    catalog.reading(column, samples, catalog.progress()).read(0, end, add, rethrow);
  }
  return categories;
}

// No sample past the view's last has a say in its codes. It is rounded up, so that views share
// them.
uint64_t end_of_deciding_samples(const Scope& scope) {
  struct DecidingEnd {
    uint64_t end = 0;
    static uint64_t weight() { return 0; }
  };
  const auto find = [&] {
    const auto members = scope.view->selection();
    uint64_t end = 1;
    for (const Member member : *members) {
      while (end <= member.sample) end *= 4;
    }
    return DecidingEnd{std::min(end, scope.set().size())};
  };
  return scope.view->cached<DecidingEnd>("deciding samples", find)->end;
}

// A member with each code that the view has, in the order of the codes.
Selection examples_of_categories(const Catalog& catalog, const Feature& feature,
                                 const Selection& members) {
  const RisingSamples samples(members, catalog.set());
  const MemberValues values(catalog, feature.column, members, samples);
  std::vector<std::atomic<uint32_t>> examples(feature.categories->size());  // Each a sample + 1.
  values.read_all([&](uint64_t place, const ValueView& value) {
    const auto code = feature.code_of(value);
    if (code && examples[*code] == 0) examples[*code] = samples[place] + 1;
  });
  Selection chosen;
  for (const uint32_t example : examples) {
    if (example != 0) chosen.add({example - 1});
  }
  return chosen;
}

FilePtr category_lines(const Scope& scope, const Feature& feature) {
  // They hold no categories, which only the cache may keep alive.
  const size_t column = feature.column;
  const auto choose = [scope, column](const Selection& members) {
    return examples_of_categories(scope.catalog(), feature_of(scope, column), members);
  };
  const Scope examples{scope.snapshot,
                       scope.view->part(fmt::format("categories {}", column), choose)};
  const auto renderer = [scope, column](const Scope& /*examples*/, Cursor& cursor) {
    return [own = feature_of(scope, column), &cursor](std::string& out, uint64_t, Member member) {
      const ValueView value = cursor.value(member.sample, own.column);
      out += fmt::format("\t{}\t{}\n", own.code_of(value).value_or(0),
                         percent_encode(value_text(own.type, value), "%"));
    };
  };
  return rendered_file(examples, "categories", "", renderer, {{column}});
}

}  // namespace

void Categories::add(std::string_view text) {
  CategoryKey buffer;
  if (!text.empty()) keys_.add(key_of_category(text, buffer));
}

std::optional<uint32_t> Categories::find(std::string_view text) const {
  CategoryKey buffer;
  return keys_.find(key_of_category(text, buffer));
}

std::optional<uint32_t> Feature::code_of(const ValueView& value) const {
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? categories->find(*text) : categories->find(value_text(type, value));
}

std::shared_ptr<const Categories> categories_of(const Scope& scope, size_t column) {
  const Catalog& catalog = scope.catalog();
  if (const auto& reference = scope.snapshot->options.bins_from) {
    return catalog.cached<Categories>(fmt::format("categories {}", column), [&] {
      const Catalog other(reference);
      const auto namesake = other.find_field(scope.column(column).name);
      if (!namesake || !is_single_valued(other.column(*namesake)))
        return read_categories(catalog, column, catalog.set().size());
      return read_categories(other, *namesake, reference->size());
    });
  }
  const uint64_t end = end_of_deciding_samples(scope);
  return catalog.cached<Categories>(fmt::format("categories {} {}", column, end),
                                    [&] { return read_categories(catalog, column, end); });
}

FilePtr features_file(const Scope& scope) {
  const auto features = feature_list(scope);
  std::vector<FilePtr> parts;
  std::string text;
  const auto describe_one = [&](const Feature& feature, std::string_view place, uint64_t element) {
    text += fmt::format("{}\t{}\t{}\n", place,
                        element_name(scope, scope.column(feature.column), element),
                        feature.categories ? "categorical" : "numeric");
    if (!feature.categories) return;
    parts.push_back(text_file(std::exchange(text, {})));
    parts.push_back(category_lines(scope, feature));
  };
  if (features->label) describe_one(*features->label, "label", 0);
  uint64_t index = 0;
  for (const Feature& feature : features->dense) {
    for (uint64_t i = 0; i < feature.width; ++i) describe_one(feature, std::to_string(index++), i);
  }
  if (const uint64_t width = sparse_width(scope); features->sparse && width > 0) {
    text += fmt::format("{}..{}\t{}\tsparse\n", index, index + width - 1,
                        scope.column(features->sparse->values).name);
  }
  parts.push_back(text_file(std::move(text)));
  return joined_file(std::move(parts));
}

}  // namespace shardfs
