#include "dataset/bulk/batch_reader.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/interrupt.h"

namespace shardfs {

BatchReader::BatchReader(const Dataset& set, RowOrder order)
    : BatchReader(std::make_shared<OrderedRows>(set, std::move(order)), 0, UINT64_MAX) {}

BatchReader::BatchReader(std::shared_ptr<OrderedRows> rows, uint64_t first, uint64_t end)
    : rows_(std::move(rows)),
      end_(std::min(end, rows_->order().size)),
      thread_count_(rows_->thread_count()),
      position_(first),
      cut_until_(first) {}

BatchReader::~BatchReader() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_changed_.notify_all();
  threads_.clear();
}

bool BatchReader::next(Batch& batch) {
  std::unique_lock lock(mutex_);
  if (position_ >= end_) return false;
  try {
    if (threads_.empty()) threads_.emplace_back([this] { plan_windows(); });
    while (threads_.size() <= thread_count_) threads_.emplace_back([this] { read_pieces(); });
  } catch (const std::system_error&) {
    if (threads_.size() < 2) throw;  // Otherwise those that there are will do.
  }
  while (true) {
    lock.unlock();
    check_interrupt();
    lock.lock();
    // By the system clock, as ThreadSanitizer does not know the call that takes another.
    const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(50);
    if (has_changed_.wait_until(lock, deadline, [&] { return ready_.contains(position_); })) break;
  }
  const auto piece = ready_.find(position_);
  if (piece->second.failure) std::rethrow_exception(piece->second.failure);
  spare_.push_back(std::exchange(batch, std::move(piece->second.batch)));
  ready_.erase(piece);
  position_ += batch.rows();
  has_changed_.notify_all();
  return true;
}

// It gathers one window while the one before is read.
void BatchReader::plan_windows() {
  const InterruptScope scope([this] { return is_stopping_.load(); });
  std::unique_lock lock(mutex_);
  for (uint64_t row = cut_until_, last_start = row; row < end_;) {
    has_changed_.wait(lock, [&] { return is_stopping_ || position_ >= last_start; });
    if (is_stopping_) return;
    lock.unlock();
    try {
      RowWindowPtr window = rows_->window_at(row);
      lock.lock();
      last_start = std::exchange(row, window->end());
      windows_.push_back(std::move(window));
    } catch (...) {
      if (!lock) lock.lock();
      ready_[std::exchange(row, end_)].failure = std::current_exception();
    }
    has_changed_.notify_all();
  }
}

// The piece that the caller waits for is always taken, or those after it could fill all the room.
bool BatchReader::has_piece() const {
  constexpr uint64_t kMostAhead = 64 << 20;
  if (rest_.empty() && windows_.empty()) return false;
  const uint64_t first = rest_.empty() ? cut_until_ : rest_.begin()->first;
  const RowWindow& window = rest_.empty() ? *windows_.front() : *rest_.begin()->second.window;
  const uint64_t ahead = ready_.size() + being_read_;
  return first == position_ ||
         (ahead < thread_count_ + 2 &&
          (ahead + 1) * rows_->order().batch_step * window.row_bytes() <= kMostAhead);
}

std::pair<uint64_t, BatchReader::RowPiece> BatchReader::take_piece() {
  if (!rest_.empty()) {
    const auto rest = rest_.extract(rest_.begin());
    const uint64_t end = std::min(rest.mapped().end, rest.key() + last_piece_rows_);
    if (end < rest.mapped().end) rest_[end] = rest.mapped();
    return {rest.key(), {rest.mapped().window, end}};
  }
  const RowWindowPtr window = windows_.front();
  const uint64_t stop = std::min(window->end(), end_);
  const uint64_t step = rows_->order().batch_step;
  const uint64_t wanted =
      std::min(window->batch_rows(), std::max<uint64_t>(4 * last_piece_rows_, 64));
  last_piece_rows_ = std::max<uint64_t>(wanted / step, 1) * step;
  const uint64_t first = std::exchange(cut_until_, std::min(stop, cut_until_ + last_piece_rows_));
  if (cut_until_ == stop) windows_.pop_front();
  return {first, {window, cut_until_}};
}

void BatchReader::read_pieces() {
  const InterruptScope scope([this] { return is_stopping_.load(); });
  std::unique_lock lock(mutex_);
  while (true) {
    has_changed_.wait(lock, [&] { return is_stopping_ || has_piece(); });
    if (is_stopping_) return;
    auto [first, piece] = take_piece();
    ReadPiece read;
    if (!spare_.empty()) {
      read.batch = std::move(spare_.back());
      spare_.pop_back();
    }
    ++being_read_;
    lock.unlock();
    try {
      piece.window->read_some(first, piece.end, read.batch);
    } catch (...) {
      read.failure = std::current_exception();
    }
    const uint64_t stop = read.failure ? piece.end : first + read.batch.rows();
    if (stop == piece.end) piece.window = nullptr;  // Freeing a window takes a while.
    lock.lock();
    --being_read_;
    if (stop < piece.end) {
      last_piece_rows_ = stop - first;
      rest_[stop] = std::move(piece);
    }
    ready_[first] = std::move(read);
    has_changed_.notify_all();
  }
}

}  // namespace shardfs
