#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/mindrecord/codec/packing.h"
#include "formats/mindrecord/read/checksums.h"
#include "formats/mindrecord/read/shard_file.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

// A range of a shard file.
struct ShardExtent {
  const ShardFile* shard = nullptr;
  uint64_t offset = 0;
  uint64_t length = 0;
};

// Damage throws EIO, with the shard, the row and the column. No byte of a value is given out before
// all of it has been held against its checksum.
class RowReader final : public Cursor {
 public:
  explicit RowReader(const ShardSet& set) : Cursor(set, false), set_(set) {}

  ValueView value(uint64_t sample, size_t column) override;
  std::span<const ValueView> scalars(uint64_t sample) override;
  uint64_t stored_size(uint64_t sample, size_t column) override;
  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override;
  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override;
  uint64_t plain_size(uint64_t sample, size_t column) override;
  std::string_view read_plain(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override;
  // Both records, lengths included.
  uint64_t sample_size(uint64_t sample) override;
  // Where a blob column's stored bytes lie. With one blob column, this reads no page.
  ShardExtent locate(uint64_t sample, size_t column);
  // Of the value as it is read now.
  uint32_t checksum(uint64_t sample, size_t column);

 private:
  template <typename Body>
  auto at_row(uint64_t sample, std::string_view column, Body&& body);
  void seek(uint64_t sample);
  ShardExtent record(const PageRange& range) const;
  std::string_view read_checked(ReadWindow& window, const PageRange& range,
                                const ShardExtent& part);
  std::string_view read_blob(const ShardExtent& part);
  ShardExtent locate_here(size_t column);
  std::string_view read_in_pieces(size_t column, const ShardExtent& value, uint64_t offset,
                                  uint64_t length);
  bool is_packed(uint64_t sample, size_t column) const;
  PackedHead packed_head(uint64_t sample, size_t column);
  void decode_scalars(uint64_t sample);
  void verify_scalar(uint64_t sample, size_t column);
  std::span<const uint32_t> recorded_checksums();

  const ShardSet& set_;

  ChecksumFinder checksums_{set_};
  size_t shard_id_ = 0;
  const Shard* shard_ = nullptr;
  uint64_t shard_start_ = 0;
  RowStarts run_;
  std::optional<uint64_t> sought_sample_;  // The next three are about it.
  RowPosition position_;
  std::vector<ByteRange> blob_ranges_;
  bool is_blob_length_checked_ = false;
  ReadWindow raw_window_;
  ReadWindow blob_window_;
  std::vector<ValueView> scalars_;
  uint64_t decoded_sample_ = UINT64_MAX;
  uint64_t verified_sample_ = UINT64_MAX;  // All its scalars.
  std::string array_;
};

}  // namespace shardfs
