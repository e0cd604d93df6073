#include "io/remote/cache/blocks_on_disk.h"

#include <xxhash.h>

#include <array>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"

namespace shardfs {
namespace {

constexpr uint64_t kBlocksPerFile = 64;
constexpr uint64_t kBlockAlignment = 4096;  // The table has this much room too.

struct BlockPlace {
  uint64_t offset;
  uint64_t checksum;
};
using BlockTable = std::array<BlockPlace, kBlocksPerFile>;

uint64_t aligned_for_block(uint64_t bytes) {
  return (bytes + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

std::string block_file_name(const std::string& key, uint64_t number) {
  return fmt::format("{}-{}", key, number / kBlocksPerFile);
}

// It covers the key and the number, so that right bytes in the wrong place do not pass.
uint64_t block_checksum(const std::string& key, const RemoteBlock& block) {
  return XXH3_64bits_withSeed(block.bytes.data(), block.bytes.size(),
                              XXH3_64bits_withSeed(key.data(), key.size(), block.number));
}

BlockTable read_block_table(const File& file) {
  BlockTable table{};
  if (file) file.read_some(0, {reinterpret_cast<char*>(table.data()), sizeof table});
  return table;
}

void store_in_one_file(DiskCache& cache, const std::string& key, std::span<const BlockPtr> blocks) {
  std::vector<uint64_t> checksums;
  uint64_t bytes = 2 * kBlockAlignment;  // For a table, and for the folder to grow.
  for (const BlockPtr& block : blocks) {
    checksums.push_back(block_checksum(key, *block));
    bytes += aligned_for_block(block->bytes.size());
  }
  cache.add(DiskUse::kBlocks, bytes, [&] {
    const File file = File::open(
        join_path(cache.folder(DiskUse::kBlocks), block_file_name(key, blocks[0]->number)),
        O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    BlockTable table = read_block_table(file);
    uint64_t end = std::max(file.size(), kBlockAlignment);
    for (size_t index = 0; index < blocks.size(); ++index) {
      end = aligned_for_block(end);
      file.write(end, blocks[index]->bytes);
      table[blocks[index]->number % kBlocksPerFile] = {end, checksums[index]};
      end += blocks[index]->bytes.size();
    }
    file.write(0, {reinterpret_cast<const char*>(table.data()), sizeof table});
  });
}

}  // namespace

std::vector<BlockPtr> load_blocks(const DiskCache& cache, const std::string& key,
                                  const BlockGrid& grid, std::span<const uint64_t> numbers) {
  std::vector<BlockPtr> blocks;
  try {
    File file;
    BlockTable table{};
    for (uint64_t open_file = UINT64_MAX; const uint64_t number : numbers) {
      if (std::exchange(open_file, number / kBlocksPerFile) != number / kBlocksPerFile) {
        file = cache.open(DiskUse::kBlocks, block_file_name(key, number));
        table = read_block_table(file);
      }
      const BlockPlace& place = table[number % kBlocksPerFile];
      if (place.offset == 0 || place.offset > INT32_MAX) continue;
      auto block = std::make_shared<RemoteBlock>(
          RemoteBlock{number, std::string(grid.size_of(number), '\0'), true});
      if (file.read_some(place.offset, block->bytes) == block->bytes.size() &&
          block_checksum(key, *block) == place.checksum) {
        blocks.push_back(std::move(block));
      }
    }
  } catch (const Error&) {
    return blocks;  // The rest are fetched, and storing them reports a fault that lasts.
  }
  return blocks;
}

void store_blocks(DiskCache& cache, const std::string& key, std::span<const BlockPtr> blocks) {
  while (!blocks.empty()) {
    const uint64_t file = blocks[0]->number / kBlocksPerFile;
    const size_t count = std::ranges::count_if(
        blocks, [&](const BlockPtr& block) { return block->number / kBlocksPerFile == file; });
    store_in_one_file(cache, key, blocks.first(count));
    blocks = blocks.subspan(count);
  }
}

void forget_blocks(const DiskCache& cache, const std::string& key) {
  cache.remove_if(DiskUse::kBlocks, [&](const std::string& name) { return name.starts_with(key); });
}

}  // namespace shardfs
