#include <arrow/util/key_value_metadata.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "arrow_module/parquet.h"

namespace shardfs::columnar {
namespace {

// A reader that wants one value decodes its whole page.
constexpr size_t kPageBytes = 32 << 10;

class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(Sink sink) : sink_(std::move(sink)) {}

  void disconnect() { sink_ = nullptr; }

  arrow::Status Close() override {
    disconnect();
    return {};
  }
  bool closed() const override { return !sink_; }
  arrow::Result<int64_t> Tell() const override { return written_; }
  arrow::Status Write(const void* data, int64_t length) override {
    if (sink_) sink_({static_cast<const char*>(data), static_cast<size_t>(length)});
    written_ += length;
    return {};
  }

 private:
  Sink sink_;
  int64_t written_ = 0;
};

parquet::Type::type physical_type(Kind kind) {
  if (is_held_as_text(kind)) return parquet::Type::BYTE_ARRAY;
  if (kind == Kind::kFloat32) return parquet::Type::FLOAT;
  if (kind == Kind::kFloat64) return parquet::Type::DOUBLE;
  return kind == Kind::kInt32 ? parquet::Type::INT32 : parquet::Type::INT64;
}

parquet::schema::NodePtr to_node(const Field& field, parquet::Repetition::type repetition) {
  using parquet::LogicalType;
  using parquet::schema::GroupNode;
  if (field.children.empty()) {
    return parquet::schema::PrimitiveNode::Make(
        field.name, repetition,
        field.kind == Kind::kString ? LogicalType::String() : LogicalType::None(),
        physical_type(field.kind));
  }
  parquet::schema::NodeVector children;
  children.reserve(field.children.size());
  for (const Field& child : field.children) {
    children.push_back(to_node(
        child, field.is_list() ? parquet::Repetition::REQUIRED : parquet::Repetition::OPTIONAL));
  }
  if (!field.is_list()) return GroupNode::Make(field.name, repetition, children);
  return GroupNode::Make(field.name, repetition,
                         {GroupNode::Make("list", parquet::Repetition::REPEATED, children)},
                         LogicalType::List());
}

std::shared_ptr<parquet::WriterProperties> properties_for(const parquet::schema::NodePtr& root,
                                                          const std::string& writer) {
  parquet::WriterProperties::Builder builder;
  builder.memory_pool(arrow::system_memory_pool())->created_by(writer);
  builder.data_pagesize(kPageBytes)->dictionary_pagesize_limit(kPageBytes);
  builder.enable_write_page_index()->enable_page_checksum();
  builder.compression(arrow::Compression::SNAPPY);
  parquet::SchemaDescriptor schema;
  schema.Init(root);
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *schema.Column(leaf);
    const parquet::Type::type type = column.physical_type();
    // A dictionary takes all NaNs for one.
    if (type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE) {
      builder.disable_dictionary(column.path());
    }
    // Bytes are mostly files, which are compressed already and have no order.
    if (type == parquet::Type::BYTE_ARRAY && !column.logical_type()->is_string()) {
      builder.disable_dictionary(column.path())->disable_statistics(column.path());
      builder.compression(column.path(), arrow::Compression::UNCOMPRESSED);
    }
  }
  return builder.build();
}

template <typename Physical>
void write_numbers(parquet::ColumnWriter& column, const Entries& leaf) {
  static_cast<parquet::TypedColumnWriter<Physical>&>(column).WriteBatch(
      std::ssize(leaf.definitions), leaf.definitions.data(), leaf.repetitions.data(),
      reinterpret_cast<const typename Physical::c_type*>(leaf.numbers.data()));
}

// In batches of a page, as a page ends only where a batch does.
void write_texts(parquet::ColumnWriter& column, const Entries& leaf) {
  const int16_t defined = column.descr()->max_definition_level();
  auto text = leaf.texts.begin();
  std::vector<parquet::ByteArray> batch;
  for (size_t first = 0, end = 0; first < leaf.definitions.size(); first = end) {
    batch.clear();
    for (size_t bytes = 0; end < leaf.definitions.size() && bytes < kPageBytes; ++end) {
      if (leaf.definitions[end] == defined) bytes += batch.emplace_back(*text++).len;
    }
    static_cast<parquet::ByteArrayWriter&>(column).WriteBatch(end - first, &leaf.definitions[first],
                                                              nullptr, batch.data());
  }
}

void write_leaf(parquet::ColumnWriter& column, const Entries& leaf) {
  switch (column.type()) {
    case parquet::Type::INT32:
      return write_numbers<parquet::Int32Type>(column, leaf);
    case parquet::Type::INT64:
      return write_numbers<parquet::Int64Type>(column, leaf);
    case parquet::Type::FLOAT:
      return write_numbers<parquet::FloatType>(column, leaf);
    case parquet::Type::DOUBLE:
      return write_numbers<parquet::DoubleType>(column, leaf);
    default:
      return write_texts(column, leaf);
  }
}

class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(const Field& root, const Metadata& metadata, const std::string& writer, Sink sink)
      : stream_(std::make_shared<SinkStream>(std::move(sink))) {
    const auto pairs = std::make_shared<arrow::KeyValueMetadata>();
    for (const auto& [key, value] : metadata) pairs->Append(key, value);
    const auto schema = to_node(root, parquet::Repetition::REQUIRED);
    file_ = parquet::ParquetFileWriter::Open(
        stream_, std::static_pointer_cast<parquet::schema::GroupNode>(schema),
        properties_for(schema, writer), pairs);
  }
  // Arrow's writer would end the file as if it were whole.
  ~ParquetWriter() override { stream_->disconnect(); }

  void write_group(std::span<const Entries> leaves) override {
    with_statuses([&] {
      parquet::RowGroupWriter& group = *file_->AppendRowGroup();
      for (const Entries& leaf : leaves) write_leaf(*group.NextColumn(), leaf);
      group.Close();
    });
  }

  void finish() override {
    with_statuses([&] { file_->Close(); });
  }

 private:
  std::shared_ptr<SinkStream> stream_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
};

}  // namespace

std::unique_ptr<TableWriter> write_parquet(const Field& root, const Metadata& metadata,
                                           const std::string& writer, Sink sink) {
  return std::make_unique<ParquetWriter>(root, metadata, writer, std::move(sink));
}

}  // namespace shardfs::columnar
