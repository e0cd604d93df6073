#pragma once

#include <parquet/column_reader.h>
#include <parquet/exception.h>

#include "arrow_module/reading.h"
#include "arrow_module/recent_dictionaries.h"

namespace shardfs::columnar {

// What is kept of the footer for each chunk.
struct StoredChunk {
  ChunkFacts facts;
  uint64_t data_offset = 0;  // Past the dictionary.
  FileExtent page_index;
  int64_t entries = 0;
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  // Where its table keeps the two bounds of its values, one after the other.
  uint32_t range_at = 0;
  uint8_t least_size = 0;
  uint8_t most_size = 0;  // It is 0 if there are none.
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
  uint64_t serial = new_chunk_serial();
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

// Returns body(an object of the class by which Parquet's templates know the type).
template <typename Body>
auto with_physical_type(parquet::Type::type type, const Body& body) {
  using enum parquet::Type::type;
  if (type == BOOLEAN) return body(parquet::BooleanType());
  if (type == INT32) return body(parquet::Int32Type());
  if (type == INT64) return body(parquet::Int64Type());
  if (type == INT96) return body(parquet::Int96Type());
  if (type == FLOAT) return body(parquet::FloatType());
  if (type == DOUBLE) return body(parquet::DoubleType());
  return type == BYTE_ARRAY ? body(parquet::ByteArrayType()) : body(parquet::FLBAType());
}

std::unique_ptr<Table> open_parquet(Input file);
std::unique_ptr<LeafChunk> open_parquet_chunk(const ChunkPlace& place);
std::unique_ptr<TableWriter> write_parquet(ArrowSchema* schema, ArrowSchema* of_rows,
                                           const ParquetOptions& options, OutputSink sink);

}  // namespace shardfs::columnar
