#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "reader/row_stream.h"

namespace shardfs {

// A row of a view, with the view's columns. It lasts until its feed is asked again.
struct FedRow {
  std::optional<ValueView> value(size_t column) const { return batch->value(row, column); }

  const Batch* batch = nullptr;
  size_t row = 0;
};

// Gives a view's rows by position, and reads ahead when the positions follow a pattern. A damaged
// row throws only when it is asked for. For one thread at a time.
class RowFeed {
 public:
  // With `expected`, it reads ahead from the start.
  explicit RowFeed(OpenedViewPtr view, std::optional<Strides> expected = {});

  // Whether take() would return at once.
  bool has_ready(uint64_t position) const {
    return stream_ && position == next_position_ && row_ < batch_rows_;
  }
  FedRow take(uint64_t position);
  std::vector<FedRow> take(std::span<const uint64_t> positions);

 private:
  void fill(std::span<const uint64_t> positions, FedRow* rows);
  size_t fill_from_stream(std::span<const uint64_t> positions, FedRow* rows);
  void read_directly(std::span<const uint64_t> positions, FedRow* rows);
  void start_stream(Strides strides);
  void end_stream();
  bool fetch_batch();

  OpenedViewPtr view_;
  StrideFinder finder_;
  std::optional<RowStream> stream_;
  Strides strides_;
  uint64_t streamed_ = 0;
  uint64_t next_position_ = 0;
  std::shared_ptr<Batch> batch_;
  size_t batch_rows_ = 0;
  size_t row_ = 0;
  std::vector<std::shared_ptr<Batch>> lent_;  // The other batches that the last rows lie in.
  std::shared_ptr<Batch> spare_;
  // A wrong guess wastes what was read ahead. So each makes the next wait for twice as many rows.
  uint64_t patience_ = 0;
  uint64_t rows_to_wait_ = 0;
};

}  // namespace shardfs
