#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/arrow/block.h"
#include "io/byte_source.h"

namespace shardfs::columnar {

// Where the large values of a run lie in their file. With this, which is a few thousandths of the
// page, a value is read without the page.
class PlacedRows {
 public:
  static bool can_place(const Field& leaf, const RowBlock& page);

  // Of a page that can be placed.
  explicit PlacedRows(const RowBlock& page);
  // Takes what stored() gave.
  PlacedRows(std::string_view stored, uint64_t first_row);

  std::string stored() const;
  uint64_t bytes() const;

  // Empty if the row has no value.
  std::optional<uint64_t> size_of(const Field& leaf, uint64_t row) const;
  // What reading the row reads of the file.
  FileExtent extent_of(uint64_t row) const;
  // Fills the buffer from that offset of the row's value.
  void read(const ByteSource& file, const Table& table, uint64_t row, uint64_t offset,
            std::span<char> buffer) const;
  RowBlockPtr block(const ByteSource& file, const Table& table, const Field& leaf,
                    uint64_t row) const;

 private:
  struct RowPlace {
    uint32_t start = 0;  // In the decoded page.
    uint32_t size = 0;
    int32_t definition = 0;
  };

  const PagePiece& piece_at(uint64_t offset) const;
  FileExtent extent_between(uint64_t start, uint64_t end) const;

  uint64_t first_row_;
  std::vector<RowPlace> rows_;
  std::vector<PagePiece> pieces_;
};

using PlacedRowsPtr = std::shared_ptr<const PlacedRows>;

}  // namespace shardfs::columnar
