// Finds the pages of a Parquet chunk: by its page index, or else from one header to the next.

#include <parquet/column_page.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "arrow_module/parquet.h"

namespace shardfs::columnar {
namespace {

struct PageStart {
  uint64_t offset = 0;
  int64_t first_row = 0;    // That starts in it.
  int64_t text_bytes = -1;  // If the index says.
};

int64_t rows_starting_in(const parquet::Page& page, int16_t depth) {
  parquet::LevelDecoder decoder(depth);
  if (page.type() == parquet::PageType::DATA_PAGE) {
    const auto& data = static_cast<const parquet::DataPageV1&>(page);
    decoder.SetData(data.repetition_level_encoding(), depth, data.num_values(), data.data(),
                    data.size());
  } else if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& data = static_cast<const parquet::DataPageV2&>(page);
    require(data.repetition_levels_byte_length() <= data.size(), "a page's levels do not fit it");
    decoder.SetDataV2(data.repetition_levels_byte_length(), depth, data.num_values(), data.data());
  } else {
    return 0;
  }
  int64_t rows = 0;
  std::array<int16_t, 4096> levels{};
  while (const int count = decoder.Decode(levels.size(), levels.data())) {
    rows += std::count(levels.begin(), levels.begin() + count, 0);
  }
  return rows;
}

class ParquetChunk final : public Chunk {
 public:
  explicit ParquetChunk(const ChunkPlace& place)
      : place_(place), end_(place.stored.facts.stored.offset + place.stored.facts.stored.length) {
    constexpr int64_t kRunEntries = 2 << 20;
    run_rows_ =
        std::clamp<int64_t>(kRunEntries / (place.stored.entries / place.rows), 1, place.most_rows);
    if (place.stored.is_small) {
      pages_ = {{place.stored.facts.stored.offset, 0}};
    } else if (place.stored.page_index.length > 0) {
      read_index();
    } else {
      pages_ = {{place.stored.data_offset, 0}};
      may_split_rows_ = place.leaf.repeated_at > 0;
      return;
    }
    pages_.push_back({end_, place.rows});
  }

  // Pages that are yet to be found are taken to be small ones.
  uint64_t memory() const override {
    const std::lock_guard lock(mutex_);
    return sizeof *this +
           sizeof(PageStart) * (pages_.size() + (end_ - pages_.back().offset) / (32 << 10));
  }

  Run run_of(int64_t row) const override {
    const auto [page, next] = with_statuses([&] { return page_of(row); });
    const int64_t first = row - (row - page.first_row) % run_rows_;
    return {first,
            std::min({first + run_rows_, next.first_row, place_.rows}),
            {page.offset, next.offset - page.offset}};
  }

  std::optional<uint64_t> length_of(int64_t row) const override {
    if (place_.stored.page_index.length == 0) return std::nullopt;
    const auto [page, next] = page_of(row);
    if (page.text_bytes < 0 || next.first_row - page.first_row != 1) return std::nullopt;
    return page.text_bytes;
  }

  Entries decode(const Run& run) const override {
    const auto [page, next] = page_of(run.first_row);
    const Extent pages = {page.offset, (may_split_rows_ ? end_ : next.offset) - page.offset};
    const bool are_last =
        run.end_row == place_.rows || (run.end_row == next.first_row && !may_split_rows_);
    const int64_t skip = run.first_row - page.first_row;
    Entries entries = with_statuses(
        [&] { return decode_pages(place_, pages, skip, run.end_row - run.first_row, are_last); });
    if (const auto length = length_of(run.first_row); length && !entries.texts.empty()) {
      require(entries.texts[0].size() == *length, "the page index gives a value another length");
    }
    return entries;
  }

 private:
  void read_index() {
    Memory scratch;
    const BufferPtr bytes = scratch.read(place_.file, place_.stored.page_index);
    const auto index = parquet::OffsetIndex::Make(bytes->data(), bytes->size(),
                                                  parquet::ReaderProperties(scratch.pool()));
    for (const parquet::PageLocation& location : index->page_locations()) {
      const PageStart page = {static_cast<uint64_t>(location.offset), location.first_row_index};
      const bool follows =
          pages_.empty()
              ? page.first_row == 0 && page.offset >= place_.stored.facts.stored.offset
              : page.first_row >= pages_.back().first_row && page.offset > pages_.back().offset;
      require(follows && page.offset < end_ && page.first_row <= place_.rows,
              "the page index is out of order");
      pages_.push_back(page);
    }
    require(!pages_.empty(), "the page index is empty");
    const std::vector<int64_t>& sizes = index->unencoded_byte_array_data_bytes();
    const bool is_text = place_.leaf.kind == Kind::kString || place_.leaf.kind == Kind::kBytes;
    if (!is_text || place_.leaf.repeated_at > 0 || sizes.size() != pages_.size()) return;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] <= kMaxDecodedBytes) pages_[i].text_bytes = sizes[i];
    }
  }

  // The page in which the row starts, and the next. No lock is held while looking for them.
  std::pair<PageStart, PageStart> page_of(int64_t row) const {
    std::unique_lock lock(mutex_);
    while (pages_.back().first_row <= row) {
      const PageStart last = pages_.back();
      lock.unlock();
      const PageStart next = page_after(last);
      lock.lock();
      if (pages_.back().offset == last.offset) pages_.push_back(next);
    }
    const auto next = std::ranges::upper_bound(pages_, row, {}, &PageStart::first_row);
    return {next[-1], *next};
  }

  PageStart page_after(const PageStart& page) const {
    Memory scratch;
    const auto window = std::make_shared<InputWindow>(
        place_.file, Extent{page.offset, end_ - page.offset}, scratch);
    const auto reader = page_reader(place_, window, scratch);
    int64_t rows = 0;
    if (!may_split_rows_) {
      reader->set_data_page_filter([&](const parquet::DataPageStats& header) {
        rows = header.num_values;
        window->end_at_next_read();
        return true;
      });
    }
    const auto read = reader->NextPage();
    if (read && may_split_rows_) rows = rows_starting_in(*read, place_.leaf.repeated_at);
    require(window->file_offset() > page.offset && rows >= 0, "its pages end before its rows");
    return {window->file_offset(), page.first_row + rows};
  }

  const ChunkPlace place_;
  const uint64_t end_;
  int64_t run_rows_ = 0;
  bool may_split_rows_ = false;  // Without an index, a list may go on in the next page.
  mutable std::mutex mutex_;
  mutable std::vector<PageStart> pages_;  // The last is where those that are known end.
};

}  // namespace

std::unique_ptr<parquet::PageReader> page_reader(const ChunkPlace& place,
                                                 std::shared_ptr<InputWindow> window,
                                                 Memory& memory) {
  parquet::ReaderProperties properties(memory.pool());
  properties.set_page_checksum_verification(true);
  return parquet::PageReader::Open(std::move(window), INT64_MAX, place.stored.codec, properties,
                                   place.column, place.stored.is_always_compressed);
}

std::unique_ptr<Chunk> open_parquet_chunk(const ChunkPlace& place) {
  return with_statuses([&] { return std::make_unique<ParquetChunk>(place); });
}

}  // namespace shardfs::columnar
