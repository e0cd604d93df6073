#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace shardfs {

// Lends objects that own large buffers, and keeps a few of those that come back, since fresh pages
// cost more than filling them. Thread-safe. What it lends may outlive it.
template <typename T>
class Spares {
 public:
  // It has whatever its last user left in it.
  std::shared_ptr<T> borrow() const {
    std::unique_ptr<T> lent = shelf_->take();
    return {lent.release(), [shelf = shelf_](T* back) { shelf->put(std::unique_ptr<T>(back)); }};
  }
  void clear() const {
    const std::lock_guard lock(shelf_->mutex);
    shelf_->kept.clear();
  }

 private:
  static constexpr size_t kMostKept = 3;

  struct SpareShelf {
    SpareShelf() { kept.reserve(kMostKept); }

    std::unique_ptr<T> take() {
      const std::lock_guard lock(mutex);
      if (kept.empty()) return std::make_unique<T>();
      std::unique_ptr<T> last = std::move(kept.back());
      kept.pop_back();
      return last;
    }
    void put(std::unique_ptr<T> back) {
      const std::lock_guard lock(mutex);
      if (kept.size() < kMostKept) kept.push_back(std::move(back));
    }

    std::mutex mutex;
    std::vector<std::unique_ptr<T>> kept;
  };

  std::shared_ptr<SpareShelf> shelf_ = std::make_shared<SpareShelf>();
};

}  // namespace shardfs
