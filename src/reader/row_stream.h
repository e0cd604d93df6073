#pragma once

#include <memory>
#include <vector>

#include "dataset/batch.h"
#include "reader/opened_view.h"
#include "reader/strides.h"

namespace shardfs {

// Some of a view's rows, as batches that are read ahead. It goes on after a fork, in both
// processes. After next() has thrown, it is of no further use. For one thread at a time.
class RowStream {
 public:
  // The columns are those of `set`, which has the positions of the view's own.
  RowStream(OpenedViewPtr view, DatasetPtr set, std::vector<size_t> columns, Strides strides);

  // Null at the end. The memory of `used` is taken for a later batch.
  std::shared_ptr<Batch> next(std::shared_ptr<Batch> used = nullptr);

 private:
  class Source;

  std::shared_ptr<Source> source_;
};

}  // namespace shardfs
