#pragma once

#include <parquet/column_page.h>

#include <string>
#include <vector>

#include "arrow_module/reading.h"

namespace shardfs::columnar {

// A page as the file has it.
struct StoredPage {
  std::string_view header;  // It may go on past its end.
  std::string_view body;
  uint64_t body_at = 0;
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
};

// The pieces that hold the values of a page which was decoded from `stored`. Empty if it can only
// be decoded or checked as a whole.
std::vector<PagePiece> pieces_of(const parquet::Page& page, const StoredPage& stored);
std::string decompress_piece(const Input& file, const PagePiece& piece);

}  // namespace shardfs::columnar
