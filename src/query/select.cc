#include "query/select.h"

#include "base/text.h"
#include "query/view.h"

namespace shardfs {

Selected select(const DatasetPtr& set, std::string_view steps) {
  auto view = View::of_all(std::make_shared<Catalog>(set));
  for (const std::string_view step : split(steps, '/')) {
    if (!step.empty() && step != ".") view = view->then(step);
  }
  const auto selection = view->selection();
  Selected selected{view->catalog().shared_set(), {}, view->columns()};
  selected.members.reserve(selection->size());
  for (uint64_t position = 0; position < selection->size(); ++position) {
    selected.members.push_back(selection->at(position));
  }
  return selected;
}

}  // namespace shardfs
