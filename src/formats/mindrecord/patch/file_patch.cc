#include "formats/mindrecord/patch/file_patch.h"

#include <algorithm>

#include "base/bytes.h"
#include "formats/mindrecord/history/records.h"

namespace shardfs {
namespace {

constexpr std::string_view kPatchStart = "shardfs patch 1\n";
constexpr uint64_t kMaxPatchSize = 64 << 20;

FilePatch decode_patch(std::string_view bytes) {
  ByteReader in(without_checksum(bytes));
  if (in.take(kPatchStart.size()) != kPatchStart) damaged("it is no patch");
  FilePatch patch{in.little<uint64_t>(), in.little<uint64_t>()};
  while (in.remaining() > 0) {
    const auto offset = in.little<uint64_t>();
    if (offset % kPatchBlock != 0 || offset >= patch.new_size) damaged("a block is misplaced");
    patch.after[offset] = in.take(kPatchBlock);
    if (offset < patch.old_size) patch.before[offset] = in.take(kPatchBlock);
  }
  const uint64_t added = (patch.after.size() - patch.before.size()) * kPatchBlock;
  if (patch.old_size % kPatchBlock != 0 || patch.new_size < patch.old_size ||
      patch.new_size - patch.old_size != added) {
    damaged("its sizes and its blocks disagree");
  }
  return patch;
}

}  // namespace

bool FilePatch::fits(const ByteSource& file) const {
  if (const uint64_t size = file.status().size; size < old_size || size > new_size) return false;
  for (const auto& [offset, old_bytes] : before) {
    const std::string now = file.read(offset, kPatchBlock);
    const std::string& new_bytes = after.at(offset);
    if (now == old_bytes || now == new_bytes) continue;
    for (size_t i = 0; i < now.size(); ++i) {
      if (now[i] != old_bytes[i] && now[i] != new_bytes[i]) return false;
    }
  }
  return true;
}

std::string encode_patch(const FilePatch& patch) {
  std::string bytes(kPatchStart);
  append_little(bytes, patch.old_size);
  append_little(bytes, patch.new_size);
  for (const auto& [offset, block] : patch.after) {
    append_little(bytes, offset);
    bytes += block;
    if (offset < patch.old_size) bytes += patch.before.at(offset);
  }
  return with_checksum(std::move(bytes));
}

bool starts_as_patch(const ByteSource& file) {
  std::string start(kPatchStart.size(), '\0');
  file.read_some(0, start);
  return start == kPatchStart;
}

FilePatch read_patch(const ByteSource& file) {
  const uint64_t size = file.status().size;
  if (size > kMaxPatchSize) damaged("{}: too large for a patch", file.path());
  const std::string bytes = file.read(0, size);
  return in_context(file.path(), [&] { return decode_patch(bytes); });
}

size_t read_patched(const ByteSource& file, const PatchBlocks& blocks, uint64_t size,
                    uint64_t offset, std::span<char> buffer) {
  if (offset >= size) return 0;
  const uint64_t end = std::min(size, offset + buffer.size());
  auto block = blocks.lower_bound(offset - offset % kPatchBlock);
  for (uint64_t at = offset; at < end;) {
    const std::span rest = buffer.subspan(at - offset, end - at);
    if (block != blocks.end() && block->first <= at) {
      at += block->second.copy(rest.data(), rest.size(), at - block->first);
      ++block;
      continue;
    }
    const uint64_t length = (block == blocks.end() ? end : std::min(end, block->first)) - at;
    const size_t count = file.read_some(at, rest.first(length));
    at += count;
    if (count < length) return at - offset;
  }
  return end - offset;
}

}  // namespace shardfs
