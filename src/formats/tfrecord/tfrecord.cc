// The columns that features become, and the reading of their values.

#include "formats/tfrecord/tfrecord.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/bulk/large_value.h"
#include "dataset/column_names.h"
#include "dataset/schema.h"
#include "dataset/value.h"
#include "formats/common/foreign_schema.h"
#include "formats/streams/stream_format.h"
#include "formats/tfrecord/encoding.h"
#include "io/remote/digest.h"

namespace shardfs {
namespace {

// How a string column shows its feature.
enum class FeatureText : uint8_t { kItself, kJson, kJsonOfBase64 };

Type element_type_of(const FeatureFacts& facts) {
  return facts.kind == FeatureKind::kFloat ? Type::kFloat32 : Type::kInt64;
}

// Whatever is read from the shard is read with its whole record, and checked.
class RecordValueReader final : public ValueReader {
 public:
  // `texts` has an element for each column, and outlives the reader.
  RecordValueReader(const Schema& schema, const std::vector<FeatureText>& texts)
      : schema_(schema), texts_(texts) {}

  ValueView scalar(const StoredValue& stored, std::string& scratch) override {
    const Type type = schema_.columns[stored.column].type;
    scratch.clear();
    if (texts_[stored.column] != FeatureText::kItself) {
      append_json(stored, scratch);
      return scratch;
    }
    const std::string_view bytes = contents(stored, scratch);
    return type == Type::kString ? bytes : element_at(type, bytes, 0);
  }

  uint64_t size_bound(const StoredValue& stored) override {
    constexpr uint64_t kLongestEscape = 6;
    if (texts_[stored.column] == FeatureText::kItself) return blob_size(stored);
    return kLongestEscape * (1 + stored.entry.place.size + stored.entry.text.size());
  }

  uint64_t blob_size(const StoredValue& stored) override {
    if (stored.entry.tag == kRecordBytes) return stored.entry.size;
    return stored.entry.size * element_size(schema_.columns[stored.column].type);
  }

  std::string_view blob(const StoredValue& stored, StreamRange part) override {
    constexpr uint64_t kLarge = 128 << 10;
    if (stored.sample.size < kLarge || stored.entry.place.size == 0 ||
        part.size == blob_size(stored))
      return contents(stored, array_).substr(part.offset, part.size);
    // A large file is read in many pieces, and its record must not be read for each.
    const std::string key =
        fmt::format("{} {} {}", stored.stream.key(), stored.entry.place.offset, stored.column);
    const ByteSource& file = stored.stream.file();
    if (is_sound_and_verbatim(stored, key)) {
      const uint64_t start = stored.entry.place.end() - blob_size(stored);
      return starts_.read(stored.stream, {start + part.offset, part.size});
    }
    large_.emplace(
        file.context(), "record " + key, [&] { return std::string(contents(stored, array_)); },
        [&] { return file.is_encrypted(); });
    return large_->part(part.offset, part.size, array_);
  }

  // A feature ends with its last value.
  std::string_view peek(const StoredValue& stored, uint64_t length) override {
    const SampleEntry& entry = stored.entry;
    if (entry.tag != kRecordBytes || entry.place.size == 0) return blob(stored, {0, length});
    return starts_.read(stored.stream, {entry.place.end() - entry.size, length});
  }

  void verify(const ShardStream& stream, StreamRange sample) override { load(stream, sample); }

 private:
  // Whether the value is the end of its feature, byte for byte, as bytes and packed floats are.
  // Throws if the record fails its checksum. The answer is kept.
  bool is_sound_and_verbatim(const StoredValue& stored, const std::string& key) {
    const bool is_bytes = stored.entry.tag == kRecordBytes;
    if (!is_bytes && schema_.columns[stored.column].type != Type::kFloat32) return false;
    Cache& known = stored.stream.file().context().memory().cache(MemoryUse::kChecksums);
    return *known.get<bool>("verbatim " + key, [&] {
      if (is_bytes) {
        require_sound_record(stored.sample.size, [&](uint64_t offset, uint64_t length) {
          return starts_.read(stored.stream, {stored.sample.offset + offset, length});
        });
      }
      const bool is_verbatim = is_bytes || message_of(stored).ends_with(contents(stored, array_));
      return Cache::Item{std::make_shared<bool>(is_verbatim), 256};
    });
  }

  void load(const ShardStream& stream, StreamRange sample) {
    const std::pair place(&stream, sample.offset);
    if (loaded_ == place) return;
    loaded_ = {};
    record_ = window_.read(stream, sample);
    framed_data(record_);
    loaded_ = place;
  }

  std::string_view message_of(const StoredValue& stored) {
    const StreamRange place = stored.entry.place;
    if (place.size == 0) return stored.entry.text;
    load(stored.stream, stored.sample);
    return record_.substr(place.offset - stored.sample.offset, place.size);
  }

  // The bytes of a value, or its numbers in the column's type.
  std::string_view contents(const StoredValue& stored, std::string& scratch) {
    const std::string_view message = message_of(stored);
    const Type type = schema_.columns[stored.column].type;
    scratch.clear();
    std::string_view bytes;
    if (stored.entry.tag == kRecordBytes) {
      bytes = read_feature(message, &values_).last_bytes;
    } else {
      const auto append = [&](std::string_view feature) { append_numbers(feature, type, scratch); };
      stored.entry.tag == kRecordSequence ? for_each_step(message, append) : append(message);
      bytes = scratch;
    }
    if (bytes.size() != blob_size(stored)) damaged("the record is no longer as it was scanned");
    return bytes;
  }

  void append_numbers(std::string_view feature, Type type, std::string& out) {
    values_.narrows = type == Type::kInt32;
    const FeatureFacts facts = read_feature(feature, &values_);
    Type own = element_type_of(facts);
    if (values_.narrows && own == Type::kInt64) {
      for (const int64_t bound : {facts.lowest, facts.highest}) convert_number(bound, type);
      own = type;
    }
    if (own == type) {
      constexpr size_t kWorthNoCopy = 4096;
      if (out.empty() && values_.numbers.size() >= kWorthNoCopy) return out.swap(values_.numbers);
      out += values_.numbers;
      return;
    }
    for (size_t i = 0; i < values_.numbers.size() / element_size(own); ++i)
      append_element(out, type, element_at(own, values_.numbers, i));
  }

  void append_json(const StoredValue& stored, std::string& out) {
    const bool is_binary = texts_[stored.column] == FeatureText::kJsonOfBase64;
    if (stored.entry.tag != kRecordSequence) return append_list(message_of(stored), is_binary, out);
    out += '[';
    for_each_step(message_of(stored), [&](std::string_view step) {
      if (out.back() != '[') out += ',';
      append_list(step, is_binary, out);
    });
    out += ']';
  }

  void append_list(std::string_view feature, bool is_binary, std::string& out) {
    values_.narrows = false;
    const FeatureFacts facts = read_feature(feature, &values_);
    if (facts.kind == FeatureKind::kNone) {
      out += "null";
      return;
    }
    out += '[';
    for (size_t i = 0; i < facts.count; ++i) {
      if (i > 0) out += ',';
      if (facts.kind != FeatureKind::kBytes) {
        const Type type = element_type_of(facts);
        append_json_value(out, type, element_at(type, values_.numbers, i));
      } else if (is_binary) {
        append_json_value(out, Type::kString, as_base64(values_.bytes[i]));
      } else {
        append_json_value(out, Type::kString, values_.bytes[i]);
      }
    }
    out += ']';
  }

  const Schema& schema_;
  const std::vector<FeatureText>& texts_;
  StreamWindow window_;
  StreamWindow starts_;
  std::pair<const ShardStream*, uint64_t> loaded_;
  std::string_view record_;
  FeatureValues values_;
  std::string array_;
  std::optional<LargeValue> large_;
};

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
  columns.make_reader = [texts](const Schema& schema) {
    return std::make_unique<RecordValueReader>(schema, texts);
  };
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
