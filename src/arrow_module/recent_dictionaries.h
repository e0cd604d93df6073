#pragma once

#include <parquet/column_page.h>

#include <cstdint>
#include <memory>

// Each page of a Parquet chunk is decoded by itself, and most need the chunk's dictionary, which is
// often the larger of the two. So the last few dictionaries stay decompressed. Thread-safe.
namespace shardfs::columnar {

// A number that stands for one opened chunk.
uint64_t new_chunk_serial();
// Null if it is not kept.
std::shared_ptr<parquet::Page> recent_dictionary(uint64_t chunk);
// It takes a copy, unless the dictionary is too large.
void keep_dictionary(uint64_t chunk, const parquet::DictionaryPage& page);

}  // namespace shardfs::columnar
