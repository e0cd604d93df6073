// Tars, plain or compressed. The parts are shards.

#include <fmt/format.h>

#include <numeric>

#include "formats/webdataset/webdataset.h"
#include "fuzz/streams.h"

namespace shardfs {
namespace {

// Otherwise a changed header would get no further than its checksum.
std::string with_header_sums(std::string tar) {
  constexpr size_t kBlock = 512;
  constexpr size_t kSum = 148;
  for (size_t at = 0; at + kBlock <= tar.size(); at += kBlock) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + kSum, 8, 8, ' ');
    const auto* header = reinterpret_cast<const uint8_t*>(&tar[at]);
    tar.replace(at + kSum, 6, fmt::format("{:06o}", std::accumulate(header, header + kBlock, 0)));
  }
  return tar;
}

}  // namespace

void fuzz(std::string_view input) {
  std::vector<std::string> shards;
  for (const std::string_view part : parts_of(input))
    shards.push_back(with_header_sums(std::string(part)));
  read_fuzzed_shards(kWebDataset, shards);
}

}  // namespace shardfs
