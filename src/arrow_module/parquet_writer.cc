// Arrow's writer encodes one row group after another. So that several threads can share a file,
// each group is written as a file of its own, whose positions are those that it has in the whole.
// Their footers are then joined.

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <utility>

#include "arrow_module/parquet.h"
#include "arrow_module/recycling_pool.h"

namespace shardfs::columnar {
namespace {

// A reader that wants one value decodes its whole page.
constexpr int64_t kPageBytes = 32 << 10;

// Keeps what is written, without a copy where Arrow hands over a buffer.
class HeldStream final : public arrow::io::OutputStream {
 public:
  // Forgets what it holds.
  void move_to(int64_t position) {
    parts_.clear();
    position_ = position;
  }

  // Gives all but the last `left` bytes, and returns the position after those that it gave.
  int64_t pass_on(const OutputSink& sink, int64_t left) const {
    int64_t given = -left;
    for (const BufferPtr& part : parts_) given += part->size();
    for (const BufferPtr& part : parts_) {
      const int64_t length = std::min(given, part->size());
      sink(std::string_view(*part).substr(0, length));
      given -= length;
    }
    return position_ - left;
  }

  // With the length and the mark that follow it.
  int64_t footer_size() const {
    constexpr size_t kTrailer = 8;
    std::string tail;
    for (auto part = parts_.rbegin(); tail.size() < kTrailer; ++part)
      tail.insert(0, std::string_view(**part));
    return load<uint32_t>(&tail[tail.size() - kTrailer]) + kTrailer;
  }

  arrow::Status Write(const void* data, int64_t length) override {
    return Write(
        arrow::Buffer::FromString({static_cast<const char*>(data), static_cast<size_t>(length)}));
  }
  arrow::Status Write(const BufferPtr& data) override {
    parts_.push_back(data);
    position_ += data->size();
    return {};
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::vector<BufferPtr> parts_;
  int64_t position_ = 0;
};

struct GroupFile final : EncodedGroup {
  std::shared_ptr<HeldStream> stream = std::make_shared<HeldStream>();
  std::unique_ptr<parquet::arrow::FileWriter> writer;
};

arrow::Compression::type codec_called(const std::string& name) {
  if (name == "none") return arrow::Compression::UNCOMPRESSED;
  return checked(arrow::util::Codec::GetCompressionType(name == "lz4" ? "lz4_raw" : name));
}

std::shared_ptr<parquet::WriterProperties> properties_for(const arrow::Schema& fields,
                                                          const ParquetOptions& options) {
  std::shared_ptr<parquet::SchemaDescriptor> schema;
  check(parquet::arrow::ToParquetSchema(&fields, *parquet::default_writer_properties(), &schema));
  parquet::WriterProperties::Builder builder;
  builder.memory_pool(arrow::system_memory_pool())->created_by(options.writer);
  builder.data_pagesize(kPageBytes)->dictionary_pagesize_limit(kPageBytes);
  builder.max_row_group_length(INT64_MAX)->enable_write_page_index()->enable_page_checksum();
  builder.compression(codec_called(options.compression.empty() ? "snappy" : options.compression));
  for (int leaf = 0; leaf < schema->num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *schema->Column(leaf);
    const parquet::Type::type type = column.physical_type();
    // A dictionary takes all NaNs for one.
    if (type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE) {
      builder.disable_dictionary(column.path());
    }
    // Bytes are mostly files, which are compressed already and have no order.
    if (type == parquet::Type::BYTE_ARRAY && column.logical_type()->is_none()) {
      builder.disable_dictionary(column.path())->disable_statistics(column.path());
      if (options.compression.empty())
        builder.compression(column.path(), arrow::Compression::UNCOMPRESSED);
    }
  }
  return builder.build();
}

class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(ArrowSchema* schema, ArrowSchema* of_rows, const ParquetOptions& options,
                OutputSink sink)
      : sink_(std::move(sink)) {
    auto stated = arrow::ImportSchema(schema);
    const auto own = checked(arrow::ImportSchema(of_rows));
    schema_ = checked(std::move(stated));
    properties_ = properties_for(*schema_, options);
    const auto empty =
        open(properties_, parquet::ArrowWriterProperties::Builder().store_schema()->build());
    check(empty->writer->Close());
    footer_ = empty->writer->metadata();
    position_ = empty->stream->pass_on(sink_, empty->stream->footer_size());
    schema_ = own;
  }

  std::unique_ptr<EncodedGroup> encode(ArrowArray* rows, int64_t widest_value) const override {
    return with_statuses([&] {
      const auto batch = checked(arrow::ImportRecordBatch(rows, schema_));
      // A page ends only where a batch of values does.
      parquet::WriterProperties::Builder sized(*properties_);
      sized.write_batch_size(std::clamp<int64_t>(kPageBytes / 2 / (widest_value + 1), 1, 1024));
      auto group = open(sized.memory_pool(recycling_pool())->build(),
                        parquet::default_arrow_writer_properties());
      check(group->writer->WriteRecordBatch(*batch));
      return group;
    });
  }

  void write(EncodedGroup& encoded) override {
    const auto& group = static_cast<GroupFile&>(encoded);
    group.stream->move_to(position_);
    with_statuses([&] {
      check(group.writer->Close());
      footer_->AppendRowGroups(*group.writer->metadata());
    });
    position_ = group.stream->pass_on(sink_, group.stream->footer_size());
  }

  void finish() override {
    HeldStream stream;
    with_statuses([&] { parquet::WriteFileMetaData(*footer_, &stream); });
    stream.pass_on(sink_, 0);
  }

 private:
  std::unique_ptr<GroupFile> open(std::shared_ptr<parquet::WriterProperties> properties,
                                  std::shared_ptr<parquet::ArrowWriterProperties> more) const {
    auto file = std::make_unique<GroupFile>();
    file->writer = checked(parquet::arrow::FileWriter::Open(*schema_, arrow::system_memory_pool(),
                                                            file->stream, std::move(properties),
                                                            std::move(more)));
    return file;
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  OutputSink sink_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<TableWriter> write_parquet(ArrowSchema* schema, ArrowSchema* of_rows,
                                           const ParquetOptions& options, OutputSink sink) {
  return with_statuses(
      [&] { return std::make_unique<ParquetWriter>(schema, of_rows, options, std::move(sink)); });
}

}  // namespace shardfs::columnar
