#include "query/select.h"

#include "base/fail.h"
#include "base/text.h"
#include "query/view.h"

namespace shardfs {

uint64_t MemberList::size() const { return selection_ ? selection_->size() : 0; }

Member MemberList::operator[](uint64_t position) const { return selection_->at(position); }

Selected select(const DatasetPtr& set, std::string_view steps) {
  auto view = View::of_all(std::make_shared<Catalog>(set));
  for (const std::string_view step : split(steps, '/')) {
    if (!step.empty() && step != ".") view = view->then(step);
  }
  if (const auto& computed = view->settings().computed; !computed.empty()) {
    refuse("@columns names {}, which is computed: only tables/ in a mount can show it",
           view->catalog().column(computed.front()).name);
  }
  return {view->catalog().shared_set(), MemberList(view->selection()), view->columns()};
}

}  // namespace shardfs
