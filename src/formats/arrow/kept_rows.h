#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/arrow/block.h"
#include "formats/common/decoded_pages.h"

namespace shardfs::columnar {

// Lays out a leaf's decoded rows for the disk cache, in stretches of a few kilobytes, so that a row
// costs only its stretch.
class KeptRowsWriter {
 public:
  KeptRowsWriter(const Field& leaf, const DecodedPages::PageSink& sink)
      : leaf_(leaf), sink_(sink) {}

  // Blocks come in order.
  void add(const RowBlock& block);
  // Returns the page's index.
  std::string finish();

 private:
  void add_stretch(const RowBlock& block, uint64_t first, uint64_t end);

  const Field& leaf_;
  const DecodedPages::PageSink& sink_;
  std::string index_;
  std::string levels_;
  uint64_t size_ = 0;
  uint64_t end_row_ = 0;
};

// The stretch of such a page that has the row. Null if the disk has not kept it.
RowBlockPtr load_kept_rows(const KeptPage& page, const Field& leaf, uint64_t row);

// Where the row lies in the page as one string or as one list's numbers, if it is large.
std::optional<FileExtent> kept_value_place(const KeptPage& page, uint64_t row);

}  // namespace shardfs::columnar
