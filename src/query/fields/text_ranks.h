#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "query/fields/catalog.h"

// Codes for text that is too bulky to be held. They are by place, and throw at damage.
namespace shardfs {

// 96 bits of a hash, which are never all 0. Two of two billion texts share them by a chance of
// 1 in 10^10.
using TextDigest = std::array<uint32_t, 3>;
// Give it a random seed, so that no one can write two texts which pass for one.
TextDigest digest_of_text(std::string_view text, uint64_t seed);
uint64_t random_seed();

// Equal texts get equal codes.
CodedColumn number_texts(const Catalog& catalog, size_t column, const RisingSamples& samples);
// Besides, the codes rise with the texts' bytes.
CodedColumn rank_texts(const Catalog& catalog, size_t column, const RisingSamples& samples);

}  // namespace shardfs
