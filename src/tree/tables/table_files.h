#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "query/fields/string_pool.h"
#include "tree/core/node.h"

// The files of tables/.
namespace shardfs {

// Every column, as it is.
FilePtr csv_file(const Scope& scope);
FilePtr jsonl_file(const Scope& scope);

// Numbers only, as LightGBM reads them.
FilePtr tsv_file(const Scope& scope);
FilePtr libsvm_file(const Scope& scope);
FilePtr features_file(const Scope& scope);
// The numbers of data.tsv as NumPy's arrays: a matrix of the features, and the labels.
FilePtr feature_matrix_file(const Scope& scope);
FilePtr label_array_file(const Scope& scope);
// A line for each sample, with the column's numbers.
FilePtr numbers_file(const Scope& scope, size_t column);
// A line for each run of samples with one value of the column, with its length.
FilePtr query_file(const Scope& scope, size_t column);

// Whether the column's elements each get a field of their own.
bool is_flattened(const Column& column);
// How many fields of data.csv the column takes.
uint64_t fields_of(const Column& column);
// The name of such a field.
std::string element_name(const Scope& scope, const Column& column, uint64_t element);

// The values of a text column in order of first appearance, so that an append changes no code.
class Categories {
 public:
  // The empty string gets no code.
  void add(std::string_view text);
  std::optional<uint32_t> find(std::string_view text) const;
  uint32_t size() const { return keys_.size(); }
  uint64_t weight() const { return keys_.weight(); }

 private:
  StringPool keys_;
};

// At least those that the view has.
std::shared_ptr<const Categories> categories_of(const Scope& scope, size_t column);

// A column as one or more numbers.
struct Feature {
  size_t column = 0;
  Type type = Type::kFloat64;
  bool is_array = false;
  uint64_t width = 1;
  std::shared_ptr<const Categories> categories = nullptr;  // For text.

  std::optional<uint32_t> code_of(const ValueView& value) const;
};

Feature feature_of(const Scope& scope, size_t column);

// The two arrays that hold a LibSVM row.
struct SparseColumns {
  size_t indexes;
  size_t values;
};

// The view's roles, less those that its files cannot have.
Roles table_roles(const Scope& scope);
std::optional<SparseColumns> sparse_columns(const Scope& scope);
// One more than the largest index, in the whole set and that of `bins_from`.
uint64_t sparse_width(const Scope& scope);

// How a view's columns become a label and numbered features. The sparse ones come last.
struct FeatureList {
  explicit FeatureList(const Scope& scope);

  uint64_t weight() const;
  // All that a row is made of.
  std::vector<size_t> columns() const;

  std::optional<Feature> label;
  std::vector<Feature> dense;
  uint64_t dense_width = 0;
  std::optional<SparseColumns> sparse;
};

std::shared_ptr<const FeatureList> feature_list(const Scope& scope);

}  // namespace shardfs
