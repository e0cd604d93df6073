#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/lru_map.h"
#include "base/text.h"
#include "io/remote/cache/blocks_on_disk.h"
#include "io/remote/digest.h"
#include "io/remote/read_ahead.h"
#include "io/remote/remote_object.h"

namespace shardfs {
namespace {

// The most that one request asks for. More goes side by side.
constexpr uint64_t kBlocksPerRequest = 32;

// An object's identity and a block's number.
using BlockName = std::pair<uint64_t, uint64_t>;

// The blocks that a thread of the context is to fetch ahead.
struct FetchJob {
  ObjectPtr object;
  uint64_t first;
  uint64_t end;
  bool has_started = false;
};

// The blocks that were used or fetched last, and those that some thread has claimed to get, so that
// no two threads get the same.
struct BlocksInMemory {
  explicit BlocksInMemory(Context& context)
      : blocks(context.memory().share(MemoryUse::kRemoteBlocks)) {}

  bool is_missing(BlockName name) const {
    return !blocks.contains(name) && !claimed.contains(name);
  }

  std::mutex mutex;  // It guards all of this, and the jobs.
  std::condition_variable changed;
  LruMap<BlockName, BlockPtr> blocks;
  std::set<BlockName> claimed;
  std::multiset<BlockName> awaited;
  std::weak_ptr<FetchJob> last_job;
};

// Brings blocks into memory, from the disk or else from the server. What it has claimed and not
// delivered by its end is left to other threads.
class Download {
 public:
  explicit Download(const RemoteObject& object)
      : object_(object), memory_(object.context().state<BlocksInMemory>()) {}
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

  ~Download() {
    if (numbers_.empty()) return;
    const std::lock_guard lock(memory_.mutex);
    for (const uint64_t number : numbers_) memory_.claimed.erase({object_.identity(), number});
    memory_.changed.notify_all();
  }

  // Gets the blocks from `first` to before `end`, but for those that are there or on their way.
  // Returns block `first` if it was this call that got it.
  BlockPtr run(uint64_t first, uint64_t end, RetryPolicy& retries) {
    wanted_ = first;
    claim_and_load(first, end);
    if (numbers_.empty()) return result_;
    // Such a server starts at the beginning each time, so once has to do for all.
    if (object_.version().ignores_ranges) claim_and_load(0, object_.grid().count());
    try {
      while (!numbers_.empty()) fetch_run(retries);
    } catch (...) {
      store();
      throw;
    }
    store();
    return result_;
  }

 private:
  void claim(uint64_t first, uint64_t end) {
    numbers_.reserve(numbers_.size() + (end - first));
    const std::lock_guard lock(memory_.mutex);
    for (uint64_t number = first; number < end; ++number) {
      if (!memory_.is_missing({object_.identity(), number})) continue;
      memory_.claimed.emplace(object_.identity(), number);
      numbers_.push_back(number);
    }
    std::ranges::sort(numbers_);
  }

  void claim_and_load(uint64_t first, uint64_t end) {
    claim(first, end);
    for (size_t missed = 0; missed < numbers_.size();) {
      const auto rest = std::span(numbers_).subspan(missed);
      const auto some = rest.first(std::min<size_t>(rest.size(), kBlocksPerRequest));
      const auto found = load_blocks(object_.context().disk(), object_.key(), object_.grid(), some);
      missed += some.size() - found.size();
      for (const BlockPtr& block : found) deliver(block);
    }
  }

  void deliver(const BlockPtr& block) {
    if (block->number == wanted_) result_ = block;
    const BlockName name = {object_.identity(), block->number};
    {
      const std::lock_guard lock(memory_.mutex);
      memory_.blocks.put(name, block, kRemoteBlockSize);
      memory_.claimed.erase(name);
      numbers_.erase(std::ranges::lower_bound(numbers_, block->number));
      if (!memory_.awaited.contains(name)) return;
    }
    memory_.changed.notify_all();
  }

  void store() {
    store_blocks(object_.context().disk(), object_.key(), std::exchange(unstored_, {}));
  }

  void fetch_run(RetryPolicy& retries) {
    const BlockGrid grid = object_.grid();
    const bool spans_gaps = object_.version().ignores_ranges;
    uint64_t number = numbers_.front();
    size_t count = 1;
    while (count < numbers_.size() && (spans_gaps || numbers_[count] == number + count)) ++count;
    const uint64_t offset = grid.start_of(number);
    const uint64_t end = grid.start_of(numbers_[count - 1] + 1);
    std::string filling;
    object_.fetch(offset, end - offset, retries, [&](std::string_view bytes) {
      while (!bytes.empty()) {
        const uint64_t size = grid.size_of(number);
        const std::string_view piece = bytes.substr(0, size - filling.size());
        filling.reserve(size);
        filling += piece;
        bytes.remove_prefix(piece.size());
        if (filling.size() == size) take({number++, std::exchange(filling, {}), false});
      }
    });
  }

  void take(RemoteBlock block) {
    if (block.number != numbers_.front()) return;
    unstored_.push_back(std::make_shared<const RemoteBlock>(std::move(block)));
    deliver(unstored_.back());
    if (unstored_.size() == kBlocksPerRequest) store();
  }

  const RemoteObject& object_;
  BlocksInMemory& memory_;
  std::vector<uint64_t> numbers_;  // Of the blocks that are claimed, in rising order.
  uint64_t wanted_ = 0;
  BlockPtr result_;
  std::vector<BlockPtr> unstored_;
};

class RemoteSource final : public ByteSource {
 public:
  explicit RemoteSource(ObjectPtr object)
      : ByteSource(object->context()),
        object_(std::move(object)),
        size_(object_->version().size),
        read_ahead_(size_, most_ahead_) {}

  const std::string& path() const override { return object_->location(); }
  bool is_remote() const override { return true; }

  Status status() const override {
    const timespec modified{object_->version().modified, 0};
    return {size_, size_, modified, nanoseconds(modified), {object_->identity(), 0}, {}, version_};
  }

  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    check_interrupt();
    if (offset >= size_ || buffer.empty()) return 0;
    const uint64_t end = offset + std::min<uint64_t>(buffer.size(), size_ - offset);
    const BlockGrid grid = object_->grid();
    const uint64_t end_block = grid.count_in(end);
    uint64_t asked_to = grid.number_at(offset) + kBlocksPerRequest;
    bool is_from_server = false;
    for (uint64_t at = offset; at < end;) {
      const uint64_t number = grid.number_at(at);
      for (; asked_to < std::min(end_block, number + most_ahead_ / kRemoteBlockSize);
           asked_to += kBlocksPerRequest) {
        fetch_ahead(asked_to, std::min(asked_to + kBlocksPerRequest, end_block));
      }
      const BlockPtr block = get_block(number, std::min(number + kBlocksPerRequest, end_block));
      const auto piece =
          std::string_view(block->bytes).substr(at - grid.start_of(number), end - at);
      std::memcpy(buffer.data() + (at - offset), piece.data(), piece.size());
      at += piece.size();
      is_from_server |= !block->is_from_disk;
    }
    // What the disk has was read before, and a second pass is to fetch no more than the first.
    if (is_from_server) {
      std::unique_lock lock(mutex_);
      const auto ahead = read_ahead_.note_read({offset, end});
      lock.unlock();
      for (const auto& [start, stop] : ahead) will_read(start, stop);
    }
    return end - offset;
  }

  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    if (offset >= size_ || length == 0) return;
    const uint64_t end = offset + std::min(length, size_ - offset);
    if (advice == Advice::kWillRead) will_read(offset, end);
    const std::lock_guard lock(mutex_);
    if (advice == Advice::kWillRead) read_ahead_.note_hint({offset, end});
    if (advice == Advice::kUnused) read_ahead_.note_unused({offset, end});
  }

 private:
  // Has the context's threads get the blocks, in the order of the calls, and returns at once. They
  // say nothing of a failure: whoever reads the block will meet it.
  void fetch_ahead(uint64_t first, uint64_t end) const {
    if (object_->version().ignores_ranges) return;
    while (first < end) {
      std::unique_lock lock(memory_.mutex);
      while (first < end && !memory_.is_missing({object_->identity(), first})) ++first;
      if (first == end) return;
      const auto job = std::make_shared<FetchJob>(
          FetchJob{object_, first, std::min(first + kBlocksPerRequest, end)});
      first = job->end;
      // Ranges that follow each other become one request.
      if (const auto last = memory_.last_job.lock();
          last && !last->has_started && last->object == object_ && job->first >= last->first &&
          job->first <= last->end && job->end <= last->first + kBlocksPerRequest) {
        last->end = std::max(last->end, job->end);
        continue;
      }
      memory_.last_job = job;
      lock.unlock();
      context().threads().submit(object_.get(), [job, &memory = memory_] {
        std::unique_lock starting(memory.mutex);
        job->has_started = true;
        starting.unlock();
        RetryPolicy retries(job->object->context(), job->object->location());
        Download(*job->object).run(job->first, job->end, retries);
      });
    }
  }

  // Waits while the block is claimed. Null if it is not there then.
  BlockPtr await(BlockName name) const {
    while (true) {
      {
        std::unique_lock lock(memory_.mutex);
        if (const BlockPtr* block = memory_.blocks.find(name)) return *block;
        if (!memory_.claimed.contains(name)) return nullptr;
        const auto waiter = memory_.awaited.insert(name);
        memory_.changed.wait_for(lock, kWaitSlice);
        memory_.awaited.erase(waiter);
      }
      check_still_wanted(context());
    }
  }

  void will_read(uint64_t start, uint64_t end) const {
    fetch_ahead(object_->grid().number_at(start), object_->grid().count_in(end));
  }

  // If it has to be fetched, those after it up to `end` come along.
  BlockPtr get_block(uint64_t number, uint64_t end) const {
    const WaitClock::time_point start = WaitClock::now();
    while (true) {
      if (BlockPtr block = await({object_->identity(), number})) return block;
      // The kernel repeats a failed read at once, which must not double the reader's wait.
      const bool is_repeat = start < last_timeout_.load() + std::chrono::milliseconds(200);
      const Seconds timeout(context().access().timeout);
      RetryPolicy retries(context(), path(),
                          is_repeat ? Seconds() : timeout - Seconds(WaitClock::now() - start));
      try {
        if (BlockPtr block = Download(*object_).run(number, end, retries)) return block;
      } catch (const Error&) {
        if (!is_repeat && WaitClock::now() - start >= timeout) last_timeout_ = WaitClock::now();
        throw;
      }
    }
  }

  const ObjectPtr object_;
  const uint64_t size_;
  const uint64_t version_ = load_little<uint64_t>(sha256_of(object_->version().mark()).data());
  BlocksInMemory& memory_ = context().state<BlocksInMemory>();
  // What is fetched ahead has to stay in memory until it is read.
  const uint64_t most_ahead_ =
      std::min(ReadAhead::kMaxAhead, context().memory().share(MemoryUse::kRemoteBlocks) / 4);
  mutable std::atomic<WaitClock::time_point> last_timeout_{WaitClock::time_point()};
  mutable std::mutex mutex_;
  mutable ReadAhead read_ahead_;
};

// Without ranges a file can only be fetched whole, which is of use only if it can be kept.
void require_room_for_whole(const RemoteObject& object) {
  const uint64_t size = object.version().size;
  Context& context = object.context();
  if (size >
      std::max(context.access().disk_cache, context.memory().share(MemoryUse::kRemoteBlocks)) / 2) {
    fail(EIO,
         "{}: the server ignores Range requests, and the whole file of {} needs a disk_cache of "
         "twice that",
         object.location(), size_text(size));
  }
  static std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  log_line(object.location() + ": the server ignores Range requests, so files are fetched whole");
}

}  // namespace

std::shared_ptr<ByteSource> open_remote(const std::string& location, Context& context) {
  ObjectPtr object = find_object(location, context);
  if (!object) fail_system(location, "open", ENOENT);
  if (object->version().ignores_ranges) require_room_for_whole(*object);
  return std::make_shared<RemoteSource>(std::move(object));
}

}  // namespace shardfs
