#include "reader/opened_view.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "reader/guarded_work.h"

namespace shardfs {
namespace {

OpenedViewPtr view_of_opened(const std::shared_ptr<const OpenedSet>& opened,
                             std::string_view steps) {
  return make_guarded<OpenedView>(opened, view_of_steps(opened->set(), steps));
}

// The positions of a stored selection, by sample.
struct SortedPositions {
  uint64_t weight() const { return pairs.size() * sizeof pairs[0]; }

  std::vector<std::pair<uint32_t, uint32_t>> pairs;
};

}  // namespace

OpenedViewPtr OpenedView::open(const std::vector<std::string>& sets, const std::string& steps,
                               const ReaderSettings& settings) {
  const auto opened = guarded_result(Expected::kLong, [=] {
    auto set = make_guarded<OpenedSet>(sets, settings);
    set->require_agreed_labels();
    return set;
  });
  return guarded_result(Expected::kLong, [=] { return view_of_opened(opened, steps); });
}

OpenedViewPtr OpenedView::open_plain(const std::string& set) {
  return guarded_result(Expected::kLong,
                        [=] { return view_of_opened(make_guarded<OpenedSet>(set), ""); });
}

OpenedViewPtr OpenedView::open_described(const std::string& description) {
  return guarded_result(Expected::kLong, [=] {
    const Json parts = parse_json(description);
    if (text_member(parts, "version") != SHARDFS_VERSION) {
      refuse("the view was pickled by shardfs {}, and this is {}; open the set again",
             quote(text_member(parts, "version")), SHARDFS_VERSION);
    }
    return view_of_opened(make_guarded<OpenedSet>(parts),
                          percent_decode(text_member(parts, "steps")).value_or(""));
  });
}

OpenedView::OpenedView(std::shared_ptr<const OpenedSet> opened, std::shared_ptr<const View> view)
    : opened_(std::move(opened)),
      view_(std::move(view)),
      members_(view_->selection()),
      schema_(with_columns(set()->schema(), columns())) {}

OpenedViewPtr OpenedView::then(const std::string& steps) const {
  return guarded_result(Expected::kLong, [self = shared_from_this(), steps] {
    return make_guarded<OpenedView>(self->opened_, after_steps(self->view_, steps));
  });
}

std::string OpenedView::description(Secrets secrets) const {
  return guarded_result(Expected::kBrief, [self = shared_from_this(), secrets] {
    Json parts = self->opened_->description(secrets);
    parts["steps"] = percent_encode(self->steps(), "%");
    parts["version"] = SHARDFS_VERSION;
    return json_text(parts);
  });
}

Member OpenedView::at(uint64_t position) const {
  if (position >= size()) {
    fail(ERANGE, "{}: no sample {}; the {} has {}", set()->path(), position,
         view_->is_root() ? "set" : "view", size());
  }
  return members_->at(position);
}

std::optional<uint64_t> OpenedView::position_of(uint32_t sample) const {
  if (members_->is_computed()) return members_->position_of({sample});
  const auto sorted = view_->cached<SortedPositions>("positions", [&] {
    SortedPositions all;
    for (uint32_t position = 0; position < size(); ++position) {
      const Member member = members_->at(position);
      if (member.copy == 0) all.pairs.emplace_back(member.sample, position);
    }
    std::ranges::sort(all.pairs);
    return all;
  });
  const auto found = std::ranges::lower_bound(sorted->pairs, std::pair(sample, uint32_t{0}));
  if (found == sorted->pairs.end() || found->first != sample) return std::nullopt;
  return found->second;
}

}  // namespace shardfs
