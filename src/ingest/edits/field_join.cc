#include "ingest/edits/field_join.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "media/unicode.h"

namespace shardfs {
namespace {

// It stands for a key of any length. Two of a billion keys share one with a chance of 1 in 10^11.
struct KeyHash {
  uint32_t low = 0;
  uint32_t middle = 0;
  uint32_t high = 0;

  bool operator==(const KeyHash&) const = default;
};

KeyHash hash_of_key(const ValueView& key) {
  XXH128_hash_t hash;
  if (const auto* text = std::get_if<std::string_view>(&key)) {
    const bool is_ascii = std::ranges::all_of(*text, [](unsigned char c) { return c < 0x80; });
    const std::string composed = is_ascii ? "" : nfc(*text);
    const std::string_view bytes = is_ascii ? *text : composed;
    hash = XXH3_128bits(bytes.data(), bytes.size());
  } else {
    const auto* real = std::get_if<double>(&key);
    // Adding 0 turns -0 into 0.
    const int64_t bits =
        real != nullptr ? std::bit_cast<int64_t>(*real + 0.0) : std::get<int64_t>(key);
    hash = XXH3_128bits(&bits, sizeof bits);
  }
  return {static_cast<uint32_t>(hash.low64), static_cast<uint32_t>(hash.low64 >> 32),
          static_cast<uint32_t>(hash.high64)};
}

// The first row that has each key. It uses open addressing.
class RowsByKey {
 public:
  struct KeySlot {
    KeyHash key;
    uint32_t row = kNoSample;
  };

  explicit RowsByKey(uint64_t expected) : slots_(expected + expected / 2 + 64) {}

  // The key's slot, or else the empty one where it belongs.
  KeySlot& slot_of(const KeyHash& key) {
    size_t at = home_of(key);
    while (slots_[at].row != kNoSample && slots_[at].key != key)
      at = at + 1 == slots_.size() ? 0 : at + 1;
    return slots_[at];
  }

  // Calls use(key, number) for each key of one part that `scan` gives. The table is far larger than
  // the processor's cache, so each key waits a little while its slot is fetched.
  template <typename Use>
  void feed(const std::function<void(const ValueSink&)>& scan, uint64_t part, uint64_t parts,
            const Use& use) {
    std::array<KeySlot, 16> waiting;
    size_t count = 0;
    const auto flush = [&] {
      for (size_t nth = 0; nth < count; ++nth) use(waiting[nth].key, waiting[nth].row);
      count = 0;
    };
    scan([&](uint64_t number, const ValueView& value) {
      const KeyHash key = hash_of_key(value);
      if (key.high * parts >> 32 != part) return;
      __builtin_prefetch(&slots_[home_of(key)]);
      waiting[count++] = {key, static_cast<uint32_t>(number)};
      if (count == waiting.size()) flush();
    });
    flush();
  }

  // Call it after filling a slot. One part may get more than its share of the keys.
  void count_key() {
    if (++used_ < slots_.size() - slots_.size() / 8) return;
    const std::vector<KeySlot> old = std::exchange(slots_, std::vector<KeySlot>(2 * slots_.size()));
    for (const KeySlot& slot : old) {
      if (slot.row != kNoSample) slot_of(slot.key) = slot;
    }
  }

 private:
  size_t home_of(const KeyHash& key) const { return uint64_t{key.low} * slots_.size() >> 32; }

  std::vector<KeySlot> slots_;
  size_t used_ = 0;
};

}  // namespace

std::vector<uint32_t> join_rows(const KeyField& field, uint64_t rows,
                                const std::function<void(const ValueSink&)>& scan_rows) {
  constexpr uint64_t kKeysAtOnce = 2'500'000;
  constexpr uint64_t kMostParts = 8;
  const uint64_t parts = std::min((rows + kKeysAtOnce - 1) / kKeysAtOnce, kMostParts);
  std::vector<uint32_t> samples(rows, kNoSample);
  for (uint64_t part = 0; part < parts; ++part) {
    RowsByKey table(rows / parts);
    std::vector<std::pair<uint32_t, uint32_t>> repeats;  // A row, and the first with its key.
    table.feed(scan_rows, part, parts, [&](const KeyHash& key, uint32_t row) {
      RowsByKey::KeySlot& slot = table.slot_of(key);
      if (slot.row != kNoSample) return void(repeats.emplace_back(row, slot.row));
      slot = {key, row};
      table.count_key();
    });
    table.feed(field.scan, part, parts, [&](const KeyHash& key, uint32_t sample) {
      const uint32_t row = table.slot_of(key).row;
      if (row == kNoSample) return;
      samples[row] = samples[row] == kNoSample || samples[row] == sample ? sample : kSeveralSamples;
    });
    for (const auto& [row, first] : repeats) samples[row] = samples[first];
  }
  return samples;
}

std::vector<uint32_t> samples_with_key(const KeyField& field, const ValueView& key) {
  const KeyHash wanted = hash_of_key(key);
  std::vector<uint32_t> samples;
  field.scan([&](uint64_t sample, const ValueView& value) {
    if (samples.size() < 2 && hash_of_key(value) == wanted &&
        std::ranges::count(samples, sample) == 0)
      samples.push_back(sample);
  });
  return samples;
}

}  // namespace shardfs
