#include "formats/tfrecord/tfrecord.h"

#include <fmt/format.h>

#include <bit>

#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/schema.h"
#include "formats/common/foreign_schema.h"
#include "formats/tfrecord/record_frame.h"
#include "formats/tfrecord/record_reader.h"
#include "formats/tfrecord/record_scan.h"
#include "formats/tfrecord/record_writer.h"

namespace shardfs {
namespace {

struct FeatureColumn {
  Column column;
  FeatureText text = FeatureText::kItself;
  std::string_view warning = {};
};

// Lists with no values tell the kind only where no other does.
uint32_t kinds_of_feature(const StreamField& field) {
  const uint32_t kinds = field.traits & kHadAnyKind;
  return kinds != 0 ? kinds : field.traits / kEmptyKindFactor & kHadAnyKind;
}

FeatureColumn column_of_feature(const StreamField& field) {
  const uint32_t kinds = kinds_of_feature(field);
  const bool is_sequence = field.name[0] == kSequenceField;
  const bool is_binary = (field.traits & kHadBinary) != 0;
  const bool is_even = field.least == field.most && field.most > 0;
  const auto count = static_cast<int64_t>(field.most);
  const bool is_mixed = std::popcount(kinds) > 1;
  const bool are_numbers = kinds != 0 && (kinds & kHadBytes) == 0 &&
                           !(is_mixed && (field.traits & kHadLargeInteger) != 0);

  if (are_numbers && (is_even || !is_sequence)) {
    Column column{"", is_mixed              ? Type::kFloat64
                      : kinds == kHadFloats ? Type::kFloat32
                                            : Type::kInt64};
    if (is_sequence || !is_even) column.shape.push_back(-1);
    if (is_even && (is_sequence || count > 1)) column.shape.push_back(count);
    return {column, FeatureText::kItself,
            is_mixed ? "has integers in some records and floats in others, so it is float64" : ""};
  }
  if (!is_sequence && kinds == 0) return {{"", Type::kString}};  // It never has a value.
  if (!is_sequence && kinds == kHadBytes && count == 1 && (is_even || is_binary))
    return {{"", is_binary ? Type::kBytes : Type::kString}};
  if (is_binary) {
    return {{"", Type::kString},
            FeatureText::kJsonOfBase64,
            "has lists of bytes that are no text, so it is JSON with each in Base64"};
  }
  return {{"", Type::kString},
          FeatureText::kJson,
          is_mixed ? "is of another kind in some records, so it is JSON text" : ""};
}

void infer_feature_columns(const SetSummary& summary, StreamColumns& result,
                           std::vector<FeatureText>& texts) {
  // Writers put a record's features in any order.
  std::vector<StreamField> fields = summary.fields;
  std::ranges::sort(fields, {}, [](const StreamField& field) {
    return std::pair(std::string_view(field.name).substr(1), field.name[0]);
  });
  std::vector<std::string> written;
  written.reserve(fields.size());
  for (const StreamField& field : fields) written.push_back(field.name.substr(1));
  const std::vector<std::string> names = map_column_names(written, result.warnings);
  std::vector<Column> columns;
  for (size_t i = 0; i < fields.size(); ++i) {
    FeatureColumn made = column_of_feature(fields[i]);
    made.column.name = names[i];
    if (!made.warning.empty())
      result.warnings.push_back(fmt::format("the feature {} {}", quote(written[i]), made.warning));
    result.fields.push_back(fields[i].name);
    result.absent_tags.push_back(made.column.type == Type::kBytes ? kRecordNoValues : 0);
    texts.push_back(made.text);
    columns.push_back(std::move(made.column));
  }
  result.schema = inferred_schema(std::move(columns));
}

StreamColumns columns_of_records(const SetSummary& summary) {
  StreamColumns columns;
  std::vector<FeatureText> texts;
  if (summary.recorded) {
    columns.schema = *summary.recorded;
    columns.fields = column_names(columns.schema);
    texts.resize(columns.fields.size());
  } else {
    infer_feature_columns(summary, columns, texts);
  }
  columns.make_reader = [texts](const Schema& schema) { return make_record_reader(schema, texts); };
  return columns;
}

bool starts_records(std::string_view start) { return start.empty() || framed_length(start); }

constexpr StreamFormat kRecordStreams = {"TFRecord", starts_records, scan_records,
                                         columns_of_records, true};

}  // namespace

const Format kTfRecord = {
    "tfrecord",
    kRecordStreams.title,
    [](std::string_view start, const ByteSource& file) {
      return recognises_stream(kRecordStreams, start, file);
    },
    [](const OpenRequest& request) { return open_streams(kRecordStreams, request); },
    ".tfrecord",
    make_record_writer};

}  // namespace shardfs
