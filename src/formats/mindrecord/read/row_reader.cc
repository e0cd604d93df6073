#include "formats/mindrecord/read/row_reader.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/crc32c.h"
#include "base/fail.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {
namespace {

constexpr uint64_t kChecksumPiece = 64 << 10;

void require_checksum(uint32_t found, uint32_t recorded) {
  if (found != recorded) damaged("the value does not match its checksum");
}

// Joins ranges that follow each other in a shard.
class HintedRuns {
 public:
  void add(const ShardExtent& range) {
    // Reading across a gap this wide costs less than another request.
    constexpr uint64_t kGapWorthReading = 64 << 10;
    const ShardExtent last = runs_.empty() ? ShardExtent{} : runs_.back().whole;
    if (last.shard != range.shard || range.offset - (last.offset + last.length) > kGapWorthReading)
      runs_.push_back({range, 0});
    HintedRun& run = runs_.back();
    run.whole.length = range.offset + range.length - run.whole.offset;
    run.wanted += range.length;
  }

  void will_read() const {
    for (const HintedRun& run : runs_) advise(run, ByteSource::Advice::kWillRead);
  }

  // One that is wanted only in part still has other values to give.
  void has_read() const {
    for (const HintedRun& run : runs_) {
      if (run.wanted * 4 > run.whole.length * 3) advise(run, ByteSource::Advice::kHasRead);
    }
  }

 private:
  struct HintedRun {
    ShardExtent whole;
    uint64_t wanted;
  };

  static void advise(const HintedRun& run, ByteSource::Advice advice) {
    run.whole.shard->bytes()->advise(run.whole.offset, run.whole.length, advice);
  }

  std::vector<HintedRun> runs_;
};

// Scalars lie in the raw records. A blob record starts with its length, and where it has several
// values, they are found from there: a round trip for each sample, unless all come at once.
void advise_remote_records(const ShardSet& set, std::span<const Cell> cells) {
  HintedRuns raw;
  HintedRuns blob_starts;
  uint64_t last_raw = UINT64_MAX;
  uint64_t last_blob = UINT64_MAX;
  for (const Cell cell : cells) {
    const size_t id = set.shard_of(cell.sample);
    const Shard& shard = *set.shards()[id];
    const bool is_blob = set.schema().columns[cell.column].is_blob();
    if (!shard.file.is_remote() ||
        std::exchange(is_blob ? last_blob : last_raw, cell.sample) == cell.sample) {
      continue;
    }
    const uint64_t row = cell.sample - set.first_sample(id);
    const RowPosition at = shard.locator.run_of(row).position(row);
    const PageRange& record = is_blob ? at.blob : at.raw;
    if (record.end == RowStarts::kUnknown) continue;
    const uint64_t start = shard.file.header().page_start(record.page) + record.begin;
    if (is_blob) {
      blob_starts.add({&shard.file, start, kLengthSize});
    } else {
      raw.add({&shard.file, start, record.end - record.begin});
    }
  }
  raw.will_read();
  // With one, its hint covers the start, and comes as one long request.
  if (std::ranges::count_if(set.schema().columns, &Column::is_blob) > 1) blob_starts.will_read();
}

}  // namespace

template <typename Body>
auto RowReader::at_row(uint64_t sample, std::string_view column, Body&& body) {
  seek(sample);
  try {
    return body();
  } catch (const DataError& error) {
    std::string_view cause = error.what();
    const std::string& path = shard_->file.path();
    if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
    damaged("{}: row {} (sample {}){}{}: {}", path, position_.row, set_.name_of(sample),
            column.empty() ? "" : ", column ", column, cause);
  }
}

void RowReader::seek(uint64_t sample) {
  if (sample == sought_sample_) return;
  sought_sample_.reset();
  require_position(set_, sample);
  if (sample < shard_start_ || !run_.holds(sample - shard_start_)) {
    shard_id_ = set_.shard_of(sample);
    run_ = {};
    shard_ = set_.shards()[shard_id_].get();
    shard_start_ = set_.first_sample(shard_id_);
    run_ = shard_->locator.run_of(sample - shard_start_);
  }
  position_ = run_.position(sample - shard_start_);
  blob_ranges_.clear();
  is_blob_length_checked_ = false;
  sought_sample_ = sample;
}

ShardExtent RowReader::record(const PageRange& range) const {
  if (range.end == RowStarts::kUnknown) damaged("a damaged length in its page hides the record");
  return {&shard_->file, shard_->file.header().page_start(range.page) + range.begin + kLengthSize,
          range.end - range.begin - kLengthSize};
}

// Reads part of a record, after holding the record's own length against the index.
std::string_view RowReader::read_checked(ReadWindow& window, const PageRange& range,
                                         const ShardExtent& part) {
  const ShardFile& file = shard_->file;
  const ShardExtent whole = record(range);
  const uint64_t limit = file.header().used_end(range.page);
  const uint64_t start = whole.offset - kLengthSize;
  constexpr uint64_t kWorthOneRead = 4096;
  const bool is_near = part.offset - start <= kWorthOneRead;
  const std::string_view head =
      window.read(file, start, is_near ? part.offset + part.length - start : kLengthSize, limit);
  if (load_little<uint64_t>(head.data()) != whole.length) {
    damaged("the record's length differs from the index");
  }
  return is_near ? head.substr(part.offset - start)
                 : window.read(file, part.offset, part.length, limit);
}

// Going back to the record's length for each column would defeat reading ahead.
std::string_view RowReader::read_blob(const ShardExtent& part) {
  if (is_blob_length_checked_) {
    const ShardFile& file = shard_->file;
    return blob_window_.read(file, part.offset, part.length,
                             file.header().used_end(position_.blob.page));
  }
  const std::string_view bytes = read_checked(blob_window_, position_.blob, part);
  is_blob_length_checked_ = true;
  return bytes;
}

ShardExtent RowReader::locate_here(size_t column) {
  const ShardExtent whole = record(position_.blob);
  const auto length_at = [&](uint64_t offset) {
    return read_blob({whole.shard, whole.offset + offset, kLengthSize});
  };
  const ByteRange range =
      set_.blob_codec(*shard_).locate(column, whole.length, length_at, blob_ranges_);
  return {whole.shard, whole.offset + range.offset, range.length};
}

ShardExtent RowReader::locate(uint64_t sample, size_t column) {
  return at_row(sample, set_.schema().columns[column].name, [&] { return locate_here(column); });
}

std::span<const uint32_t> RowReader::recorded_checksums() {
  return checksums_.of(shard_id_, position_.row);
}

uint64_t RowReader::stored_size(uint64_t sample, size_t column) {
  const uint64_t size = locate(sample, column).length;
  if (size == 0) read_bytes(sample, column, 0, 0);  // No one else will read an empty file.
  return size;
}

// The first part that is wanted of a large value costs reading all of it. That gives a checksum for
// each piece, so that later parts cost only their own pieces.
std::string_view RowReader::read_in_pieces(size_t column, const ShardExtent& value, uint64_t offset,
                                           uint64_t length) {
  const auto pieces = [&](uint64_t first, uint64_t end) {
    const uint64_t start = first * kChecksumPiece;
    return read_blob(
        {value.shard, value.offset + start, std::min(end * kChecksumPiece, value.length) - start});
  };
  const auto sums = checksums_.of_pieces(shard_start_ + position_.row, column, [&] {
    ChecksumFinder::PieceSums running = {0};
    for (uint64_t piece = 0; piece * kChecksumPiece < value.length; ++piece) {
      running.push_back(crc32c(pieces(piece, piece + 1), running.back()));
    }
    require_checksum(running.back(), recorded_checksums()[column]);
    return running;
  });
  const uint64_t first = offset / kChecksumPiece;
  const uint64_t end = (offset + length + kChecksumPiece - 1) / kChecksumPiece;
  if (end >= sums->size()) damaged("the value's length has changed");
  const std::string_view bytes = pieces(first, end);
  require_checksum(crc32c(bytes, (*sums)[first]), (*sums)[end]);
  return bytes.substr(offset % kChecksumPiece, length);
}

std::string_view RowReader::read_bytes(uint64_t sample, size_t column, uint64_t offset,
                                       uint64_t length) {
  return at_row(sample, set_.schema().columns[column].name, [&] {
    const ShardExtent value = locate_here(column);
    offset = std::min(offset, value.length);
    length = std::min(length, value.length - offset);
    const std::span<const uint32_t> recorded = recorded_checksums();
    if (recorded.empty()) return read_blob({value.shard, value.offset + offset, length});
    if (value.length - length > kChecksumPiece)
      return read_in_pieces(column, value, offset, length);
    const std::string_view bytes = read_blob(value);
    require_checksum(crc32c(bytes), recorded[column]);
    return bytes.substr(offset, length);
  });
}

std::string_view RowReader::peek(uint64_t sample, size_t column, uint64_t length) {
  return at_row(sample, set_.schema().columns[column].name, [&] {
    const ShardExtent value = locate_here(column);
    return read_blob({value.shard, value.offset, std::min(length, value.length)});
  });
}

void RowReader::decode_scalars(uint64_t sample) {
  if (sample == decoded_sample_) return;
  decoded_sample_ = verified_sample_ = UINT64_MAX;
  scalars_.resize(set_.schema().columns.size());
  at_row(sample, "", [&] {
    set_.raw_codec().decode(read_checked(raw_window_, position_.raw, record(position_.raw)),
                            scalars_);
  });
  decoded_sample_ = sample;
}

void RowReader::verify_scalar(uint64_t sample, size_t column) {
  at_row(sample, set_.schema().columns[column].name, [&] {
    const std::span<const uint32_t> recorded = recorded_checksums();
    if (!recorded.empty()) require_checksum(checksum_of(scalars_[column]), recorded[column]);
  });
}

std::span<const ValueView> RowReader::scalars(uint64_t sample) {
  decode_scalars(sample);
  if (sample == verified_sample_) return scalars_;
  seek(sample);
  const std::span<const uint32_t> recorded = recorded_checksums();
  const std::vector<Column>& columns = set_.schema().columns;
  for (size_t column = 0; column < recorded.size(); ++column) {
    if (columns[column].is_blob() || checksum_of(scalars_[column]) == recorded[column]) continue;
    verify_scalar(sample, column);
  }
  verified_sample_ = sample;
  return scalars_;
}

uint32_t RowReader::checksum(uint64_t sample, size_t column) {
  const bool is_blob = set_.schema().columns[column].is_blob();
  return checksum_of(is_blob ? read_bytes(sample, column, 0, UINT64_MAX) : value(sample, column));
}

ValueView RowReader::value(uint64_t sample, size_t column) {
  const Column& described = set_.schema().columns[column];
  if (!described.is_blob()) {
    decode_scalars(sample);
    if (sample != verified_sample_) verify_scalar(sample, column);
    return scalars_[column];
  }
  const std::string_view stored = read_bytes(sample, column, 0, UINT64_MAX);
  if (!described.is_array()) return stored;
  array_ = at_row(sample, described.name,
                  [&] { return set_.blob_codec(*shard_).decode(column, stored); });
  return std::string_view(array_);
}

bool RowReader::is_packed(uint64_t sample, size_t column) const {
  return set_.schema().columns[column].is_integer() &&
         set_.shards()[set_.shard_of(sample)]->file.header().packs_integers;
}

PackedHead RowReader::packed_head(uint64_t sample, size_t column) {
  const uint64_t size = stored_size(sample, column);
  const std::string_view start = read_bytes(sample, column, 0, PackedHead::kSize);
  const Column& described = set_.schema().columns[column];
  return at_row(sample, described.name, [&] {
    const PackedHead head(start, size);
    array_shape(described, head.count * element_size(described.type));
    return head;
  });
}

uint64_t RowReader::plain_size(uint64_t sample, size_t column) {
  if (!is_packed(sample, column)) return stored_size(sample, column);
  const Column& described = set_.schema().columns[column];
  return element_size(described.type) * (has_fixed_shape(described)
                                             ? fixed_elements(described)
                                             : packed_head(sample, column).count);
}

// The first part that is wanted of a large packed array costs reading all its codes. That gives the
// place of each stretch of its elements, so that later parts cost only their own stretches.
std::string_view RowReader::read_plain(uint64_t sample, size_t column, uint64_t offset,
                                       uint64_t length) {
  constexpr uint64_t kStretch = 4096;
  constexpr uint64_t kCodes = kStretch / PackedHead::kCodesInByte;
  if (!is_packed(sample, column)) return read_bytes(sample, column, offset, length);
  if (stored_size(sample, column) <= kChecksumPiece)
    return part_of_bytes(value(sample, column), offset, length);
  const Column& described = set_.schema().columns[column];
  // The array's count comes first.
  const auto places = checksums_.of_stretches(sample, column, [&] {
    const PackedHead head = packed_head(sample, column);
    const std::string_view codes =
        read_bytes(sample, column, PackedHead::kSize, head.first_element() - PackedHead::kSize);
    ChecksumFinder::PieceSums found = {static_cast<uint32_t>(head.count)};
    uint64_t bytes = 0;
    for (uint64_t at = 0; at < head.count; at += kStretch) {
      found.push_back(head.first_element() + bytes);
      bytes +=
          packed_bytes(codes.substr(at / kStretch * kCodes), std::min(kStretch, head.count - at));
    }
    at_row(sample, described.name, [&] { head.require_elements(bytes); });
    found.push_back(head.size);
    return found;
  });
  const uint64_t count = places->front();
  const std::span starts = std::span(*places).subspan(1);
  const uint64_t width = element_size(described.type);
  offset = std::min(offset, count * width);
  length = std::min(length, count * width - offset);
  if (length == 0) return "";
  const uint64_t first = offset / width / kStretch;
  const uint64_t end = (offset + length - 1) / width / kStretch + 1;
  const uint64_t wanted = std::min(end * kStretch, count) - first * kStretch;
  const std::string codes(
      read_bytes(sample, column, PackedHead::kSize + first * kCodes, (end - first) * kCodes));
  const std::string_view packed =
      read_bytes(sample, column, starts[first], starts[end] - starts[first]);
  at_row(sample, described.name,
         [&] { unpack_elements(described.type, codes, wanted, packed, array_); });
  return std::string_view(array_).substr(offset - first * kStretch * width, length);
}

uint64_t RowReader::sample_size(uint64_t sample) {
  return at_row(sample, "", [&] {
    return record(position_.raw).length + record(position_.blob).length + 2 * kLengthSize;
  });
}

std::function<void()> ShardSet::will_read(std::span<const Cell> cells) const {
  if (!cells.empty() && shards_[shard_of(cells[0].sample)]->file.is_remote())
    advise_remote_records(*this, cells);
  HintedRuns values;
  RowReader reader(*this);
  for (const Cell cell : cells) {
    if (schema_.columns[cell.column].is_blob()) values.add(reader.locate(cell.sample, cell.column));
  }
  values.will_read();
  return [hinted = std::move(values)] { hinted.has_read(); };
}

}  // namespace shardfs
