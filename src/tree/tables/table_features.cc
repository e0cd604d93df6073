// How columns become numbered features, and features.txt, which tells that.

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "tree/tables/table_files.h"

namespace shardfs {
namespace {

StringPool computed_categories(const Catalog& catalog, size_t column) {
  const auto field = catalog.field(column);
  const auto cursor = catalog.cursor();
  StringPool categories;
  InterruptPoll poll;
  for (uint64_t sample = 0; sample < catalog.set().size(); ++sample) {
    poll();
    const uint32_t code = field->code(sample);
    if (code != CodedColumn::kNoCode) {
      categories.add(std::get<std::string_view>(field->value(code)));
    } else if (cursor->has(sample, column)) {
      cursor->value(sample, column);  // It throws if damaged, since a gap would shift the codes.
    }
  }
  return categories;
}

// As for a stored column, the set of `bins_from` decides if it has the field.
StringPool computed_categories(const Scope& scope, size_t column) {
  if (const auto& set = scope.snapshot->options.bins_from) {
    const Catalog other(set);
    if (const auto namesake = other.find_field(scope.column(column).name))
      return computed_categories(other, *namesake);
  }
  return computed_categories(scope.catalog(), column);
}

std::shared_ptr<const StringPool> categories_of(const Scope& scope, size_t column) {
  return scope.catalog().cached<StringPool>(fmt::format("categories {}", column), [&] {
    if (scope.catalog().is_computed(column)) return computed_categories(scope, column);
    const ReferenceColumn reference = scope.reference_column(column);
    if (reference.column().type != Type::kString) {
      refuse("{}: column {} is numeric, so it has no codes for the text in this set",
             reference.set.path(), reference.column().name);
    }
    StringPool categories;
    reference.set.scan(reference.position, [&](uint64_t /*sample*/, const ValueView& value) {
      const auto text = std::get<std::string_view>(value);
      if (!text.empty()) categories.add(text);
    });
    return categories;
  });
}

Feature feature_of(const Scope& scope, size_t position) {
  const Column& column = scope.column(position);
  Feature feature{position, column.type, column.is_array(), fixed_elements(column)};
  // A validation set's codes may all look like numbers where the training set's do not.
  if (column.type == Type::kString ||
      (!column.is_array() && !scope.catalog().is_computed(position) &&
       scope.reference_column(position).column().type == Type::kString)) {
    feature.categories = categories_of(scope, position);
  }
  return feature;
}

std::optional<SparseColumns> find_sparse_columns(const Schema& schema) {
  const auto indexes = schema.find(kSparseIndexColumn);
  const auto values = schema.find(kSparseValueColumn);
  const auto is_list = [&](size_t i) {
    return schema.columns[i].shape == std::vector<int64_t>{-1};
  };
  if (!indexes || !values || !is_list(*indexes) || !is_list(*values) ||
      !schema.columns[*indexes].is_integer()) {
    return std::nullopt;
  }
  return SparseColumns{*indexes, *values};
}

uint64_t measure_sparse_width(const Dataset& set) {
  const auto sparse = find_sparse_columns(set.schema());
  if (!sparse) return 0;
  const Type type = set.schema().columns[sparse->indexes].type;
  const auto cursor = set.cursor();
  uint64_t width = 0;
  for (uint64_t sample = 0; sample < set.size(); ++sample) {
    if (!cursor->has(sample, sparse->indexes)) continue;
    const auto indexes = std::get<std::string_view>(cursor->value(sample, sparse->indexes));
    for (size_t i = 0; i < indexes.size() / element_size(type); ++i) {
      const auto index = std::get<int64_t>(element_at(type, indexes, i));
      if (index >= 0) width = std::max(width, static_cast<uint64_t>(index) + 1);
    }
  }
  return width;
}

struct Legend {
  std::string text;

  uint64_t weight() const { return text.capacity(); }
};

void append_feature(std::string& out, const Scope& scope, const Feature& feature,
                    std::string_view place, uint64_t element) {
  out +=
      fmt::format("{}\t{}\t{}\n", place, element_name(scope, scope.column(feature.column), element),
                  feature.categories ? "categorical" : "numeric");
  for (uint32_t code = 0; feature.categories && code < feature.categories->size(); ++code) {
    out += fmt::format("\t{}\t{}\n", code, percent_encode((*feature.categories)[code], "%"));
  }
}

Legend describe_features(const Scope& scope) {
  const auto features = feature_list(scope);
  std::string text;
  if (features->label) append_feature(text, scope, *features->label, "label", 0);
  uint64_t index = 0;
  for (const Feature& feature : features->dense) {
    for (uint64_t i = 0; i < feature.width; ++i)
      append_feature(text, scope, feature, std::to_string(index++), i);
  }
  if (const uint64_t width = sparse_width(scope); features->sparse && width > 0) {
    text += fmt::format("{}..{}\t{}\tsparse\n", index, index + width - 1,
                        scope.column(features->sparse->values).name);
  }
  return {std::move(text)};
}

// It is as large as the categories are, so its text lives in the cache and not in the node.
class LegendFile final : public GeneratedFile {
 public:
  explicit LegendFile(Scope scope) : scope_(std::move(scope)), size_(legend()->text.size()) {}

  uint64_t size() const override { return size_; }
  std::string read(uint64_t offset, uint64_t length) const override {
    const auto held = legend();
    return offset < held->text.size() ? held->text.substr(offset, length) : "";
  }

 private:
  std::shared_ptr<const Legend> legend() const {
    return scope_.view->cached<Legend>("features.txt", [&] { return describe_features(scope_); });
  }

  Scope scope_;
  uint64_t size_;
};

}  // namespace

Roles table_roles(const Scope& scope) {
  Roles roles = scope.view->settings().roles;
  // Initial scores come one per class.
  const auto scores = scope.catalog().find_column(kInitColumn);
  if (!roles.init && scores && is_flattened(scope.column(*scores)) &&
      !is_plain_column(scope.set().schema(), kInitColumn))
    roles.init = scores;
  for (std::optional<size_t>* role : {&roles.weight, &roles.group, &roles.init}) {
    if (!*role) continue;
    const bool is_usable = role == &roles.group || scope.column(**role).is_number();
    if (!is_usable || *role == roles.label) role->reset();
  }
  return roles;
}

std::optional<SparseColumns> sparse_columns(const Scope& scope) {
  const auto sparse = find_sparse_columns(scope.set().schema());
  const View& view = *scope.view;
  if (!sparse || !view.has_column(sparse->indexes) || !view.has_column(sparse->values))
    return std::nullopt;
  return sparse;
}

uint64_t sparse_width(const Scope& scope) {
  struct Width {
    uint64_t features;
    static uint64_t weight() { return 0; }
  };
  if (!sparse_columns(scope)) return 0;
  const auto measure = [&] {
    const auto& other = scope.snapshot->options.bins_from;
    return Width{
        std::max(measure_sparse_width(scope.set()), other ? measure_sparse_width(*other) : 0)};
  };
  return scope.catalog().cached<Width>("sparse width", measure)->features;
}

FeatureList::FeatureList(const Scope& scope) : sparse(sparse_columns(scope)) {
  const Roles roles = table_roles(scope);
  if (roles.label) label = feature_of(scope, *roles.label);
  for (const size_t i : scope.view->table_columns()) {
    if (i == roles.label || i == roles.weight || i == roles.group || i == roles.init) continue;
    if (scope.column(i).is_blob() && !is_flattened(scope.column(i))) continue;
    dense_width += dense.emplace_back(feature_of(scope, i)).width;
  }
}

// The categories count too, since this keeps them alive.
uint64_t FeatureList::weight() const {
  uint64_t bytes = label && label->categories ? label->categories->weight() : 0;
  for (const Feature& feature : dense) {
    bytes += sizeof feature + (feature.categories ? feature.categories->weight() : 0);
  }
  return bytes;
}

std::shared_ptr<const FeatureList> feature_list(const Scope& scope) {
  return scope.view->cached<FeatureList>("feature list", [&] { return FeatureList(scope); });
}

FilePtr features_file(const Scope& scope) { return std::make_shared<LegendFile>(scope); }

}  // namespace shardfs
