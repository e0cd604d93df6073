#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "dataset/bulk/ordered_rows.h"
#include "tree/core/snapshot.h"
#include "tree/core/spares.h"

namespace shardfs {

// Reads some columns of a view's members in batches, for code that is written for a cursor. Any
// order then costs about one pass. It does not hold the view, so the view's cache may hold it.
// Thread-safe.
class BatchedMembers {
 public:
  // Whether a value costs the set far less in a batch than by itself.
  static bool is_of_use(const Dataset& set) { return set.prefers_batches() || set.is_remote(); }

  using Visitor = std::function<void(uint64_t position, Member member)>;
  // Gets a cursor that is quick for those columns of the member which is being visited.
  using VisitorFactory = std::function<Visitor(Cursor&)>;

  // Of the columns, which may be computed, it takes those that are worth reading whole.
  BatchedMembers(const Scope& scope, const std::vector<size_t>& columns);

  // The end of the stretch from this position on that threads may share at no cost.
  uint64_t stretch_end(uint64_t position) const;
  // How many threads it pays to visit on.
  size_t thread_count() const;
  void visit(const Scope& scope, uint64_t first, uint64_t end, const VisitorFactory& factory) const;
  // Frees what was gathered. Later visits gather little at first.
  void release() const;

 private:
  std::shared_ptr<OrderedRows> rows(Pace pace) const;

  DatasetPtr set_;
  std::shared_ptr<const Selection> members_;
  std::vector<size_t> stored_;
  Spares<Batch> batches_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<OrderedRows> rows_;
};

}  // namespace shardfs
