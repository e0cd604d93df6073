// How columns become numbered features.

#include <algorithm>

#include "dataset/roles.h"
#include "tree/tables/table_files.h"

namespace shardfs {
namespace {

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

}  // namespace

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

std::vector<size_t> FeatureList::columns() const {
  std::vector<size_t> all;
  if (label) all.push_back(label->column);
  for (const Feature& feature : dense) all.push_back(feature.column);
  if (sparse) all.insert(all.end(), {sparse->indexes, sparse->values});
  return all;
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

}  // namespace shardfs
