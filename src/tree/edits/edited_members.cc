#include "tree/edits/edited_members.h"

#include "base/interrupt.h"
#include "query/sampling.h"
#include "query/step.h"

namespace shardfs {

bool EditedMembers::would_contain(Member member) const {
  const auto edit = edits_.find(member.sample);
  if (edit == edits_.end() || edit->second.values.empty()) return stored_.contains(member);
  return (!test_ || passes_test(view_.catalog(), *test_, cursor_, member.sample)) &&
         view_.admits(cursor_, member);
}

bool EditedMembers::contains(Member member) const {
  const auto edit = edits_.find(member.sample);
  if (edit != edits_.end() && edit->second.is_gone(view_.set().schema())) return false;
  return would_contain(member);
}

void EditedMembers::list(uint64_t from, const std::set<uint32_t>& candidates,
                         const MemberSink& sink) const {
  view_.is_in_order() ? list_merged(from, candidates, sink) : list_appended(from, candidates, sink);
}

// An offset is a sample's position in the set.
void EditedMembers::list_merged(uint64_t from, const std::set<uint32_t>& candidates,
                                const MemberSink& sink) const {
  if (from >= view_.set().size()) return;
  auto candidate = candidates.lower_bound(from);
  InterruptPoll poll;
  for (uint64_t at = position_from(stored_, from);
       at < stored_.size() || candidate != candidates.end();) {
    poll();
    const uint32_t stored = at < stored_.size() ? stored_.at(at).sample : UINT32_MAX;
    const uint32_t sample = candidate != candidates.end() ? std::min(stored, *candidate) : stored;
    if (sample == stored) ++at;
    if (candidate != candidates.end() && sample == *candidate) ++candidate;
    if (contains({sample}) && !sink({sample}, uint64_t{sample} + 1)) return;
  }
}

// An offset is a position among the stored members, and past those, a sample and its repeat.
void EditedMembers::list_appended(uint64_t from, const std::set<uint32_t>& candidates,
                                  const MemberSink& sink) const {
  constexpr int kCopyBits = 22;
  InterruptPoll poll;
  for (uint64_t at = from; at < stored_.size(); ++at) {
    poll();
    if (contains(stored_.at(at)) && !sink(stored_.at(at), at + 1)) return;
  }
  const uint64_t first = (std::max(from, stored_.size()) - stored_.size()) >> kCopyBits;
  if (first >= view_.set().size()) return;
  for (auto sample = candidates.lower_bound(first); sample != candidates.end(); ++sample) {
    poll();
    for (Member member{*sample}; member.copy == 0 || contains(member); ++member.copy) {
      const uint64_t offset = stored_.size() + (uint64_t{*sample} << kCopyBits | member.copy);
      if (offset >= from && !stored_.contains(member) && contains(member) &&
          !sink(member, offset + 1))
        return;
    }
  }
}

std::shared_ptr<const View> edited_view(const View& view, std::shared_ptr<const Catalog> catalog,
                                        std::shared_ptr<const EditsBySample> edits) {
  // The result holds both the view and the catalog.
  auto select = [&view, &now = *catalog, edits = std::move(edits)](const Selection& stored) {
    std::set<uint32_t> changed;
    for (const auto& [sample, edit] : *edits) {
      if (!edit.values.empty()) changed.insert(changed.end(), sample);
    }
    const auto cursor = now.set().cursor();
    const std::optional<ValueTest> no_test;
    Selection members;
    EditedMembers(view, stored, no_test, *edits, *cursor)
        .list(0, changed, [&](Member member, uint64_t) {
          members.add(member);
          return true;
        });
    const auto group = view.settings().is_grouped ? view.settings().roles.group : std::nullopt;
    return group ? gather_groups(members, *now.field(*group)) : members;
  };
  return view.restated(std::move(catalog), std::move(select));
}

}  // namespace shardfs
