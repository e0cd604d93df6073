#pragma once

// All that shardfs and its Arrow module know of each other. The module calls nothing of shardfs by
// name, so it builds from this header alone.
//
// What an Input or a sink throws passes through unchanged. The module itself throws
// std::length_error past kMaxDecodedBytes, std::invalid_argument for what is valid but cannot be
// read, and any other std::exception for damage.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Of Arrow's C data interface.
struct ArrowArray;
struct ArrowSchema;

namespace shardfs::columnar {

// Raise the last number with each change to this file.
constexpr std::string_view kModuleVersion = SHARDFS_VERSION "-8";
// For one footer, one page with its dictionary, or one column of a compressed batch.
constexpr int64_t kMaxDecodedBytes = int64_t{1} << 30;

enum class StoredKind : uint8_t {
  // Held in Entries::numbers, in 4 bytes.
  kBoolean,
  kInt32,
  kFloat32,
  // In 8 bytes.
  kFloat64,
  kInt64,
  kUnsigned32,
  kUnsigned64,
  kDate,
  kDateInMilliseconds,
  kTime,
  kTimestamp,
  kDuration,
  // Held in Entries::texts.
  kString,
  kBytes,
  kDecimal,          // Its digits, without the point.
  kImpalaTimestamp,  // int64 nanoseconds of the day, and uint32 Julian day.
  kInterval,  // int32 months; int32 days and milliseconds; or months, days, int64 nanoseconds.
  // Without values of their own.
  kNull,
  kStruct,  // Also a union, whose other members are null.
  kList,
  kMap,  // A list of structs of a key and a value.
};

constexpr bool is_held_as_number(StoredKind kind) { return kind < StoredKind::kString; }
constexpr bool is_held_as_text(StoredKind kind) {
  return kind >= StoredKind::kString && kind < StoredKind::kNull;
}
constexpr size_t number_width(StoredKind kind) { return kind < StoredKind::kFloat64 ? 4 : 8; }

using KeyValues = std::map<std::string, std::string, std::less<>>;

// A field's own part of an ArrowSchema.
struct ArrowType {
  std::string format;        // Of its values, however they are encoded.
  std::string index_format;  // Empty without a dictionary.
  int64_t flags = 0;
  KeyValues metadata;

  bool operator==(const ArrowType&) const = default;
};

// A node of a file's schema. One without children is a leaf, and leaves are numbered in order.
struct Field {
  std::string name;
  StoredKind kind = StoredKind::kStruct;
  int32_t scale = 0;  // Digits after the point, of a decimal or of seconds.
  bool is_utc = false;
  std::vector<int64_t> shape = {};  // Of a list that always has the same.
  // Of a tensor that is stored transposed: which dimension of `shape` each of its own is.
  std::vector<int64_t> permutation = {};
  std::vector<Field> children = {};
  ArrowType type = {};

  int16_t defined_at = 0;   // The definition level from which it is not null.
  int16_t repeated_at = 0;  // The lists that it lies in or is.
  int16_t empty_at = 0;     // `defined_at` of the outermost of those.
  uint32_t first_leaf = 0;
  uint32_t end_leaf = 0;

  bool is_list() const { return kind == StoredKind::kList || kind == StoredKind::kMap; }
  // The position of the child that is the leaf, or has it below.
  size_t child_with(size_t leaf) const {
    return std::ranges::upper_bound(children, leaf, {}, &Field::end_leaf) - children.begin();
  }
  bool operator==(const Field&) const = default;
};

struct FileExtent {
  uint64_t offset = 0;
  uint64_t length = 0;
};

// A part of a page that can be decoded without the rest.
struct PagePiece {
  uint64_t stored_at = 0;  // In the file.
  uint32_t stored_size = 0;
  uint32_t start = 0;  // In the decoded page.
  uint32_t size = 0;
  uint32_t is_verbatim = 0;  // Not a bool, so that it is stored without padding.
};

// Whole rows of one leaf, in Parquet's model: each entry has a definition level, which says how
// deep it is not null, and a repetition level, which says which list it continues. Only entries
// that are defined down to the leaf have a value.
struct Entries {
  std::vector<int16_t> definitions;
  std::vector<int16_t> repetitions;  // Empty outside lists.
  std::string numbers;
  std::vector<std::string_view> texts;
  std::shared_ptr<const void> owner;  // Of the texts.
  uint64_t owned_bytes = 0;
  // If the texts are large and lie in one page that has pieces: those in order, and the page.
  std::vector<PagePiece> pieces;
  const char* page = nullptr;

  uint64_t bytes() const {
    return 2 * (definitions.size() + repetitions.size()) + numbers.size() +
           sizeof(std::string_view) * texts.size() + owned_bytes;
  }
};

// Rows of a group that are decoded together.
struct RowRun {
  int64_t first_row = 0;
  int64_t end_row = 0;
  FileExtent stored = {};  // About where they lie.
};

// One leaf in one group of rows. Thread-safe. It is of no use once its table is gone.
class LeafChunk {
 public:
  virtual ~LeafChunk() = default;

  virtual uint64_t memory() const = 0;
  virtual RowRun run_of(int64_t row) const = 0;
  // Of a string or bytes outside lists, if that is much cheaper to tell than to decode.
  virtual std::optional<uint64_t> length_of(int64_t row) const = 0;
  virtual Entries decode(const RowRun& run) const = 0;
  // Whether the rows lie in the file as they are. Then decode() takes any of them for a run.
  virtual bool is_verbatim() const { return false; }
  // Where the file has the row's bytes, or the numbers of its list, if it has them so and they are
  // likely to be large.
  virtual std::optional<FileExtent> place_of(int64_t /*row*/) const { return std::nullopt; }
  // The strings or bytes of its dictionary, if it has one.
  virtual std::vector<std::string> dictionary() const = 0;
};

// What is known of a chunk without reading it.
struct ChunkFacts {
  FileExtent stored = {};
  bool is_full = false;         // Every entry has a value.
  bool is_plain = false;        // No list holds a null, and no unsigned number is past int64.
  bool has_few_values = false;  // A small dictionary holds all of them.
};

// An open file. Thread-safe.
class Table {
 public:
  virtual ~Table() = default;

  virtual ChunkFacts facts(size_t group, size_t leaf) const = 0;
  // A bound below the chunk's values and one above them, NaN apart, if the file states both. Each
  // is a string's bytes or a number's, as Entries holds them.
  virtual std::optional<std::pair<std::string_view, std::string_view>> range(
      size_t /*group*/, size_t /*leaf*/) const {
    return std::nullopt;
  }
  virtual std::unique_ptr<LeafChunk> open(size_t group, size_t leaf) const = 0;
  // Of a piece that this table gave, and that is not verbatim.
  virtual std::string decompress(const PagePiece& /*piece*/) const { return ""; }

  Field root;
  std::vector<const Field*> leaves;
  KeyValues metadata;
  std::string writer;
  // The rows of each Parquet row group or Arrow record batch. Empty ones are left out.
  std::vector<int64_t> group_rows;
  std::string damage;  // Why there are no further groups, if the file should have some.
};

struct Input {
  uint64_t size = 0;
  std::function<void(uint64_t offset, std::span<char> buffer)> read;  // Fills the buffer.
};

class EncodedGroup {
 public:
  virtual ~EncodedGroup() = default;
};

class TableWriter {
 public:
  // One that is not finished writes nothing more.
  virtual ~TableWriter() = default;

  // Takes a record batch, in whose widest leaf a value has about that many bytes. Only this may be
  // called on several threads.
  virtual std::unique_ptr<EncodedGroup> encode(ArrowArray* rows, int64_t widest_value) const = 0;
  virtual void write(EncodedGroup& group) = 0;
  virtual void finish() = 0;
};

struct ParquetOptions {
  std::string writer;
  std::string compression;  // As the setting names it. If it is empty, each column gets its own.
};

using OutputSink = std::function<void(std::string_view)>;

// The module exports one, as `shardfs_arrow_module`.
struct Module {
  const char* version;  // Stays first in every version.
  std::unique_ptr<Table> (*open_parquet)(Input file);
  std::unique_ptr<Table> (*open_ipc)(Input file);
  // Takes both schemas: the file's, and that of the record batches, which Parquet stores alike.
  std::unique_ptr<TableWriter> (*write_parquet)(ArrowSchema* schema, ArrowSchema* of_rows,
                                                const ParquetOptions& options, OutputSink sink);
};

}  // namespace shardfs::columnar
