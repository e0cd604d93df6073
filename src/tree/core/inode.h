#pragma once

#include <compare>
#include <cstdint>
#include <optional>

namespace shardfs {

using Inode = uint64_t;

constexpr Inode kRootInode = 1;
// These bits say what an inode is, so that samples and their files need no stored node. They lie
// below bit 53, as Node.js holds inode numbers in doubles.
constexpr Inode kCellBit = Inode{1} << 52;
constexpr Inode kSampleBit = Inode{1} << 51;
constexpr Inode kStagingBit = Inode{1} << 50;  // Never used by the tree.

// A column file. It has the same inode in every view and, going by the sample's name, snapshot.
struct CellName {
  // Columns of earlier commits and reshaped sets are numbered from here, as they have other bytes.
  static constexpr uint32_t kFirstOtherColumn = 1 << 15;
  // This number is no column. The temporary files that editors make are numbered in it.
  static constexpr uint32_t kLooseColumn = (1 << 20) - 1;

  uint32_t sample = 0;
  uint32_t column = 0;

  bool is_current() const { return column < kFirstOtherColumn; }
  Inode inode() const { return kCellBit | Inode{column} << 32 | sample; }
  static std::optional<CellName> from_inode(Inode inode) {
    if ((inode & kCellBit) == 0) return std::nullopt;
    return CellName{static_cast<uint32_t>(inode),
                    static_cast<uint32_t>(inode >> 32) & kLooseColumn};
  }
  auto operator<=>(const CellName&) const = default;
};

}  // namespace shardfs
