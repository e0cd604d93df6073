#include "query/fields/text_ranks.h"

#include <xxhash.h>

#include <random>

#include "base/interrupt.h"
#include "query/fields/member_codes.h"

namespace shardfs {

TextDigest digest_of_text(std::string_view text, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(text.data(), text.size(), seed);
  return {static_cast<uint32_t>(hash.low64), static_cast<uint32_t>(hash.low64 >> 32),
          static_cast<uint32_t>(hash.high64) | 1};
}

uint64_t random_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

CodedColumn number_texts(const Catalog& catalog, size_t column, const RisingSamples& samples) {
  constexpr uint32_t kFree = UINT32_MAX;
  const uint64_t slots = samples.size() * 3 / 2 + 1;
  require_field_memory(field_label(catalog.set(), catalog.column(column)),
                       samples.size() * (sizeof(TextDigest) + sizeof(uint32_t)) + slots * 4);
  std::vector<uint32_t> ranks;
  uint32_t count = 0;
  {
    std::vector<TextDigest> digests(samples.size());
    stream_field(catalog, column, samples,
                 [&, seed = random_seed()](uint64_t place, const ValueView& value) {
                   digests[place] = digest_of_text(std::get<std::string_view>(value), seed);
                 });
    ranks.resize(samples.size(), CodedColumn::kNoCode);
    std::vector<uint32_t> firsts(slots, kFree);  // Places, by open addressing.
    constexpr TextDigest kNoText = {};
    InterruptPoll poll;
    for (uint32_t place = 0; place < digests.size(); ++place) {
      poll();
      if (digests[place] == kNoText) continue;
      uint64_t slot = digests[place][0] * slots >> 32;
      while (firsts[slot] != kFree && digests[firsts[slot]] != digests[place])
        slot = slot + 1 < slots ? slot + 1 : 0;
      if (firsts[slot] == kFree) firsts[slot] = place;
      ranks[place] = firsts[slot] == place ? count++ : ranks[firsts[slot]];
    }
  }
  return CodedColumn::of_ranks(ranks, count);
}

}  // namespace shardfs
