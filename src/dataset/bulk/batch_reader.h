#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "dataset/batch.h"
#include "dataset/bulk/ordered_rows.h"

namespace shardfs {

// Gives some columns of some samples, in any order, for about the cost of one pass:
//
//   BatchReader reader(set, {view.size(), [&](uint64_t row) { return view.at(row).sample; }, {0}});
//   for (Batch batch; reader.next(batch);) ...
//
// It reads ahead on threads of its own, which end with it, so it must not live across a fork. The
// set must outlive it. For one thread at a time.
class BatchReader {
 public:
  BatchReader(const Dataset& set, RowOrder order);
  // Gives the rows from `first` to before `end`. Readers that share `rows` share what it gathers.
  BatchReader(std::shared_ptr<OrderedRows> rows, uint64_t first, uint64_t end);
  BatchReader(const BatchReader&) = delete;
  BatchReader& operator=(const BatchReader&) = delete;
  ~BatchReader();

  // The row that the next batch starts with.
  uint64_t position() const { return position_; }
  // Puts the next rows in `batch`, whose memory it reuses, or returns false at the end. It may be
  // called again after an interrupt. A damaged value throws, here and from then on, perhaps some
  // batches before its own.
  bool next(Batch& batch);

 private:
  // Rows of one window that a thread is to read.
  struct RowPiece {
    RowWindowPtr window;
    uint64_t end = 0;
  };
  struct ReadPiece {
    Batch batch;
    std::exception_ptr failure = {};
  };

  void plan_windows();
  void read_pieces();
  bool has_piece() const;
  std::pair<uint64_t, RowPiece> take_piece();

  const std::shared_ptr<OrderedRows> rows_;
  const uint64_t end_;
  const size_t thread_count_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  uint64_t position_;
  uint64_t cut_until_;                 // Where the next piece starts.
  uint64_t last_piece_rows_ = 0;       // Pieces start small, and grow.
  std::deque<RowWindowPtr> windows_;   // Those with rows from `cut_until_` on.
  std::map<uint64_t, RowPiece> rest_;  // What did not fit its batch. Both go by the first row.
  std::map<uint64_t, ReadPiece> ready_;
  size_t being_read_ = 0;
  std::vector<Batch> spare_;
  std::vector<std::jthread> threads_;
};

}  // namespace shardfs
