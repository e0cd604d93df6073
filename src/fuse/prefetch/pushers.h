#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_set>
#include <vector>

#include "tree/core/namespace.h"

namespace shardfs {

// The kernel's cache of the mount's files.
struct FileCache {
  // Returns false if the kernel does not know the inode.
  std::function<bool(Inode inode, std::string_view bytes)> push;
  std::function<void(Inode inode)> drop;

  // An empty push touches no page, so a request thread may ask.
  bool knows(CellName cell) const { return push(cell.inode(), ""); }
};

// Files to read and push together.
struct Delivery {
  std::vector<CellName> cells;
  uint64_t usual_size = 0;
  uint64_t largest_size = 0;         // As far as is known.
  std::vector<CellName> spent = {};  // To drop meanwhile, which makes room.
};

// Threads that read files and push them into the kernel's cache. A request thread must never push:
// it could wait for a page that its own request holds. Thread-safe.
class Pushers {
 public:
  // A delivery should take about `window_bytes`.
  Pushers(const Namespace& tree, uint64_t window_bytes, FileCache cache)
      : tree_(tree), window_bytes_(window_bytes), cache_(std::move(cache)) {}
  ~Pushers() { stop(); }

  // Needs requests to be served until it returns, and waits for one file at most.
  void stop();

  // An urgent one goes before those that are not.
  void add(Delivery delivery, bool is_urgent);
  bool is_busy() const;
  // Whether its files are small enough to be fetched without asking for their sizes.
  bool all_fit(const Delivery& delivery) const {
    return delivery.largest_size <= largest_pushed() &&
           delivery.largest_size * delivery.cells.size() <= 2 * window_bytes_;
  }
  // For a reader that got to a file first. Waits for its bytes if they are on their way. If this
  // gives none, the caller reads the file, and it is not pushed.
  std::optional<std::string> intercept(CellName cell);

 private:
  struct Hint {
    Hint(std::function<void()> ending, size_t batches)
        : on_read(std::move(ending)), batches_left(batches) {}

    std::function<void()> on_read;
    std::atomic<size_t> batches_left;
  };
  // Neighbours in a delivery, which one thread reads in the order in which they are stored.
  struct PushBatch {
    DatasetPtr set;
    std::vector<CellName> names = {};
    std::vector<Cell> cells = {};
    std::shared_ptr<Hint> hint = {};  // The delivery's. Without one, the batch is read directly.
    size_t next = 0;                  // Those before it are pushed, or being pushed.
    std::string_view pushing = {};
    std::map<size_t, std::optional<std::string>> intercepted = {};
    bool is_done = false;
  };
  using Batches = std::list<std::shared_ptr<PushBatch>>;
  using Lock = std::unique_lock<std::mutex>;

  // For a larger file, the kernel's own reading ahead does as well.
  uint64_t largest_pushed() const { return std::min<uint64_t>(window_bytes_ / 4, 8 << 20); }
  bool has_files() const;
  void work();
  bool may_prepare() const;
  void prepare_next(Lock& lock);
  Batches prepare(Delivery delivery);
  void push_next(Lock& lock);
  void push(PushBatch& batch);
  void hand_over(PushBatch& batch, size_t index, std::string_view bytes);

  const Namespace& tree_;
  const uint64_t window_bytes_;
  const FileCache cache_;
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_finished_;
  std::deque<Delivery> urgent_;
  std::deque<Delivery> leisurely_;
  size_t preparing_ = 0;
  Batches waiting_;
  Batches running_;
  std::unordered_set<Inode> missed_;  // While busy: readers fetched these by themselves.
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace shardfs
