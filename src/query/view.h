#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/fields/catalog.h"
#include "query/selection.h"

namespace shardfs {

constexpr size_t kMaxSteps = 32;
constexpr uint64_t kMaxEven = 65536;
constexpr uint64_t kMaxBins = 65536;

// Positions in the schema, of single-valued columns. A role's column need not be among the view's.
struct Roles {
  std::optional<size_t> label;
  std::optional<size_t> weight;
  std::optional<size_t> group;
  std::optional<size_t> init;
};

// What steps decide, besides which samples there are.
struct ViewSettings {
  std::shared_ptr<const std::vector<size_t>> columns;  // In the schema's order.
  std::vector<size_t> computed;  // The computed fields that @columns named, in order.
  Roles roles;                   // By default, the columns of those names.
  // Whether a @group step has made each group's rows adjacent. The default role does not.
  bool is_grouped = false;
  std::optional<uint32_t> bins;
  bool has_names = false;  // Tables start with the samples' names.
};

// Makes a step's members from those before it.
using Selector = std::function<Selection(const Selection&)>;

// What a filter asks of a single-valued column.
struct ValueTest {
  size_t column = 0;
  std::function<bool(const ValueView&)> passes;
  bool passes_absent = false;
  // False only if every value in the range, and NaN, fares as an absent one does.
  RangeTest may_differ = {};
};

// What one step does to the members.
struct StepEffect {
  Selector selector;                     // Empty if it keeps them as they are.
  std::optional<ValueTest> filter = {};  // The same choice, for one sample.
  bool counts = false;                   // Whether it keeps a member depends on the others.
  bool reorders = false;
  // The choice for one sample, where it goes by more than one field.
  std::function<bool(Cursor&, uint32_t sample)> admits = {};
  // The next two are for later steps that go by how the order was made.
  std::optional<uint64_t> mix_seed = {};
  std::optional<uint64_t> rows_skipped = {};  // The N of @rows=N.., which has no end.
  // The set that the samples are seen through from here on. It wraps the one before the step.
  std::shared_ptr<const Wrapper> reshaped = {};
};

// A chain of steps on one snapshot. It is small and immutable: its members are worked out when
// they are wanted, and live in the catalog's cache.
class View : public std::enable_shared_from_this<View> {
 public:
  static std::shared_ptr<const View> of_all(std::shared_ptr<const Catalog> catalog);
  // Throws EINVAL, with the reason, if the step is malformed. @commit, and a step that reshapes the
  // set, lead to another catalog.
  std::shared_ptr<const View> then(std::string_view step) const;

  const Catalog& catalog() const { return *catalog_; }
  const Dataset& set() const { return catalog_->set(); }
  bool is_root() const { return depth_ == 0; }
  // The steps, joined by `/`.
  const std::string& path() const { return path_; }
  // Null for origin(), which has no step.
  const View* parent() const { return parent_.get(); }
  const StepEffect& step() const { return step_; }
  // This view, or the earlier one that has its members if its last steps only set something.
  const View& last_choice() const {
    return parent_ && !step_.selector ? parent_->last_choice() : *this;
  }
  const ViewSettings& settings() const { return settings_; }
  const std::vector<size_t>& columns() const { return *settings_.columns; }
  // Those, and then the computed fields that only tables show.
  std::vector<size_t> table_columns() const;
  bool has_column(size_t column) const { return std::ranges::binary_search(columns(), column); }

  std::shared_ptr<const Selection> selection() const;
  // Whether the members are in the set's order, without repeats.
  bool is_in_order() const;
  // Whether a sample belongs here with the values that `cursor` gives, which may be newer than the
  // set's. Steps that count keep to what they chose among the set's own.
  bool admits(Cursor& cursor, Member member) const;
  // Gives the samples, without the repeats of @even. Filters on stored columns at the end of the
  // steps are applied as those are read, and so take no memory for each sample.
  void visit_samples(const std::function<void(uint32_t sample)>& visit) const;
  // The same steps and settings on a catalog with the same positions, with other members.
  std::shared_ptr<const View> restated(std::shared_ptr<const Catalog> catalog,
                                       Selector selector) const;
  // Some of the members, with caches of their own under that name. No path leads to it.
  std::shared_ptr<const View> part(std::string_view name, Selector selector) const;
  // The view before the first step, or the one that @commit leads to.
  std::shared_ptr<const View> origin() const {
    return parent_ ? parent_->origin() : shared_from_this();
  }
  // The members, in a bucket for each code of the column's CodedColumn.
  std::shared_ptr<const Partition> partition(size_t column) const;
  std::shared_ptr<const Members> members_with(size_t column, uint32_t code) const;

  // Catalog::cached(), for something that depends on this view.
  template <typename T, typename Build>
  std::shared_ptr<const T> cached(std::string_view key, const Build& build) const {
    return catalog_->cached<T>(std::string(key).append(1, '\0').append(path_), build);
  }

 private:
  View() = default;
  // All of the catalog's samples.
  explicit View(std::shared_ptr<const Catalog> catalog);

  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const View> parent_;
  size_t depth_ = 0;
  std::string path_;
  ViewSettings settings_;
  StepEffect step_;
  std::shared_ptr<const Selection> all_;  // Set if there is no parent.
};

// What select() takes its members from. It throws likewise.
std::shared_ptr<const View> view_of_steps(const DatasetPtr& set, std::string_view steps,
                                          const Progress& progress = {});
// The same from a view that is there.
std::shared_ptr<const View> after_steps(std::shared_ptr<const View> view, std::string_view steps);

}  // namespace shardfs
