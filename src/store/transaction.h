#pragma once

#include <memory>
#include <vector>

#include "store/journal.h"
#include "store/receipt.h"
#include "store/set_lock.h"
#include "store/shard_set.h"
#include "store/shard_writer.h"

namespace shardfs {

// Finishes a commit that was interrupted after its journal, and clears away what any other left.
// A writer calls this before it opens the set.
void recover(const SetLock& lock);

// One atomic change of a set: new shards, or a change to one existing shard. Nothing shows until
// commit(), and a transaction destroyed without it leaves the set as it was.
class Transaction {
 public:
  explicit Transaction(const SetLock& lock);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  // Thread-safe. `blank` has the schema and the sizes, and no pages.
  std::unique_ptr<ShardWriter> create_shard(size_t id, const Header& blank) const;
  // Lets the new set take the place of these files.
  void replace(std::vector<std::string> old_shards);

  std::unique_ptr<ShardWriter> extend_shard(const Shard& shard);
  // Gives the shard a new index, which the caller writes at the returned path.
  std::string reindex_shard(const Shard& shard);

  // Takes the finished writers' headers in order. Durable when it returns.
  void commit(std::vector<Header> headers, const Receipt& receipt = {});

 private:
  void choose_shard(const Shard& shard);
  void name_new_shards(std::vector<Header>& headers);
  void seal_new_shard(size_t id, const Header& header) const;
  void seal_changed_shard(const Header& header);
  void publish_journal();

  Journal journal_;
  std::optional<uint64_t> size_before_append_;
  bool is_committed_ = false;
};

}  // namespace shardfs
