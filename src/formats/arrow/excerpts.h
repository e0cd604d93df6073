#pragma once

#include <compare>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>

#include "formats/arrow/block.h"

namespace shardfs::columnar {

// Serves a reader that advances in hundreds of places at once, as under @mix. Its pages do not all
// fit in memory, so each would be decoded again for every row. Once a page is decoded again for a
// row just past the last, the next rows are copied out of it and kept here. Thread-safe.
class Excerpts {
 public:
  struct Row {
    uint64_t shard = 0;
    uint32_t leaf = 0;
    uint64_t number = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 flags the 0 in the code that it generates.
    auto operator<=>(const Row&) const = default;
  };

  explicit Excerpts(uint64_t budget) : budget_(budget) {}

  // Null if none has the row.
  BlockPtr find(const Row& row);
  // Says that `page` had to be decoded for the row.
  void note_decoded(const Row& row, const Field& leaf, const Block& page);

 private:
  // Rows from its key to before `end`: an excerpt, or without a block, where a reader may go on.
  struct Stretch {
    uint64_t end = 0;
    BlockPtr block;
    std::list<Row>::iterator age;
  };

  // Keeps the most recently used stretches.
  class Stretches {
   public:
    const Stretch* find(const Row& row);
    void add(const Row& first, uint64_t end, BlockPtr block, uint64_t budget);

   private:
    void erase(Row first);

    std::map<Row, Stretch> by_first_;
    std::list<Row> oldest_first_;
    uint64_t bytes_ = 0;
  };

  const uint64_t budget_;
  std::mutex mutex_;
  Stretches kept_;
  Stretches expected_;
};

}  // namespace shardfs::columnar
