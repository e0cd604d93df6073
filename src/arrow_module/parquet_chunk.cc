// Reads a Parquet chunk. It finds the pages by the page index, or else from one header to the next.

#include <parquet/column_page.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <type_traits>
#include <utility>

#include "arrow_module/page_pieces.h"
#include "arrow_module/parquet.h"
#include "arrow_module/recent_dictionaries.h"

namespace shardfs::columnar {
namespace {

// Use it for the next page of the window alone, since it reuses the memory of the page before.
std::unique_ptr<parquet::PageReader> page_reader(const ChunkPlace& place,
                                                 std::shared_ptr<InputWindow> window,
                                                 Memory& memory) {
  parquet::ReaderProperties properties(memory.pool());
  properties.set_page_checksum_verification(true);
  return parquet::PageReader::Open(std::move(window), INT64_MAX, place.stored.codec, properties,
                                   place.column, place.stored.is_always_compressed);
}

std::vector<std::string_view> texts_of(const parquet::DictionaryPage& page) {
  std::vector<std::string_view> texts;
  for (std::string_view rest(*page.buffer()); std::ssize(texts) < page.num_values();) {
    require(rest.size() >= sizeof(uint32_t) &&
                load<uint32_t>(rest.data()) <= rest.size() - sizeof(uint32_t),
            "a dictionary ends before its values");
    texts.push_back(rest.substr(sizeof(uint32_t), load<uint32_t>(rest.data())));
    rest.remove_prefix(sizeof(uint32_t) + texts.back().size());
  }
  return texts;
}

// Some of a chunk's pages, and its dictionary only if one of them needs it.
class ChosenPages final : public parquet::PageReader {
 public:
  ChosenPages(const ChunkPlace& place, FileExtent pages, Memory& memory)
      : place_(place),
        memory_(memory),
        window_(std::make_shared<InputWindow>(place.file, pages, memory)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (waiting_) return std::exchange(waiting_, nullptr);
    if (entries_ >= place_.stored.entries) return nullptr;
    std::shared_ptr<parquet::Page> page = read_page(window_);
    if (!page) return nullptr;
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
      has_dictionary_ = true;
      return page;
    }
    const auto& data = static_cast<const parquet::DataPage&>(*page);
    entries_ += data.num_values();
    encoding_ = data.encoding();
    unkept_ = data.buffer();
    if (has_dictionary_ || !uses_dictionary()) return page;
    has_dictionary_ = true;
    waiting_ = std::move(page);
    if (auto kept = recent_dictionary(place_.serial)) return kept;
    page =
        read_page(std::make_shared<InputWindow>(place_.file, place_.stored.facts.stored, memory_));
    require(page && page->type() == parquet::PageType::DICTIONARY_PAGE, "a dictionary is missing");
    if (entries_ < place_.stored.entries && !has_stand_ins_)
      keep_dictionary(place_.serial, static_cast<const parquet::DictionaryPage&>(*page));
    return page;
  }

  void set_max_page_header_size(uint32_t /*size*/) override {}

  int64_t entries() const { return entries_; }  // Of the pages so far.

  // Makes the texts that were last read stay where they are. False if they have to be copied.
  bool keep_texts() {
    if (encoding_ != parquet::Encoding::PLAIN) return uses_dictionary();
    if (unkept_) memory_.keep(std::exchange(unkept_, nullptr));
    return true;
  }

  // The text that a value which was just read stands for.
  std::string_view text_of(std::string_view value) const {
    return has_stand_ins_ && uses_dictionary() ? load<std::string_view>(value.data()) : value;
  }

  // Returns whether texts may lie in the column reader's dictionary.
  bool finish(Entries& entries) {
    const auto lies_in_pieces = [&](std::string_view text) {
      const auto at = reinterpret_cast<uintptr_t>(text.data()) - reinterpret_cast<uintptr_t>(page_);
      return at >= pieces_[0].start && at <= pieces_.back().start + pieces_.back().size;
    };
    if (!pieces_.empty() && !entries.texts.empty() &&
        std::ranges::all_of(entries.texts, lies_in_pieces)) {
      entries.pieces = std::move(pieces_);
      entries.page = page_;
    }
    window_ = nullptr;
    unkept_ = nullptr;
    return has_dictionary_;
  }

 private:
  bool has_large_texts(const parquet::Page& page, int64_t count) const {
    constexpr int64_t kLargeText = 8 << 10;
    return place_.column.physical_type() == parquet::Type::BYTE_ARRAY && count > 0 &&
           page.size() / count >= kLargeText;
  }

  std::shared_ptr<parquet::Page> read_page(const std::shared_ptr<InputWindow>& window) {
    auto page = page_reader(place_, window, memory_)->NextPage();
    const BufferPtr body = window->take_last_read();
    if (!page) return nullptr;
    const auto note_pieces = [&] {
      // Were it freed, another page could take its place, and pass for it.
      memory_.keep(page->buffer());
      page_ = reinterpret_cast<const char*>(page->data());
      pieces_ = pieces_of(*page, {window->last_peeked(), std::string_view(*body),
                                  window->file_offset() - body->size(), place_.stored.codec});
    };
    if (page->type() != parquet::PageType::DICTIONARY_PAGE) {
      const auto& data = static_cast<const parquet::DataPage&>(*page);
      if (data.encoding() == parquet::Encoding::PLAIN && has_large_texts(data, data.num_values()))
        note_pieces();
      return page;
    }
    const auto& dictionary = static_cast<const parquet::DictionaryPage&>(*page);
    if (!has_large_texts(dictionary, dictionary.num_values())) return page;
    note_pieces();
    return with_stand_ins(dictionary);
  }

  // Arrow would copy all of a dictionary. It gets one whose values only point into the page.
  std::shared_ptr<parquet::Page> with_stand_ins(const parquet::DictionaryPage& page) {
    std::string values;
    for (const std::string_view& text : texts_of(page)) {
      const uint32_t size = sizeof(std::string_view);
      values.append(reinterpret_cast<const char*>(&size), sizeof size);
      values.append(reinterpret_cast<const char*>(&text), size);
    }
    has_stand_ins_ = true;
    return std::make_shared<parquet::DictionaryPage>(arrow::Buffer::FromString(std::move(values)),
                                                     page.num_values(), page.encoding());
  }

  bool uses_dictionary() const {
    return encoding_ == parquet::Encoding::RLE_DICTIONARY ||
           encoding_ == parquet::Encoding::PLAIN_DICTIONARY;
  }

  const ChunkPlace& place_;
  Memory& memory_;
  std::shared_ptr<InputWindow> window_;
  std::shared_ptr<parquet::Page> waiting_;
  BufferPtr unkept_;
  parquet::Encoding::type encoding_ = parquet::Encoding::PLAIN;
  int64_t entries_ = 0;
  bool has_dictionary_ = false;
  bool has_stand_ins_ = false;
  const char* page_ = nullptr;  // The last one with large texts.
  std::vector<PagePiece> pieces_;
};

class PageDecoder {
 public:
  PageDecoder(const ChunkPlace& place, FileExtent pages) : place_(place), kind_(place.leaf.kind) {
    auto chosen = std::make_unique<ChosenPages>(place, pages, out_.memory());
    pages_ = chosen.get();
    reader_ = parquet::ColumnReader::Make(&place.column, std::move(chosen), out_.memory().pool());
  }

  // Returns whether more rows follow the `take` that come after the first `skip`.
  template <typename Physical>
  bool read(Physical /*type*/, int64_t skip, int64_t take) {
    auto& reader = static_cast<parquet::TypedColumnReader<Physical>&>(*reader_);
    const bool is_flat = place_.leaf.repeated_at == 0;
    if (is_flat && skip > 0) skip -= reader.Skip(skip);
    row_ = -1 - skip;
    const int64_t batch = std::min<int64_t>(is_flat ? take : place_.stored.entries, 4096);
    definitions_.resize(batch);
    repetitions_.resize(batch);
    if (is_flat) reserve(take);
    if (!is_flat && reader.HasNext()) reserve(likely_entries(take));
    // A vector of bool has no data().
    const auto values = std::make_unique<typename Physical::c_type[]>(batch);
    while (row_ < take && reader.HasNext()) {
      int64_t value_count = 0;
      const int64_t count = reader.ReadBatch(batch, definitions_.data(), repetitions_.data(),
                                             values.get(), &value_count);
      require(count > 0, "a page holds fewer values than it says");
      const auto [first, end] = take_levels(count, take);
      require(end <= value_count, "a page holds fewer values than it says");
      if (first < end) add(std::span(values.get() + first, values.get() + end));
      out_.check_size();
    }
    require(row_ >= take - 1, "its pages end before its rows");
    return row_ >= take;
  }

  Entries finish() {
    if (pages_->finish(out_.entries)) out_.memory().keep(reader_);
    reader_ = nullptr;
    return out_.finish();
  }

 private:
  // Of so many rows of lists, once their first page has been read. A damaged one may claim any.
  int64_t likely_entries(int64_t rows) const {
    constexpr int64_t kMostBelieved = 4 << 20;
    const int64_t of_row = std::min(place_.stored.entries / place_.rows + 1, kMostBelieved);
    return std::clamp<int64_t>(std::min(pages_->entries(), 2 * rows * of_row), 0, kMostBelieved);
  }

  void reserve(int64_t count) {
    out_.entries.definitions.reserve(count);
    if (place_.leaf.repeated_at > 0) out_.entries.repetitions.reserve(count);
    if (is_held_as_text(kind_)) out_.entries.texts.reserve(count);
    if (is_held_as_number(kind_)) out_.entries.numbers.reserve(count * number_width(kind_));
  }

  // Keeps the levels of the rows from 0 to `take`, and returns which values are theirs.
  std::pair<int64_t, int64_t> take_levels(int64_t count, int64_t take) {
    int64_t first = 0;
    int64_t end = 0;
    // Most batches lie wholly within the rows, and counting is faster than walking.
    if (const auto rows = std::count(repetitions_.begin(), repetitions_.begin() + count, 0);
        (row_ >= 0 || (row_ == -1 && repetitions_[0] == 0)) && row_ + rows < take) {
      row_ += rows;
      end = count;
    }
    for (; end < count; ++end) {
      if (repetitions_[end] == 0) ++row_;
      if (row_ < 0) first = end + 1;
      if (row_ >= take) break;
    }
    const auto append = [&](std::vector<int16_t>& to, const std::vector<int16_t>& from) {
      to.insert(to.end(), from.begin() + first, from.begin() + end);
    };
    append(out_.entries.definitions, definitions_);
    if (place_.leaf.repeated_at > 0) append(out_.entries.repetitions, repetitions_);
    const auto values_before = [&](int64_t entry) {
      return std::count(definitions_.begin(), definitions_.begin() + entry, place_.leaf.defined_at);
    };
    return {values_before(first), values_before(end)};
  }

  template <typename Number>
  void add(std::span<Number> values) {
    if (is_held_as_number(kind_) && number_width(kind_) == sizeof(Number)) {
      out_.entries.numbers.append(reinterpret_cast<char*>(values.data()), values.size_bytes());
      return;
    }
    for (const Number& value : values) {
      const std::string_view bytes(reinterpret_cast<const char*>(&value), sizeof value);
      if (kind_ == StoredKind::kDecimal) {
        out_.add_little_endian_decimal(bytes);
      } else if (kind_ == StoredKind::kImpalaTimestamp) {
        out_.add_copy(bytes);
        // NOLINTNEXTLINE(bugprone-branch-clone): Clang 14 finds discarded branches equal.
      } else if constexpr (std::is_same_v<Number, bool>) {
        out_.add_number<int32_t>(value);
      } else if constexpr (std::is_same_v<Number, int32_t>) {
        out_.add_number(kind_ == StoredKind::kUnsigned32 ? static_cast<uint32_t>(value)
                                                         : int64_t{value});
      }
    }
  }

  void add(std::span<parquet::ByteArray> values) {
    for (const parquet::ByteArray& value : values) add_bytes(value.ptr, value.len);
  }

  void add(std::span<parquet::FixedLenByteArray> values) {
    for (const auto& value : values) add_bytes(value.ptr, place_.column.type_length());
  }

  void add_bytes(const uint8_t* start, size_t length) {
    const std::string_view bytes = pages_->text_of({reinterpret_cast<const char*>(start), length});
    if (kind_ == StoredKind::kDecimal) return out_.add_decimal(bytes);
    if (kind_ == StoredKind::kFloat32 && length == 2) return out_.add_half(load<uint16_t>(start));
    if (!pages_->keep_texts()) return out_.add_copy(bytes);
    out_.entries.texts.push_back(bytes);
  }

  const ChunkPlace& place_;
  const StoredKind kind_;
  EntryBuilder out_;
  ChosenPages* pages_;  // The reader owns them.
  std::shared_ptr<parquet::ColumnReader> reader_;
  std::vector<int16_t> definitions_;
  std::vector<int16_t> repetitions_;
  int64_t row_ = 0;  // Of the last entry, counted from the first row that is wanted.
};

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

class ParquetChunk final : public LeafChunk {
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

  std::vector<std::string> dictionary() const override {
    Memory memory;
    const auto whole =
        std::make_shared<InputWindow>(place_.file, place_.stored.facts.stored, memory);
    const auto page = with_statuses([&] { return page_reader(place_, whole, memory)->NextPage(); });
    if (!page || page->type() != parquet::PageType::DICTIONARY_PAGE ||
        place_.column.physical_type() != parquet::Type::BYTE_ARRAY)
      return {};
    const auto texts = texts_of(static_cast<const parquet::DictionaryPage&>(*page));
    return {texts.begin(), texts.end()};
  }

  // Pages that are yet to be found are taken to be small ones.
  uint64_t memory() const override {
    const std::lock_guard lock(mutex_);
    return sizeof *this +
           sizeof(PageStart) * (pages_.size() + (end_ - pages_.back().offset) / (32 << 10));
  }

  RowRun run_of(int64_t row) const override {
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

  Entries decode(const RowRun& run) const override {
    const auto [page, next] = page_of(run.first_row);
    const FileExtent pages = {page.offset, (may_split_rows_ ? end_ : next.offset) - page.offset};
    const bool are_last =
        run.end_row == place_.rows || (run.end_row == next.first_row && !may_split_rows_);
    const int64_t skip = run.first_row - page.first_row;
    Entries entries = with_statuses([&] {
      PageDecoder decoder(place_, pages);
      const bool has_more = with_physical_type(place_.column.physical_type(), [&](auto type) {
        return decoder.read(type, skip, run.end_row - run.first_row);
      });
      require(!has_more || !are_last, "a page holds more rows than it should");
      return decoder.finish();
    });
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
    const bool is_text =
        place_.leaf.kind == StoredKind::kString || place_.leaf.kind == StoredKind::kBytes;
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
        place_.file, FileExtent{page.offset, end_ - page.offset}, scratch);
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

std::unique_ptr<LeafChunk> open_parquet_chunk(const ChunkPlace& place) {
  return with_statuses([&] { return std::make_unique<ParquetChunk>(place); });
}

}  // namespace shardfs::columnar
