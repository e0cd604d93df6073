#include "fuse/prefetch/pushers.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/files/direct_reads.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "fuse/prefetch/cell_reader.h"
#include "tree/core/cell_contents.h"

namespace shardfs {
namespace {

constexpr uint64_t kBatchBytes = DirectReads::kBufferSize * 7 / 8;
constexpr uint64_t kMostInBatch = 256;
// With fewer batches left than this, the disk or the server is started on the next delivery.
constexpr size_t kBatchesInHand = 24;
// A pusher may itself be waiting, for a server or for a request that no thread is free to answer.
constexpr auto kLongestInterception = std::chrono::milliseconds(200);

// Each has one read in flight.
size_t pusher_count() { return std::clamp<size_t>(core_count(), 4, 8); }

}  // namespace

void Pushers::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_all();
  has_finished_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void Pushers::add(Delivery delivery, bool is_urgent) {
  const std::lock_guard lock(mutex_);
  if (is_stopping_) return;
  try {
    while (threads_.size() < pusher_count()) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    if (threads_.empty()) return;  // Otherwise those that there are will do.
  }
  (is_urgent ? urgent_ : leisurely_).push_back(std::move(delivery));
  has_work_.notify_one();
}

bool Pushers::is_busy() const {
  const std::lock_guard lock(mutex_);
  return has_files();
}

bool Pushers::has_files() const {
  return !urgent_.empty() || !leisurely_.empty() || preparing_ > 0 || !waiting_.empty() ||
         !running_.empty();
}

std::optional<std::string> Pushers::intercept(CellName cell) {
  Lock lock(mutex_);
  const auto holds_it = [&](const auto& batch) {
    return std::ranges::binary_search(batch->names, cell);
  };
  auto found = std::ranges::find_if(running_, holds_it);
  if (found == running_.end()) {
    found = std::ranges::find_if(waiting_, holds_it);
    if (found == waiting_.end()) {
      if (has_files()) missed_.insert(cell.inode());
      return std::nullopt;
    }
    waiting_.splice(waiting_.begin(), waiting_, found);
  }
  const std::shared_ptr<PushBatch> batch = *found;
  const size_t index = std::ranges::lower_bound(batch->names, cell) - batch->names.begin();
  // That push waits for this very request.
  if (index + 1 == batch->next && !batch->pushing.empty()) return std::string(batch->pushing);
  if (index < batch->next) return std::nullopt;
  // Woken for its own file, the reader would ask for the next before that was pushed.
  std::optional<std::string>& bytes = batch->intercepted[index];
  has_finished_.wait_for(lock, kLongestInterception,
                         [&] { return batch->is_done || is_stopping_; });
  return std::exchange(bytes, std::nullopt);
}

void Pushers::work() {
  // A read from a server that is down would otherwise hold up the unmount.
  const InterruptScope until_stopped([this] { return is_stopping_.load(); });
  Lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_stopping_ || may_prepare() || !waiting_.empty(); });
    if (is_stopping_) return;
    if (may_prepare()) {
      prepare_next(lock);
    } else {
      push_next(lock);
    }
    if (!has_files()) missed_.clear();
  }
}

bool Pushers::may_prepare() const {
  return !urgent_.empty() ||
         (!leisurely_.empty() && preparing_ == 0 && waiting_.size() < kBatchesInHand);
}

void Pushers::prepare_next(Lock& lock) {
  std::deque<Delivery>& queue = urgent_.empty() ? leisurely_ : urgent_;
  Delivery delivery = std::move(queue.front());
  queue.pop_front();
  std::erase_if(delivery.cells, [&](CellName cell) { return missed_.erase(cell.inode()) > 0; });
  const std::vector<CellName> spent = std::move(delivery.spent);
  ++preparing_;
  lock.unlock();
  Batches batches;
  try {
    batches = prepare(std::move(delivery));
  } catch (const std::exception&) {
    // The reader that meets the fault gets the error, which is logged.
  }
  lock.lock();
  waiting_.splice(waiting_.end(), batches);
  has_work_.notify_all();
  lock.unlock();
  for (const CellName cell : spent) cache_.drop(cell.inode());
  lock.lock();
  --preparing_;
}

Pushers::Batches Pushers::prepare(Delivery delivery) {
  const DatasetPtr set = tree_.set();
  const bool is_direct = is_read_directly(*set, delivery.usual_size);
  // Asking for a size may cost a read, which would come before the hint.
  const bool needs_sizes = is_direct || !all_fit(delivery);
  const auto cursor = set->cursor();
  std::ranges::sort(delivery.cells);
  Batches batches;
  std::vector<Cell> cells;
  uint64_t taken = 0;
  uint64_t in_batch = kBatchBytes;
  for (const CellName name : delivery.cells) {
    const auto sample = set->find(name.sample);
    if (!sample || !cursor->has(*sample, name.column)) continue;
    uint64_t size = delivery.usual_size;
    if (needs_sizes && set->schema().columns[name.column].is_blob()) {
      size = cursor->stored_size(*sample, name.column);
      if (size > largest_pushed() || taken > 2 * window_bytes_) continue;
      // It would have nowhere to go, and its reader would read it again.
      if (is_direct && !cache_.knows(name)) continue;
      taken += size;
    }
    if (batches.empty() || in_batch + size > kBatchBytes ||
        batches.back()->cells.size() == kMostInBatch) {
      batches.push_back(std::make_shared<PushBatch>(PushBatch{set}));
      in_batch = 0;
    }
    in_batch += size;
    cells.push_back({*sample, name.column});
    batches.back()->names.push_back(name);
    batches.back()->cells.push_back(cells.back());
  }
  if (is_direct) return batches;
  const auto hint = std::make_shared<Hint>(set->will_read(cells), batches.size());
  for (const auto& batch : batches) batch->hint = hint;
  return batches;
}

void Pushers::push_next(Lock& lock) {
  running_.splice(running_.begin(), waiting_, waiting_.begin());
  const auto place = running_.begin();
  std::shared_ptr<PushBatch> batch = *place;
  lock.unlock();
  try {
    push(*batch);
  } catch (const std::exception&) {
    // A damaged row ends its batch. The reader that meets it gets the error, which is logged.
  }
  lock.lock();
  batch->is_done = true;
  running_.erase(place);
  if (!batch->intercepted.empty()) has_finished_.notify_all();
}

void Pushers::push(PushBatch& batch) {
  const DirectReads direct(!batch.hint);
  if (!batch.hint) batch.hint = std::make_shared<Hint>(batch.set->will_read(batch.cells), 1);
  const auto cursor = batch.set->cursor();
  std::string scratch;
  for (size_t index = 0; index < batch.cells.size() && !is_stopping_; ++index) {
    const Cell cell = batch.cells[index];
    // A list does not tell its files' sizes.
    if (batch.set->schema().columns[cell.column].is_blob() &&
        cursor->stored_size(cell.sample, cell.column) > largest_pushed()) {
      continue;
    }
    hand_over(batch, index, cell_contents(*cursor, cell, 0, UINT64_MAX, scratch));
  }
  // The kernel has the files now, and need not hold their bytes twice.
  if (--batch.hint->batches_left == 0) batch.hint->on_read();
}

void Pushers::hand_over(PushBatch& batch, size_t index, std::string_view bytes) {
  const Inode inode = batch.names[index].inode();
  Lock lock(mutex_);
  batch.next = index + 1;
  if (const auto wanted = batch.intercepted.find(index); wanted != batch.intercepted.end()) {
    wanted->second = bytes;
    return;
  }
  if (missed_.erase(inode) > 0) return;
  batch.pushing = bytes;
  lock.unlock();
  cache_.push(inode, bytes);
  lock.lock();
  batch.pushing = {};
}

}  // namespace shardfs
