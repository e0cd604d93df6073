#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/cache.h"
#include "base/context/context.h"
#include "base/lru_map.h"
#include "dataset/dataset.h"

namespace shardfs::columnar {

// What a reader is after, when it asks for a row.
struct RowDemand {
  enum Kind : uint8_t {
    kJump,     // That row.
    kOnward,   // It, and perhaps the next: it follows the one before.
    kMiddle,   // A later piece of its value.
    kSamples,  // Those of `samples`, and no others.
  };

  // Those of `samples` that lie in these rows.
  std::span<const WantedSample> wanted_in(uint64_t first, uint64_t end) const;
  // Whether it wants a good part of these rows.
  bool is_dense(uint64_t first, uint64_t end) const;
  // Whether it has several samples, and they lie far apart.
  bool is_scattered() const;
  // Whether its samples, of which it must have some, go on past both their ends.
  bool spans(uint64_t first, uint64_t end) const;
  // Whether it is dense in these rows and spans them, so that no neighbouring read wants them.
  bool passes_through(uint64_t first, uint64_t end) const;

  Kind kind = kJump;
  std::span<const WantedSample> samples = {};
  uint64_t first_sample = 0;  // Of the shard.
};

// Decides which decoded pages go to the disk cache: those that would be decoded again and again.
// A pass in order puts none there. There is one for each context. Thread-safe.
class PagePolicy {
 public:
  using PageKey = std::array<uint64_t, 4>;

  struct DecodedPage {
    PageKey key;
    uint64_t first_row = 0;
    uint64_t end_row = 0;
    uint64_t bytes = 0;
  };

  // Decoding a smaller page costs little more than finding it on the disk.
  static constexpr uint64_t kLeastBytes = 256 << 10;

  explicit PagePolicy(Context& context);

  // Hears of each page that had to be decoded for a row.
  bool is_worth_keeping(const DecodedPage& page, uint64_t row, const RowDemand& demand);

  // Copies of the few rows that a sparse read took from large pages. They outlast those pages, so
  // that the same samples can be read again.
  Cache& lone_rows() { return lone_rows_; }
  // The PlacedRows of pages, which outlast them too.
  Cache& places() { return places_; }

 private:
  const uint64_t memory_;  // That decoded pages have.
  Cache lone_rows_{memory_ / 4};
  Cache places_{memory_ / 8};
  std::mutex mutex_;
  uint64_t decoded_bytes_ = 0;
  uint64_t jumped_bytes_ = 0;
  LruMap<PageKey, uint64_t> last_decoded_;  // What `decoded_bytes_` was then.
};

}  // namespace shardfs::columnar
