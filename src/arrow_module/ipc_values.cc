// Turns rows of an Arrow array into the entries of one leaf. Arrow validates whole arrays only, so
// each access is checked here instead.

#include <arrow/array/data.h>
#include <arrow/type.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "arrow_module/ipc.h"

namespace shardfs::columnar {
namespace {

// An array on the way from a column down to a leaf.
struct ArrayStep {
  const arrow::ArrayData* array;
  const arrow::DataType* type;
  const Field* field;
  size_t child = 0;  // Of a struct or union: the one that leads on.
};

std::vector<ArrayStep> steps_to(const arrow::ArrayData* array, const Field* field, uint32_t leaf) {
  std::vector<ArrayStep> steps;
  while (true) {
    require(array != nullptr && array->offset == 0, "an array is missing");
    ArrayStep& step = steps.emplace_back(ArrayStep{array, &storage_of(*array->type), field});
    if (step.type->id() == arrow::Type::DICTIONARY) {
      array = array->dictionary.get();
      continue;
    }
    if (step.type->id() == arrow::Type::RUN_END_ENCODED) {
      step.child = 1;
    } else if (field->children.empty()) {
      return steps;
    } else {
      step.child = field->child_with(leaf);
      field = &field->children[step.child];
    }
    array = array->child_data.at(step.child).get();
  }
}

// Where a buffer lies in the file, if it is yet to be read.
FileExtent unread_extent(const BatchColumn& column, const arrow::Buffer& buffer) {
  if (!column.blank_body) return {};
  const uint64_t offset = buffer.address() - column.blank_body->address();
  if (offset >= static_cast<uint64_t>(column.blank_body->size())) return {};
  return {column.body_offset + offset, static_cast<uint64_t>(buffer.size())};
}

// Reads an array's buffers, from memory or in pieces from the file.
class ArrayReader {
 public:
  ArrayReader(const Input& file, const BatchColumn& column, const arrow::ArrayData& array,
              Memory& memory, uint64_t least_read)
      : file_(file),
        column_(column),
        array_(array),
        memory_(memory),
        least_read_(least_read),
        pieces_(array.buffers.size()) {}

  std::string_view bytes(size_t buffer, uint64_t offset, uint64_t length) {
    if (length == 0) return {};
    require(buffer < pieces_.size(), "a buffer is missing");
    BufferPiece& piece = pieces_[buffer];
    const uint64_t skipped = offset - piece.offset;
    if (skipped > piece.bytes.size() || length > piece.bytes.size() - skipped) {
      piece = fetch(array_.buffers[buffer].get(), offset, length);
    }
    return piece.bytes.substr(offset - piece.offset, length);
  }

  std::string_view element(size_t buffer, uint64_t index, uint64_t width) {
    uint64_t offset = 0;
    require(!__builtin_mul_overflow(index, width, &offset), "a value lies outside its buffer");
    return bytes(buffer, offset, width);
  }

  int64_t integer(size_t buffer, uint64_t index, int width, bool is_signed = true) {
    uint64_t bits = 0;
    std::memcpy(&bits, element(buffer, index, width).data(), width);
    const int unused = 64 - 8 * width;
    return is_signed ? static_cast<int64_t>(bits << unused) >> unused : static_cast<int64_t>(bits);
  }

  bool bit(size_t buffer, uint64_t index) {
    return ((bytes(buffer, index / 8, 1)[0] >> (index % 8)) & 1) != 0;
  }

  bool is_null(uint64_t index) { return has_nulls_ && !bit(0, index); }
  // Whether what bytes() gave lies in this decoding's memory, and not in the column's.
  bool is_own(size_t buffer) const { return pieces_[buffer].is_own; }

 private:
  struct BufferPiece {
    uint64_t offset = 0;
    std::string_view bytes;
    bool is_own = false;
  };

  BufferPiece fetch(const arrow::Buffer* buffer, uint64_t offset, uint64_t length) {
    const uint64_t size = buffer != nullptr ? buffer->size() : 0;
    require(offset < size && length <= size - offset, "a value lies outside its buffer");
    const FileExtent unread = unread_extent(column_, *buffer);
    if (unread.length == 0) return {0, std::string_view(*buffer), false};
    const BufferPtr read = memory_.read(
        file_, {unread.offset + offset, std::min(std::max(length, least_read_), size - offset)});
    memory_.keep(read);
    return {offset, std::string_view(*read), true};
  }

  const Input& file_;
  const BatchColumn& column_;
  const arrow::ArrayData& array_;
  Memory& memory_;
  uint64_t least_read_;
  std::vector<BufferPiece> pieces_;
  const bool has_nulls_ = array_.null_count != 0 && !array_.buffers.empty() && array_.buffers[0];
};

// The start and length of a list or a text.
std::pair<uint64_t, uint64_t> range_of(const arrow::DataType& type, ArrayReader& reader,
                                       uint64_t index) {
  using enum arrow::Type::type;
  const arrow::Type::type id = type.id();
  if (id == FIXED_SIZE_LIST) {
    const uint64_t length = static_cast<const arrow::FixedSizeListType&>(type).list_size();
    return {index * length, length};
  }
  const bool is_large =
      id == LARGE_LIST || id == LARGE_LIST_VIEW || id == LARGE_STRING || id == LARGE_BINARY;
  const int width = is_large ? 8 : 4;
  const uint64_t start = reader.integer(1, index, width);
  if (id == LIST_VIEW || id == LARGE_LIST_VIEW) return {start, reader.integer(2, index, width)};
  return {start, reader.integer(1, index + 1, width) - start};
}

class Shredder {
 public:
  Shredder(const Input& file, const BatchColumn& column, std::span<const ArrayStep> steps,
           uint64_t least_read)
      : steps_(steps), leaf_(*steps.back().field) {
    for (const ArrayStep& step : steps)
      readers_.emplace_back(file, column, *step.array, out_.memory(), least_read);
    for (size_t depth = 0; depth < steps.size(); ++depth) {
      if (steps[depth].type->id() != arrow::Type::RUN_END_ENCODED) continue;
      run_ends_.try_emplace(depth, file, column, *steps[depth].array->child_data[0], out_.memory(),
                            least_read);
    }
  }

  Entries read(const RowRun& run) {
    for (int64_t row = run.first_row; row < run.end_row; ++row) visit(0, row, 0);
    return out_.finish();
  }

 private:
  void add_entry(int definition, int16_t repetition) {
    out_.entries.definitions.push_back(static_cast<int16_t>(definition));
    if (leaf_.repeated_at > 0) out_.entries.repetitions.push_back(repetition);
    if (out_.entries.definitions.size() % 4096 == 0) out_.check_size();
  }

  void visit(size_t depth, int64_t index, int16_t repetition) {
    const ArrayStep& step = steps_[depth];
    ArrayReader& reader = readers_[depth];
    require(index >= 0 && index < step.array->length, "an index lies outside its array");
    if (step.type->id() == arrow::Type::NA || reader.is_null(index)) {
      return add_entry(step.field->defined_at - 1, repetition);
    }
    if (depth + 1 == steps_.size()) {
      add_value(*step.type, reader, index);
      return add_entry(leaf_.defined_at, repetition);
    }
    switch (step.type->id()) {
      case arrow::Type::STRUCT:
        return visit(depth + 1, index, repetition);
      case arrow::Type::DICTIONARY: {
        const auto& key = *static_cast<const arrow::DictionaryType*>(step.type)->index_type();
        return visit(depth + 1, reader.integer(1, index, key.byte_width(), is_signed(key)),
                     repetition);
      }
      case arrow::Type::RUN_END_ENCODED:
        return visit(depth + 1, run_with(depth, index), repetition);
      case arrow::Type::SPARSE_UNION:
      case arrow::Type::DENSE_UNION:
        return visit_union(depth, index, repetition);
      default:
        return visit_list(depth, index, repetition);
    }
  }

  static bool is_signed(const arrow::DataType& type) {
    const auto* integer = dynamic_cast<const arrow::IntegerType*>(&type);
    return integer == nullptr || integer->is_signed();
  }

  int64_t run_with(size_t depth, int64_t index) {
    const arrow::ArrayData& ends = *steps_[depth].array->child_data[0];
    ArrayReader& reader = run_ends_.at(depth);
    const int width = ends.type->byte_width();
    // Reads all the ends at once, or the search would fetch its pieces again and again.
    require(ends.length > 0 && ends.length < kMaxDecodedBytes, "its runs end before its rows");
    reader.bytes(1, 0, ends.length * width);
    int64_t low = 0;
    for (int64_t high = ends.length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (reader.integer(1, middle, width) > index) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  void visit_union(size_t depth, int64_t index, int16_t repetition) {
    const ArrayStep& step = steps_[depth];
    const auto& codes = static_cast<const arrow::UnionType*>(step.type)->type_codes();
    const int64_t code = readers_[depth].integer(1, index, 1);
    require(std::ranges::count(codes, code) == 1, "a union's value is of none of its types");
    if (code != codes[step.child]) return add_entry(step.field->defined_at, repetition);
    const bool is_dense = step.type->id() == arrow::Type::DENSE_UNION;
    visit(depth + 1, is_dense ? readers_[depth].integer(2, index, 4) : index, repetition);
  }

  void visit_list(size_t depth, int64_t index, int16_t repetition) {
    const Field& list = *steps_[depth].field;
    const auto [start, length] = range_of(*steps_[depth].type, readers_[depth], index);
    require(length <= static_cast<uint64_t>(steps_[depth + 1].array->length),
            "a list is longer than its elements");
    if (length == 0) return add_entry(list.defined_at, repetition);
    if (depth + 2 == steps_.size() && try_add_numbers(start, length, repetition)) return;
    for (uint64_t i = 0; i < length; ++i) {
      visit(depth + 1, start + i, i == 0 ? repetition : list.repeated_at);
    }
  }

  // All of a list at once, if its numbers are held as they are stored.
  bool try_add_numbers(uint64_t start, uint64_t length, int16_t repetition) {
    const arrow::ArrayData& array = *steps_.back().array;
    if (!is_held_as_number(leaf_.kind) || array.null_count != 0 ||
        leaf_width_ != static_cast<int>(number_width(leaf_.kind)))
      return false;
    require(start <= array.length - length, "an index lies outside its array");
    if (length > kMaxDecodedBytes / number_width(leaf_.kind)) throw std::length_error("entries");
    Entries& entries = out_.entries;
    entries.numbers += readers_.back().bytes(1, start * leaf_width_, length * leaf_width_);
    entries.definitions.resize(entries.definitions.size() + length, leaf_.defined_at);
    entries.repetitions.push_back(repetition);
    entries.repetitions.resize(entries.definitions.size(), leaf_.repeated_at);
    out_.check_size();
    return true;
  }

  void add_value(const arrow::DataType& type, ArrayReader& reader, int64_t index) {
    if (leaf_.kind == StoredKind::kStruct) return;
    if (leaf_.kind == StoredKind::kBoolean) return out_.add_number<int32_t>(reader.bit(1, index));
    if (is_held_as_number(leaf_.kind)) {
      const int64_t bits = reader.integer(1, index, leaf_width_, leaf_is_signed_);
      if (type.id() == arrow::Type::HALF_FLOAT) return out_.add_half(bits);
      if (number_width(leaf_.kind) == 4) return out_.add_number(static_cast<int32_t>(bits));
      return out_.add_number(bits);
    }
    if (leaf_.kind == StoredKind::kDecimal) {
      return out_.add_little_endian_decimal(reader.element(1, index, leaf_width_));
    }
    if (leaf_width_ >= 0) return add_text(reader, 1, reader.element(1, index, leaf_width_));
    if (type.id() == arrow::Type::STRING_VIEW || type.id() == arrow::Type::BINARY_VIEW) {
      return add_viewed_text(reader, reader.element(1, index, 16));
    }
    const auto [start, length] = range_of(type, reader, index);
    add_text(reader, 2, reader.bytes(2, start, length));
  }

  void add_viewed_text(ArrayReader& reader, std::string_view view) {
    constexpr uint32_t kLongestInline = 12;
    const auto length = load<uint32_t>(view.data());
    if (length <= kLongestInline) return add_text(reader, 1, view.substr(4, length));
    const size_t buffer = size_t{2} + load<uint32_t>(&view[8]);
    add_text(reader, buffer, reader.bytes(buffer, load<uint32_t>(&view[12]), length));
  }

  // Entries outlive the column. A dictionary's long text is copied once for all its rows.
  void add_text(const ArrayReader& reader, size_t buffer, std::string_view text) {
    if (text.empty() || reader.is_own(buffer)) return out_.entries.texts.push_back(text);
    if (text.size() < 64) return out_.add_copy(text);
    std::string_view& copy = copies_[text.data()];
    if (copy.size() != text.size()) copy = out_.memory().copy(text);
    out_.entries.texts.push_back(copy);
  }

  std::span<const ArrayStep> steps_;
  const Field& leaf_;
  const int leaf_width_ = steps_.back().type->byte_width();
  const bool leaf_is_signed_ = is_signed(*steps_.back().type);
  EntryBuilder out_;
  std::vector<ArrayReader> readers_;
  std::unordered_map<size_t, ArrayReader> run_ends_;
  std::unordered_map<const char*, std::string_view> copies_;
};

class IpcChunk final : public LeafChunk {
 public:
  IpcChunk(const Input& file, BatchColumn column, const Field& top, uint32_t leaf,
           int64_t most_rows)
      : file_(file), column_(std::move(column)), steps_(steps_to(column_.array.get(), &top, leaf)) {
    constexpr double kRunBytes = 128 << 10;
    double bytes = 1;
    for (const ArrayStep& step : steps_) {
      for (const BufferPtr& buffer : step.array->buffers) {
        if (!buffer) continue;
        bytes += buffer->size();
        largest_ =
            std::ranges::max(largest_, unread_extent(column_, *buffer), {}, &FileExtent::length);
      }
    }
    run_rows_ = std::clamp<double>(kRunBytes / bytes * column_.array->length, 1, most_rows);
  }

  std::vector<std::string> dictionary() const override {
    if (steps_.size() < 2 || steps_[steps_.size() - 2].type->id() != arrow::Type::DICTIONARY)
      return {};
    constexpr uint64_t kLeastRead = 32 << 10;
    const Entries values = Shredder(file_, column_, std::span(steps_).last(1), kLeastRead)
                               .read({0, steps_.back().array->length});
    return {values.texts.begin(), values.texts.end()};
  }

  uint64_t memory() const override { return column_.memory->used() + 1024 * steps_.size(); }

  RowRun run_of(int64_t row) const override {
    const int64_t rows = column_.array->length;
    const int64_t first = row - row % run_rows_;
    const int64_t end = first + std::min(run_rows_, rows - first);
    const uint64_t each = largest_.length / rows;
    return {first, end, {largest_.offset + first * each, (end - first) * each}};
  }

  std::optional<uint64_t> length_of(int64_t row) const override {
    const auto place = steps_.back().field->repeated_at == 0 ? place_of(row) : std::nullopt;
    return place ? std::optional(place->length) : std::nullopt;
  }

  bool is_verbatim() const override {
    const auto& buffers = steps_.back().array->buffers;
    return !buffers.empty() && buffers.back() && unread_extent(column_, *buffers.back()).length > 0;
  }

  // Only below structs, and for bytes or one list of numbers that need no widening.
  std::optional<FileExtent> place_of(int64_t row) const override {
    using enum arrow::Type::type;
    constexpr int64_t kFewRows = 16;
    const auto holder = std::ranges::find_if(
        steps_, [](const ArrayStep& step) { return step.type->id() != STRUCT; });
    if (run_rows_ > kFewRows || !is_verbatim() || holder == steps_.end()) return std::nullopt;
    const auto is = [](const ArrayStep& step, std::initializer_list<arrow::Type::type> ids) {
      return std::ranges::count(ids, step.type->id()) > 0;
    };
    const ArrayStep& leaf = steps_.back();
    const bool is_list = is(*holder, {LIST, LARGE_LIST, FIXED_SIZE_LIST}) &&
                         &*holder + 1 == &leaf && is(leaf, {INT32, INT64, FLOAT, DOUBLE}) &&
                         leaf.array->null_count == 0;
    if (!is_list && !is(*holder, {BINARY, LARGE_BINARY})) return std::nullopt;
    Memory scratch;
    for (auto step = steps_.begin(); step <= holder; ++step) {
      if (row >= step->array->length ||
          ArrayReader(file_, column_, *step->array, scratch, 0).is_null(row))
        return std::nullopt;
    }
    ArrayReader offsets(file_, column_, *holder->array, scratch, 16);
    const auto [start, count] = range_of(*holder->type, offsets, row);
    const FileExtent values = unread_extent(column_, *leaf.array->buffers.back());
    const uint64_t width = is_list ? leaf.type->byte_width() : 1;
    const uint64_t most =
        is_list ? std::min<uint64_t>(values.length / width, leaf.array->length) : values.length;
    require(start <= most && count <= most - start, "a value lies outside its buffer");
    return FileExtent{values.offset + start * width, count * width};
  }

  Entries decode(const RowRun& run) const override {
    const uint64_t least_read = run.end_row - run.first_row == 1 ? 1 << 10 : 32 << 10;
    return Shredder(file_, column_, steps_, least_read).read(run);
  }

 private:
  const Input& file_;
  BatchColumn column_;
  std::vector<ArrayStep> steps_;
  FileExtent largest_;  // Of the buffers that are yet to be read.
  int64_t run_rows_ = 1;
};

}  // namespace

std::unique_ptr<LeafChunk> open_ipc_chunk(const Input& file, BatchColumn column, const Field& top,
                                          uint32_t leaf, int64_t most_rows) {
  return std::make_unique<IpcChunk>(file, std::move(column), top, leaf, most_rows);
}

}  // namespace shardfs::columnar
