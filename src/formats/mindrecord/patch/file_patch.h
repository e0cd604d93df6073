#pragma once

#include <map>
#include <span>
#include <string>

#include "io/byte_source.h"

namespace shardfs {

constexpr uint64_t kPatchBlock = 4096;
// Whole blocks, by their offset in a file.
using PatchBlocks = std::map<uint64_t, std::string>;

// What a commit changes in a large file, which it only ever makes longer. Sizes are whole blocks.
struct FilePatch {
  uint64_t old_size = 0;
  uint64_t new_size = 0;
  PatchBlocks before = {};  // Of the blocks in `after` that lie within the old size.
  PatchBlocks after = {};

  // False unless the file is the old one, the new one or a torn mix of them.
  bool fits(const ByteSource& file) const;
};

std::string encode_patch(const FilePatch& patch);
bool starts_as_patch(const ByteSource& file);
// Throws if it is damaged.
FilePatch read_patch(const ByteSource& file);

// Reads as if `file` had these blocks and this size.
size_t read_patched(const ByteSource& file, const PatchBlocks& blocks, uint64_t size,
                    uint64_t offset, std::span<char> buffer);

}  // namespace shardfs
