#pragma once

#include <string>

#include "base/file.h"
#include "format/blob_record.h"
#include "format/raw_record.h"
#include "store/index_layout.h"

namespace shardfs {

// Throws EFBIG unless a record of this size fits a page.
void require_page_room(uint64_t record_size, uint64_t page_size);
// Throws ENOSPC unless the header's text fits its place. Returns that text.
std::string fitted_header_json(const Header& header);

// Lays rows out in one shard's pages, in bounded memory. It writes only bytes that the header on
// disk does not cover, starting with the free tails of the last pages.
class PageWriter {
 public:
  // `header` is the shard's, with no pages if the shard is new.
  PageWriter(File file, Header header);

  // Encodes a valid row, and throws if it does not fit a page. Nothing is written yet.
  void prepare(const Row& row);
  // Writes the prepared row.
  RowPosition write_prepared();
  uint64_t bytes_added() const { return bytes_added_; }

  // Writes all that is buffered, but does not sync. Returns the header that describes the result.
  const Header& finish();

 private:
  static constexpr uint64_t kNoPage = UINT64_MAX;

  // The page of one kind that records are going to.
  struct Lane {
    uint64_t page = kNoPage;
    std::string record;
    std::string unwritten;  // It ends where the page's used bytes do.
  };

  bool fits(const Lane& lane) const;
  void start_group();
  void start_page(Lane& lane, Page page);
  PageRange append(Lane& lane);
  void write_out(const Lane& lane, std::string& bytes) const;

  File file_;
  Header header_;
  RawCodec raw_codec_{header_.schema};
  BlobCodec blob_codec_{header_.schema, header_.packs_integers};
  Lane raw_;
  Lane blob_;
  uint64_t rows_ = 0;
  uint64_t next_group_ = 0;
  uint64_t raw_pages_ = 0;
  uint64_t bytes_added_ = 0;
  int64_t prepared_saving_ = 0;
};

}  // namespace shardfs
