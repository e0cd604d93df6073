#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/view.h"
#include "reader/opened_set.h"

namespace shardfs {

class OpenedView;
using OpenedViewPtr = std::shared_ptr<const OpenedView>;

// A view with its members worked out: what a Reader and a Python view stand for. Immutable. The
// functions that make one are guarded work, and so are description() and what reads its rows.
class OpenedView : public std::enable_shared_from_this<OpenedView> {
 public:
  static OpenedViewPtr open(const std::vector<std::string>& sets, const std::string& steps,
                            const ReaderSettings& settings);
  // All of one set, with its labels as they are.
  static OpenedViewPtr open_plain(const std::string& set);
  // The view that description() gave, in any process.
  static OpenedViewPtr open_described(const std::string& description);
  OpenedView(std::shared_ptr<const OpenedSet> opened, std::shared_ptr<const View> view);

  OpenedViewPtr then(const std::string& steps) const;
  std::string description(Secrets secrets) const;

  // A step such as @resize makes it another than the one that was opened.
  const DatasetPtr& set() const { return view_->catalog().shared_set(); }
  const std::string& steps() const { return view_->path(); }
  // Positions in the set's schema.
  const std::vector<size_t>& columns() const { return view_->columns(); }
  // Of those columns alone.
  const Schema& schema() const { return schema_; }
  const Selection& members() const { return *members_; }
  uint64_t size() const { return members_->size(); }
  // Throws ERANGE past the end.
  Member at(uint64_t position) const;
  // Where the view has the sample, not counting its repeats.
  std::optional<uint64_t> position_of(uint32_t sample) const;

 private:
  std::shared_ptr<const OpenedSet> opened_;  // It is first so that its context outlives the rest.
  std::shared_ptr<const View> view_;
  std::shared_ptr<const Selection> members_;
  Schema schema_;
};

}  // namespace shardfs
