#include "query/view.h"

#include <iterator>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/wrappers/wrapper.h"
#include "query/select.h"
#include "query/step.h"

namespace shardfs {
namespace {

ViewSettings default_settings(const Catalog& catalog) {
  const auto named = [&](std::string_view name) {
    const auto column = find_ignoring_case(catalog.set().schema(), name);
    const bool has_role = column && is_single_valued(catalog.column(*column)) &&
                          !is_plain_column(catalog.set().schema(), catalog.column(*column).name);
    return has_role ? column : std::nullopt;
  };
  auto columns = std::make_shared<std::vector<size_t>>(catalog.set().schema().columns.size());
  std::iota(columns->begin(), columns->end(), 0);
  ViewSettings settings;
  settings.columns = std::move(columns);
  settings.roles = {named(kLabelColumn), named(kWeightColumn), named(kGroupColumn),
                    named(kInitColumn)};
  return settings;
}

// The settings for a reshaped catalog. A column stays hidden, or keeps its role, under a new name.
ViewSettings carried_over(ViewSettings settings, const Catalog& from, const Catalog& to,
                          const Wrapper& set) {
  std::vector<std::optional<size_t>> successors(from.set().schema().columns.size());
  auto columns = std::make_shared<std::vector<size_t>>();
  for (size_t column = 0; column < set.schema().columns.size(); ++column) {
    const auto before = set.base_column(column);
    if (before) successors[*before] = column;
    if (!before || std::ranges::binary_search(*settings.columns, *before))
      columns->push_back(column);
  }
  settings.columns = std::move(columns);
  const auto successor = [&](size_t column) {
    const std::string& name = from.column(column).name;
    const auto found = from.is_computed(column) ? to.find_field(name) : successors[column];
    if (!found) refuse("it takes away {}, which an earlier step names; put it first", name);
    return *found;
  };
  for (size_t& field : settings.computed) field = successor(field);
  const Roles usual = default_settings(from).roles;
  const Roles usual_now = default_settings(to).roles;
  for (const auto role : {&Roles::label, &Roles::weight, &Roles::group, &Roles::init}) {
    std::optional<size_t>& column = settings.roles.*role;
    if (column == usual.*role && !(role == &Roles::group && settings.is_grouped)) {
      column = usual_now.*role;
    } else if (column) {
      column = successor(*column);
    }
  }
  return settings;
}

}  // namespace

View::View(std::shared_ptr<const Catalog> catalog)
    : catalog_(std::move(catalog)),
      settings_(default_settings(*catalog_)),
      all_(std::make_shared<Selection>(catalog_->set().size())) {}

std::shared_ptr<const View> View::of_all(std::shared_ptr<const Catalog> catalog) {
  return std::make_shared<View>(View(std::move(catalog)));
}

std::shared_ptr<const View> View::then(std::string_view step) const {
  View view;
  in_context("step " + quote(step), [&] {
    if (depth_ >= kMaxSteps) refuse("a path has at most {} steps", kMaxSteps);
    if (const auto commit = is_root() ? commit_of_step(step) : std::nullopt) {
      view = View(catalog_->at_commit(*commit));
      return;
    }
    view.catalog_ = catalog_;
    view.parent_ = shared_from_this();
    view.settings_ = settings_;
    view.step_ = parse_step(*this, step, view.settings_);
    if (const auto& set = view.step_.reshaped) {
      view.catalog_ = Catalog::reshaped(catalog_, set, join_path(path_, step));
      view.settings_ = carried_over(settings_, *catalog_, *view.catalog_, *set);
    }
  });
  view.depth_ = depth_ + 1;
  view.path_ = join_path(path_, step);
  return std::make_shared<View>(std::move(view));
}

std::shared_ptr<const Selection> View::selection() const {
  if (!parent_) return all_;
  if (!step_.selector) return parent_->selection();
  return cached<Selection>("members", [&] {
    Selection selected = step_.selector(*parent_->selection());
    selected.finish();
    return selected;
  });
}

std::vector<size_t> View::table_columns() const {
  std::vector<size_t> all = columns();
  all.insert(all.end(), settings_.computed.begin(), settings_.computed.end());
  return all;
}

bool View::is_in_order() const { return !parent_ || (!step_.reorders && parent_->is_in_order()); }

bool View::admits(Cursor& cursor, Member member) const {
  bool is_counted = false;  // The last such step has chosen among the members of all before it.
  for (const View* view = this; view->parent_; view = view->parent_.get()) {
    const StepEffect& step = view->step_;
    if (step.filter && !passes_test(*catalog_, *step.filter, cursor, member.sample)) return false;
    if (step.admits && !step.admits(cursor, member.sample)) return false;
    if (step.counts && !std::exchange(is_counted, true) && !view->selection()->contains(member))
      return false;
  }
  return is_counted || member.copy == 0;
}

void View::visit_samples(const std::function<void(uint32_t sample)>& visit) const {
  constexpr size_t kSamplesAtOnce = 1 << 20;
  std::vector<ValueTest> tests;
  const View* start = this;
  while (is_in_order() && start->step_.filter &&
         !catalog_->is_computed(start->step_.filter->column)) {
    tests.insert(tests.begin(), *start->step_.filter);
    start = start->parent_.get();
  }
  std::vector<uint32_t> samples;
  const auto flush = [&] {
    for (const ValueTest& test : tests) {
      const auto passes = judge_samples(*catalog_, test, RisingSamples(samples));
      auto verdict = passes.begin();
      const std::vector<uint32_t> asked = std::exchange(samples, {});
      std::ranges::copy_if(asked, std::back_inserter(samples),
                           [&](uint32_t) { return *verdict++; });
    }
    std::ranges::for_each(samples, visit);
    samples.clear();
  };
  const auto members = start->selection();
  for (const Member member : *members) {
    if (member.copy == 0) samples.push_back(member.sample);
    if (samples.size() == kSamplesAtOnce) flush();
  }
  flush();
}

std::shared_ptr<const View> View::restated(std::shared_ptr<const Catalog> catalog,
                                           Selector selector) const {
  View view = *this;
  view.catalog_ = std::move(catalog);
  view.parent_ = shared_from_this();
  view.step_ = {std::move(selector)};
  view.all_ = nullptr;
  return std::make_shared<View>(std::move(view));
}

std::shared_ptr<const View> View::part(std::string_view name, Selector selector) const {
  View view = *restated(catalog_, std::move(selector));
  view.path_.append(1, '\0').append(name);
  return std::make_shared<View>(std::move(view));
}

std::shared_ptr<const Partition> View::partition(size_t column) const {
  return cached<Partition>("partition " + std::to_string(column), [&] {
    const auto field = catalog_->field_of(column, *selection());
    return Partition(*selection(), field->value_count(),
                     [&](uint32_t sample) { return field->code(sample); });
  });
}

std::shared_ptr<const Members> View::members_with(size_t column, uint32_t code) const {
  const auto field = catalog_->field(column);
  // A field that was read again has fewer values if rows were damaged in between.
  if (code >= field->value_count()) damaged("{}: rows have changed", set().path());
  return std::make_shared<Bucket>(
      selection(), partition(column), [field](uint32_t sample) { return field->code(sample); },
      code);
}

std::shared_ptr<const View> view_of_steps(const DatasetPtr& set, std::string_view steps,
                                          const Progress& progress) {
  return after_steps(View::of_all(std::make_shared<Catalog>(set, std::nullopt, progress)), steps);
}

std::shared_ptr<const View> after_steps(std::shared_ptr<const View> view, std::string_view steps) {
  for (const std::string_view step : split(steps, '/')) {
    if (!step.empty() && step != ".") view = view->then(step);
  }
  if (const auto& computed = view->settings().computed; !computed.empty()) {
    refuse("@columns names {}, which is computed: only tables/ in a mount can show it",
           view->catalog().column(computed.front()).name);
  }
  return view;
}

Selected select(const DatasetPtr& set, std::string_view steps, const Progress& progress) {
  const auto view = view_of_steps(set, steps, progress);
  return {view->catalog().shared_set(), *view->selection(), view->columns()};
}

}  // namespace shardfs
