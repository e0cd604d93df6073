#pragma once

#include <parquet/column_reader.h>
#include <parquet/exception.h>

#include "arrow_module/reading.h"

namespace shardfs::columnar {

// What is kept of the footer for each chunk.
struct StoredChunk {
  ChunkFacts facts;
  uint64_t data_offset = 0;  // Past the dictionary.
  Extent page_index;
  int64_t entries = 0;
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  bool is_small = false;
  bool is_always_compressed = false;  // Some old writers say otherwise in their pages.
};

struct ChunkPlace {
  const Input& file;
  const StoredChunk& stored;
  const parquet::ColumnDescriptor& column;
  const Field& leaf;
  int64_t rows;
  int64_t most_rows;  // Of a run.
};

// Returns body(), and throws for Parquet's exceptions what check() throws for their statuses.
template <typename Body>
auto with_statuses(const Body& body) {
  try {
    return body();
  } catch (const parquet::ParquetStatusException& failure) {
    check(failure.status());
    throw;
  }
}

std::unique_ptr<Table> open_parquet(Input file);
std::unique_ptr<Chunk> open_parquet_chunk(const ChunkPlace& place);
// For the next page of the window alone, since a reader reuses the memory of the page before.
std::unique_ptr<parquet::PageReader> page_reader(const ChunkPlace& place,
                                                 std::shared_ptr<InputWindow> window,
                                                 Memory& memory);
// The `take` rows after the first `skip` that start in these pages. `are_last` says that no more
// may follow there.
Entries decode_pages(const ChunkPlace& place, Extent pages, int64_t skip, int64_t take,
                     bool are_last);
std::unique_ptr<TableWriter> write_parquet(const Field& root, const Metadata& metadata,
                                           const std::string& writer, Sink sink);

}  // namespace shardfs::columnar
