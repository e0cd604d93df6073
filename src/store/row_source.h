#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "dataset/value.h"
#include "shardfs/schema.h"

namespace shardfs {

// Valid rows whose number and size are known before they are read.
class RowSource {
 public:
  using Sink = std::function<void(const Row&)>;
  using CellSink =
      std::function<void(uint64_t row, std::span<const std::optional<ValueView>> cells)>;

  virtual ~RowSource() = default;

  virtual uint64_t size() const = 0;
  // About what a row takes in the pages. Called from one thread.
  virtual uint64_t bytes_of(uint64_t row) const = 0;
  // The raw record's share of that, if both are exact; otherwise 0.
  virtual uint64_t raw_bytes_of(uint64_t /*row*/) const { return 0; }
  // No record is larger than this.
  virtual uint64_t largest_record() const = 0;
  // Whether ranges can be read at once on several threads. If not, they are asked for in order.
  virtual bool is_parallel() const = 0;
  virtual void read(uint64_t first, uint64_t end, const Sink& sink) const = 0;
  // The same for a store that has absent values. Those cells are empty.
  virtual void read_cells(uint64_t first, uint64_t end, const CellSink& sink) const;
  // Gives at least these columns, with the rows in any order. Override it where that costs less
  // than reading the rows.
  virtual void read_columns(uint64_t first, uint64_t end, std::span<const size_t> /*columns*/,
                            const CellSink& sink) const {
    read_cells(first, end, sink);
  }
  // At most that many rows, in order, that stand for all and are cheap to reach.
  virtual std::vector<uint64_t> spread_rows(uint64_t count) const;

  // About what these rows take together.
  uint64_t total_bytes(uint64_t first, uint64_t end) const {
    uint64_t bytes = 0;
    for (uint64_t row = first; row < end; ++row) bytes += bytes_of(row);
    return bytes;
  }
};

// Ranges of other sources, one after another. It keeps references to them.
class JoinedRows final : public RowSource {
 public:
  void add(const RowSource& source, uint64_t first, uint64_t end) {
    if (first == end) return;
    ranges_.push_back({&source, first, size_, size_ + end - first});
    size_ = ranges_.back().end;
    largest_record_ = std::max(largest_record_, source.largest_record());
    is_parallel_ = is_parallel_ && source.is_parallel();
  }

  uint64_t size() const override { return size_; }
  uint64_t largest_record() const override { return largest_record_; }
  bool is_parallel() const override { return is_parallel_; }

  uint64_t bytes_of(uint64_t row) const override {
    const SourceRange& range = *std::ranges::upper_bound(ranges_, row, {}, &SourceRange::end);
    return range.source->bytes_of(range.inner(row));
  }

  uint64_t raw_bytes_of(uint64_t row) const override {
    const SourceRange& range = *std::ranges::upper_bound(ranges_, row, {}, &SourceRange::end);
    return range.source->raw_bytes_of(range.inner(row));
  }

  void read(uint64_t first, uint64_t end, const Sink& sink) const override {
    for_ranges(first, end, [&](const SourceRange& range, uint64_t from, uint64_t to) {
      range.source->read(from, to, sink);
    });
  }

  void read_cells(uint64_t first, uint64_t end, const CellSink& sink) const override {
    for_ranges(first, end, [&](const SourceRange& range, uint64_t from, uint64_t to) {
      range.source->read_cells(from, to, range.outer(sink));
    });
  }

  void read_columns(uint64_t first, uint64_t end, std::span<const size_t> columns,
                    const CellSink& sink) const override {
    for_ranges(first, end, [&](const SourceRange& range, uint64_t from, uint64_t to) {
      range.source->read_columns(from, to, columns, range.outer(sink));
    });
  }

 private:
  struct SourceRange {
    const RowSource* source;
    uint64_t source_begin;
    uint64_t begin;
    uint64_t end;

    uint64_t inner(uint64_t row) const { return source_begin + row - begin; }
    CellSink outer(const CellSink& sink) const {
      return [this, &sink](uint64_t row, auto cells) { sink(begin + row - source_begin, cells); };
    }
  };

  // Visits the part of each range that holds some of these rows, by its source's numbers.
  void for_ranges(uint64_t first, uint64_t end,
                  const std::function<void(const SourceRange&, uint64_t, uint64_t)>& visit) const {
    for (const SourceRange& range : ranges_) {
      const uint64_t from = std::max(first, range.begin);
      const uint64_t to = std::min(end, range.end);
      if (from < to) visit(range, range.inner(from), range.inner(to));
    }
  }

  std::vector<SourceRange> ranges_;
  uint64_t size_ = 0;
  uint64_t largest_record_ = 0;
  bool is_parallel_ = true;
};

}  // namespace shardfs
