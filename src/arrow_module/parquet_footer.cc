#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <stdexcept>

#include "arrow_module/page_pieces.h"
#include "arrow_module/parquet.h"

namespace shardfs::columnar {
namespace {

// Finding the pages of a chunk below this costs more than decoding them all.
constexpr int64_t kSmallChunk = 128 << 10;
constexpr const char* kEncrypted = "encrypted Parquet cannot be read";

std::shared_ptr<parquet::FileMetaData> read_footer(const Input& file) {
  constexpr uint64_t kTrailer = 8;
  constexpr uint64_t kUsualFooter = 16 << 10;
  Memory memory;
  const auto read_last = [&](uint64_t count) {
    return memory.read(file, {file.size - count, count});
  };
  BufferPtr tail = read_last(std::min(file.size, kUsualFooter));
  const std::string_view text(*tail);
  if (text.ends_with("PARE")) throw std::invalid_argument(kEncrypted);
  require(text.size() > kTrailer && text.ends_with("PAR1"),
          "cut short, or not Parquet: it has no footer, without which no row can be found");
  const uint64_t length = load<uint32_t>(&text[text.size() - kTrailer]);
  require(length + kTrailer <= file.size, "the footer is longer than the file");
  if (length + kTrailer > text.size()) tail = read_last(length + kTrailer);
  return parquet::FileMetaData::Make(tail->data() + tail->size() - kTrailer - length,
                                     static_cast<int64_t>(length),
                                     parquet::ReaderProperties(arrow::system_memory_pool()));
}

Field from_manifest(const parquet::arrow::SchemaField& node,
                    const parquet::SchemaDescriptor& schema) {
  Field field = describe_field(*node.field);
  field.defined_at = node.level_info.def_level - (field.is_list() ? 1 : 0);
  field.repeated_at = node.level_info.rep_level;
  for (const auto& child : node.children) field.children.push_back(from_manifest(child, schema));
  if (!node.is_leaf()) {
    require(!field.children.empty(), "the schema has an empty group");
    return field;
  }
  const parquet::Type::type physical = schema.Column(node.column_index)->physical_type();
  if (physical == parquet::Type::INT96) field.kind = StoredKind::kImpalaTimestamp;
  if (field.kind == StoredKind::kDateInMilliseconds) field.kind = StoredKind::kDate;
  if (physical == parquet::Type::FIXED_LEN_BYTE_ARRAY && field.kind == StoredKind::kTimestamp) {
    throw std::invalid_argument("timestamps of more than 64 bits cannot be read");
  }
  return field;
}

bool has_few_values(const parquet::ColumnChunkMetaData& chunk) {
  constexpr int64_t kSmallDictionary = 16 << 10;
  const auto is_coded = [](const parquet::PageEncodingStats& pages) {
    return pages.page_type == parquet::PageType::DICTIONARY_PAGE ||
           pages.encoding == parquet::Encoding::RLE_DICTIONARY ||
           pages.encoding == parquet::Encoding::PLAIN_DICTIONARY;
  };
  return chunk.has_dictionary_page() && !chunk.encoding_stats().empty() &&
         std::ranges::all_of(chunk.encoding_stats(), is_coded) &&
         chunk.data_page_offset() - chunk.dictionary_page_offset() <= kSmallDictionary;
}

ChunkFacts facts_of(const parquet::ColumnChunkMetaData& chunk, const Field& leaf) {
  const auto statistics = chunk.is_stats_set() ? chunk.encoded_statistics() : nullptr;
  ChunkFacts facts;
  facts.has_few_values = has_few_values(chunk);
  facts.is_full = leaf.defined_at == 0 ||
                  (statistics && statistics->has_null_count && statistics->null_count == 0);
  facts.is_plain = facts.is_full || leaf.repeated_at == 0 || leaf.empty_at + 1 == leaf.defined_at;
  const auto sizes = facts.is_full ? nullptr : chunk.size_statistics();
  if (sizes && std::ssize(sizes->definition_level_histogram) == leaf.defined_at + 1) {
    const auto are_unused_from = [&](int level) {
      const auto& counts = sizes->definition_level_histogram;
      return std::all_of(counts.begin() + level, counts.end() - 1, std::logical_not());
    };
    facts.is_full = are_unused_from(0);
    facts.is_plain = facts.is_plain || are_unused_from(leaf.empty_at + 1);
  }
  if (leaf.kind == StoredKind::kUnsigned64) {
    facts.is_plain = facts.is_plain && statistics && statistics->has_max &&
                     statistics->max().size() == 8 && load<int64_t>(statistics->max().data()) >= 0;
  }
  return facts;
}

StoredChunk to_stored(const parquet::ColumnChunkMetaData& chunk, const Field& leaf) {
  if (!chunk.file_path().empty()) throw std::invalid_argument("its columns lie in other files");
  StoredChunk stored;
  stored.facts = facts_of(chunk, leaf);
  stored.data_offset = chunk.data_page_offset();
  const uint64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  stored.facts.stored = {
      dictionary > 0 ? std::min(dictionary, stored.data_offset) : stored.data_offset,
      static_cast<uint64_t>(chunk.total_compressed_size())};
  if (const auto index = chunk.GetOffsetIndexLocation()) {
    stored.page_index = {static_cast<uint64_t>(index->offset),
                         static_cast<uint64_t>(index->length)};
  }
  stored.entries = chunk.num_values();
  stored.codec = chunk.compression();
  stored.is_small = chunk.total_uncompressed_size() <= kSmallChunk;
  return stored;
}

// Whether the file orders the leaf's values as we do. Arrow gives no statistics of a writer that is
// known to have ordered them wrongly.
bool has_plain_order(const parquet::ColumnDescriptor& column, const Field& leaf) {
  if (leaf.repeated_at > 0) return false;
  switch (column.physical_type()) {
    case parquet::Type::BYTE_ARRAY:
      return leaf.kind == StoredKind::kString;
    case parquet::Type::INT32:
      return leaf.kind == StoredKind::kInt32 && column.sort_order() == parquet::SortOrder::SIGNED;
    case parquet::Type::INT64:
      return leaf.kind == StoredKind::kInt64 && column.sort_order() == parquet::SortOrder::SIGNED;
    case parquet::Type::FLOAT:
    case parquet::Type::DOUBLE:
      return true;
    default:
      return false;
  }
}

class ParquetTable final : public Table {
 public:
  explicit ParquetTable(Input file) : file_(std::move(file)) {
    const auto footer = read_footer(file_);
    if (footer->is_encryption_algorithm_set()) throw std::invalid_argument(kEncrypted);
    writer = footer->created_by();
    metadata = to_metadata(footer->key_value_metadata().get());
    schema_.Init(footer->schema()->schema_root());
    parquet::arrow::SchemaManifest manifest{};
    parquet::ArrowReaderProperties as_pyarrow;
    as_pyarrow.set_arrow_extensions_enabled(true);
    check(parquet::arrow::SchemaManifest::Make(&schema_, footer->key_value_metadata(), as_pyarrow,
                                               &manifest));
    for (const auto& node : manifest.schema_fields) {
      root.children.push_back(from_manifest(node, schema_));
    }
    number_leaves(root, leaves);
    require(std::ssize(leaves) == schema_.num_columns(), "the schema contradicts itself");
    for (int group = 0; group < footer->num_row_groups(); ++group) add_group(*footer, group);
  }

  ChunkFacts facts(size_t group, size_t leaf) const override { return stored(group, leaf).facts; }

  std::optional<std::pair<std::string_view, std::string_view>> range(size_t group,
                                                                     size_t leaf) const override {
    const StoredChunk& chunk = stored(group, leaf);
    if (chunk.most_size == 0) return std::nullopt;
    const std::string_view both = std::string_view(ranges_).substr(chunk.range_at);
    return std::pair(both.substr(0, chunk.least_size),
                     both.substr(chunk.least_size, chunk.most_size));
  }

  std::unique_ptr<LeafChunk> open(size_t group, size_t leaf) const override {
    return open_parquet_chunk({file_, stored(group, leaf), *schema_.Column(leaf), *leaves[leaf],
                               group_rows[group], most_rows_of_run(root)});
  }

  std::string decompress(const PagePiece& piece) const override {
    return decompress_piece(file_, piece);
  }

 private:
  const StoredChunk& stored(size_t group, size_t leaf) const {
    return chunks_[group * leaves.size() + leaf];
  }

  // The bounds of documents rule nothing out, so they are not kept.
  void keep_range(const parquet::ColumnChunkMetaData& chunk, StoredChunk& kept) {
    constexpr size_t kLongestBound = 128;
    const auto statistics = chunk.is_stats_set() ? chunk.encoded_statistics() : nullptr;
    if (!statistics || !statistics->has_min || !statistics->has_max ||
        std::max(statistics->min().size(), statistics->max().size()) > kLongestBound ||
        ranges_.size() > UINT32_MAX) {
      return;
    }
    kept.range_at = ranges_.size();
    kept.least_size = statistics->min().size();
    kept.most_size = statistics->max().size();
    ranges_ += statistics->min() + statistics->max();
  }

  void add_group(const parquet::FileMetaData& footer, int number) {
    const auto described = footer.RowGroup(number);
    const int64_t rows = described->num_rows();
    require(rows >= 0 && described->num_columns() == schema_.num_columns(),
            "a row group does not fit the schema");
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      const auto chunk = described->ColumnChunk(leaf);
      const int64_t entries = chunk->num_values();
      require(leaves[leaf]->repeated_at > 0 && rows > 0 ? entries >= rows : entries == rows,
              "a row group and its column differ in length");
      if (rows == 0) continue;
      require(chunk->type() == schema_.Column(leaf)->physical_type(),
              "a column is not of the schema's type");
      StoredChunk& kept = chunks_.emplace_back(to_stored(*chunk, *leaves[leaf]));
      if (has_plain_order(*schema_.Column(leaf), *leaves[leaf])) keep_range(*chunk, kept);
      const FileExtent extent = kept.facts.stored;
      require(extent.offset <= file_.size && extent.length <= file_.size - extent.offset &&
                  kept.data_offset - extent.offset <= extent.length,
              "a column lies outside the file");
      kept.is_always_compressed = footer.writer_version().VersionLt(
          parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
    }
    if (rows > 0) group_rows.push_back(rows);
  }

  Input file_;
  parquet::SchemaDescriptor schema_;
  std::vector<StoredChunk> chunks_;
  std::string ranges_;
};

}  // namespace

std::unique_ptr<Table> open_parquet(Input file) {
  return with_statuses([&] { return std::make_unique<ParquetTable>(std::move(file)); });
}

}  // namespace shardfs::columnar
