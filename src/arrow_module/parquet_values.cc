// Decodes pages of a Parquet chunk.

#include <parquet/column_page.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "arrow_module/parquet.h"

namespace shardfs::columnar {
namespace {

// Some of a chunk's pages, and its dictionary only if one of them needs it.
class ChosenPages final : public parquet::PageReader {
 public:
  ChosenPages(const ChunkPlace& place, Extent pages, Memory& memory)
      : place_(place),
        memory_(memory),
        window_(std::make_shared<InputWindow>(place.file, pages, memory)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (waiting_) return std::exchange(waiting_, nullptr);
    if (entries_ >= place_.stored.entries) return nullptr;
    std::shared_ptr<parquet::Page> page = page_reader(place_, window_, memory_)->NextPage();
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
    const auto whole =
        std::make_shared<InputWindow>(place_.file, place_.stored.facts.stored, memory_);
    page = page_reader(place_, whole, memory_)->NextPage();
    require(page && page->type() == parquet::PageType::DICTIONARY_PAGE, "a dictionary is missing");
    return page;
  }

  void set_max_page_header_size(uint32_t /*size*/) override {}

  // Makes the texts that were last read stay where they are. False if they have to be copied.
  bool keep_texts() {
    if (encoding_ != parquet::Encoding::PLAIN) return uses_dictionary();
    if (unkept_) memory_.keep(std::exchange(unkept_, nullptr));
    return true;
  }

  // Returns whether texts may lie in the column reader's dictionary.
  bool finish() {
    window_ = nullptr;
    unkept_ = nullptr;
    return has_dictionary_;
  }

 private:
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
};

class PageDecoder {
 public:
  PageDecoder(const ChunkPlace& place, Extent pages) : place_(place), kind_(place.leaf.kind) {
    auto chosen = std::make_unique<ChosenPages>(place, pages, out_.memory());
    pages_ = chosen.get();
    reader_ = parquet::ColumnReader::Make(&place.column, std::move(chosen), out_.memory().pool());
  }

  // Returns whether more rows follow.
  template <typename Physical>
  bool read(int64_t skip, int64_t take) {
    auto& reader = static_cast<parquet::TypedColumnReader<Physical>&>(*reader_);
    const bool is_flat = place_.leaf.repeated_at == 0;
    if (is_flat && skip > 0) skip -= reader.Skip(skip);
    row_ = -1 - skip;
    const int64_t batch = std::min<int64_t>(is_flat ? take : place_.stored.entries, 4096);
    definitions_.resize(batch);
    repetitions_.resize(batch);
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
    if (pages_->finish()) out_.memory().keep(reader_);
    reader_ = nullptr;
    return out_.finish();
  }

 private:
  // Keeps the levels of the rows from 0 to `take`, and returns which values are theirs.
  std::pair<int64_t, int64_t> take_levels(int64_t count, int64_t take) {
    int64_t first = 0;
    int64_t end = 0;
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
      if (kind_ == Kind::kDecimal) {
        out_.add_little_endian_decimal(bytes);
      } else if (kind_ == Kind::kImpalaTimestamp) {
        out_.add_copy(bytes);
        // NOLINTNEXTLINE(bugprone-branch-clone): Clang 14 finds discarded branches equal.
      } else if constexpr (std::is_same_v<Number, bool>) {
        out_.add_number<int32_t>(value);
      } else if constexpr (std::is_same_v<Number, int32_t>) {
        out_.add_number(kind_ == Kind::kUnsigned32 ? static_cast<uint32_t>(value) : int64_t{value});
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
    const std::string_view bytes(reinterpret_cast<const char*>(start), length);
    if (kind_ == Kind::kDecimal) return out_.add_decimal(bytes);
    if (kind_ == Kind::kFloat32 && length == 2) return out_.add_half(load<uint16_t>(start));
    if (!pages_->keep_texts()) return out_.add_copy(bytes);
    out_.entries.texts.push_back(bytes);
  }

  const ChunkPlace& place_;
  const Kind kind_;
  EntryBuilder out_;
  ChosenPages* pages_;  // The reader owns them.
  std::shared_ptr<parquet::ColumnReader> reader_;
  std::vector<int16_t> definitions_;
  std::vector<int16_t> repetitions_;
  int64_t row_ = 0;  // Of the last entry, counted from the first row that is wanted.
};

bool read_rows(PageDecoder& decoder, parquet::Type::type physical, int64_t skip, int64_t take) {
  switch (physical) {
    case parquet::Type::BOOLEAN:
      return decoder.read<parquet::BooleanType>(skip, take);
    case parquet::Type::INT32:
      return decoder.read<parquet::Int32Type>(skip, take);
    case parquet::Type::INT64:
      return decoder.read<parquet::Int64Type>(skip, take);
    case parquet::Type::INT96:
      return decoder.read<parquet::Int96Type>(skip, take);
    case parquet::Type::FLOAT:
      return decoder.read<parquet::FloatType>(skip, take);
    case parquet::Type::DOUBLE:
      return decoder.read<parquet::DoubleType>(skip, take);
    case parquet::Type::BYTE_ARRAY:
      return decoder.read<parquet::ByteArrayType>(skip, take);
    default:
      return decoder.read<parquet::FLBAType>(skip, take);
  }
}

}  // namespace

Entries decode_pages(const ChunkPlace& place, Extent pages, int64_t skip, int64_t take,
                     bool are_last) {
  PageDecoder decoder(place, pages);
  const bool has_more = read_rows(decoder, place.column.physical_type(), skip, take);
  require(!has_more || !are_last, "a page holds more rows than it should");
  return decoder.finish();
}

}  // namespace shardfs::columnar
