#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/progress.h"
#include "dataset/delta.h"
#include "formats/stored/set_lock.h"
#include "formats/stored/stored_set.h"
#include "io/receipt.h"
#include "store/shard_layout.h"

namespace shardfs {

// How to make a set that does not exist yet. A set that exists keeps what it has.
struct NewSet {
  Schema schema = {};  // If it has no columns, no set is made.
  ShardLayout layout = {};
  std::optional<std::vector<std::string>> asked_index = {};  // The schema has it already.
  std::string remembered_settings = {};
  std::vector<std::string> sources = {};  // The set will be no less private than these files.

  // The rest are for a folder of shards in another format.
  SourceFeatures features = {};
  std::map<int64_t, std::string> listed_classes = {};  // By label. They may have no sample.
  std::string compression = {};                        // As the setting names it, or empty.
  bool is_copy = false;
};

// One atomic change of a set. First its samples are edited, and then rows are added to them.
struct Commit {
  const Delta* delta = nullptr;
  std::optional<uint64_t> restores = {};  // In place of a delta, the commit to bring back.
  const RowSource* rows = nullptr;
  // It may throw, once the rows are read, to refuse them.
  std::function<void()> after_reading = {};
  NewSet new_set = {};
  Receipt receipt = {};      // The staged files that go with the commit.
  std::string message = {};  // For the log.
  bool is_dry_run = false;
  Progress progress = {};
  // Tells a file's extension from its first bytes, for a store that records it.
  std::function<std::string(std::string_view bytes)> extension_for = {};
};

// What a commit did, or would do.
struct CommitCounts {
  uint64_t added = 0;    // Samples.
  uint64_t bytes = 0;    // What the added rows take.
  uint64_t samples = 0;  // In the set afterwards.
  uint64_t shards = 0;
  std::optional<uint64_t> dropped;  // Both are empty unless samples were to be edited.
  std::optional<uint64_t> changed;
  std::optional<uint64_t> commit;  // Its number in the log. Empty if nothing differs.
};

struct CommitResult : CommitCounts {
  // The samples that stay as they are because their old values are damaged, each with the reason.
  std::map<uint32_t, std::string> unrestored;
  std::vector<std::string> notes;
};

struct Pruned {
  uint64_t forgotten = 0;  // Commits.
  uint64_t kept = 0;
  uint64_t freed_bytes = 0;  // In a dry run, about that.
};

// Makes changes to one set last. Every command and mount that changes a set goes through one.
class Store {
 public:
  virtual ~Store() = default;

  // The latest snapshot. When overwriting, it is a set that does not exist.
  virtual StoredSetPtr set() const = 0;
  // A store that was opened for a dry run has no lock, and must not be asked to write.
  virtual const SetLock& lock() const = 0;
  // Finishes or undoes any interrupted commit, and takes a new snapshot. Nothing interrupts it.
  virtual void refresh() = 0;
  // If nothing differs, it only removes the receipt's files. A dry run writes nothing, but throws
  // where room is known to be lacking.
  virtual CommitResult commit(const Commit& commit) = 0;
  // Forgets all but the last `keep` commits, at least 1, and any history that was set aside because
  // it no longer suited the shards. What only those held is then in no file. It is atomic.
  virtual Pruned prune(uint64_t keep, bool is_dry_run) = 0;
};

enum class WriteMode : uint8_t { kCreate, kAppend, kCreateOrAppend, kOverwrite };

// Makes this process the set's only writer, and finishes any interrupted commit. Throws EBUSY as
// SetLock does, EROFS if the set takes no commit, and EEXIST or ENOENT if it does not suit the
// mode. For a dry run, it only opens the set.
std::unique_ptr<Store> open_store(const std::string& as_typed, WriteMode mode,
                                  bool is_dry_run = false, Context& context = default_context());

}  // namespace shardfs
