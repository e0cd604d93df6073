#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <array>
#include <cstring>
#include <deque>

#include "base/bytes.h"
#include "base/text.h"
#include "formats/common/foreign_schema.h"
#include "formats/tfrecord/encoding.h"
#include "formats/tfrecord/tfrecord.h"

namespace shardfs {
namespace {

// What comes before a field of that length. protozero's own writer would copy a value once for
// each of the five messages that it lies in.
std::string field_start(uint32_t number, uint64_t length) {
  constexpr uint32_t kDelimited = 2;
  std::string start;
  protozero::add_varint_to_buffer(&start, number << 3 | kDelimited);
  protozero::add_varint_to_buffer(&start, length);
  return start;
}

// Tokens take one to three bytes in no pattern, so those are encoded without a branch.
char* put_varint(char* out, uint64_t number) {
  if (number >= 1 << 21) return out + protozero::add_varint_to_buffer(out, number);
  const uint32_t has_second = number >= 1 << 7 ? 1 : 0;
  const uint32_t has_third = number >= 1 << 14 ? 1 : 0;
  const auto bits = static_cast<uint32_t>(number);
  const uint32_t word = (bits & 0x7f) | has_second << 7 | (bits << 1 & 0x7f00) | has_third << 15 |
                        (bits << 2 & 0x7f0000);
  std::memcpy(out, &word, sizeof word);
  return out + 1 + has_second + has_third;
}

template <typename Integer>
std::string as_varints(std::string_view elements) {
  constexpr size_t kAtOnce = 1024;
  std::array<char, kAtOnce * protozero::max_varint_length> some;
  std::string packed;
  while (!elements.empty()) {
    const std::string_view taken = elements.substr(0, kAtOnce * sizeof(Integer));
    char* end = some.data();
    for (size_t at = 0; at < taken.size(); at += sizeof(Integer))
      end = put_varint(end, static_cast<int64_t>(load_little<Integer>(&taken[at])));
    packed.append(some.data(), end);
    elements.remove_prefix(taken.size());
  }
  return packed;
}

class ExampleWriter final : public ShardWriter {
 public:
  ExampleWriter(const OutputPlan& plan, ByteSink& file)
      : schema_(plan.schema), file_(file), unwritten_schema_(recorded_schema_text(plan.schema)) {
    if (plan.samples == 0)
      refuse("a TFRecord file cannot keep the columns of a set with no samples");
  }

  void add(uint64_t /*position*/, Cells row) override {
    texts_.clear();
    pieces_.assign(1, "");
    size_ = 0;
    for (size_t column = 0; column < schema_.columns.size(); ++column) {
      const std::optional<ValueView>& cell = row[column];
      if (cell) add_value(schema_.columns[column], *cell);
    }
    pieces_[0] = keep(field_start(1, size_));
    size_ += pieces_[0].size();
    if (!unwritten_schema_.empty()) {
      add_piece(keep(field_start(kSchemaFieldNumber, unwritten_schema_.size())));
      add_piece(keep(std::exchange(unwritten_schema_, "")));
    }
    if (size_ > kMaxRecordSize)
      refuse("it is past the limit of {} for a TFRecord", size_text(kMaxRecordSize));
    file_.write(frame_header(size_));
    for (const std::string_view piece : pieces_) file_.write(piece);
    file_.write(frame_footer(pieces_));
  }

  std::vector<std::string> finish() override {
    std::vector<std::string> lines;
    for (const Column& column : schema_.columns) {
      if (column.type != Type::kFloat64) continue;
      lines.push_back(fmt::format(
          "TFRecord has no float64, so {0} is rounded to float32, and {0}{1} has its exact bytes",
          column.name, kExactSuffix));
    }
    return lines;
  }

 private:
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  void add_piece(std::string_view piece) {
    pieces_.push_back(piece);
    size_ += piece.size();
  }

  void add_value(const Column& column, const ValueView& value) {
    if (!column.is_number())
      return add_feature(column.name, FeatureKind::kBytes, std::get<std::string_view>(value));
    std::string one;
    if (!column.is_array()) append_element(one, column.type, value);
    const auto elements =
        column.is_array() ? std::get<std::string_view>(value) : keep(std::move(one));
    if (column.type == Type::kFloat32)
      return add_feature(column.name, FeatureKind::kFloat, elements);
    if (!column.is_float()) {
      const auto pack = column.type == Type::kInt32 ? as_varints<int32_t> : as_varints<int64_t>;
      return add_feature(column.name, FeatureKind::kInteger, keep(pack(elements)));
    }
    std::string rounded;
    for (size_t at = 0; at < elements.size(); at += sizeof(double))
      append_little(rounded, static_cast<float>(load_little<double>(&elements[at])));
    add_feature(column.name, FeatureKind::kFloat, keep(std::move(rounded)));
    add_feature(column.name + std::string(kExactSuffix), FeatureKind::kBytes, elements);
  }

  // One value of bytes, or packed numbers. The messages are wrapped from the inside out.
  void add_feature(const std::string& name, FeatureKind kind, std::string_view values) {
    std::string start;
    const auto wrap = [&](uint32_t number) {
      start.insert(0, field_start(number, start.size() + values.size()));
    };
    if (kind == FeatureKind::kBytes || !values.empty()) wrap(1);
    wrap(static_cast<uint32_t>(kind));
    wrap(2);
    start.insert(0, field_start(1, name.size()) + name);
    wrap(1);
    add_piece(keep(std::move(start)));
    add_piece(values);
  }

  const Schema& schema_;
  ByteSink& file_;
  std::string unwritten_schema_;
  std::vector<std::string_view> pieces_;  // Of the record's data.
  std::deque<std::string> texts_;         // Those that are not the row's own.
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<ShardWriter> make_record_writer(const OutputPlan& plan, ByteSink& file) {
  return std::make_unique<ExampleWriter>(plan, file);
}

}  // namespace shardfs
