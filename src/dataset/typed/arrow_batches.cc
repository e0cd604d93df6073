#include "dataset/typed/arrow_batches.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/interrupt.h"
#include "dataset/typed/settled_types.h"

namespace shardfs {

ArrowRowWriter::ArrowRowWriter(const std::vector<ColumnSource>& sources, const OutputField& fields)
    : fields_(fields), row_(sources), rows_(fields.whole_type()) {
  for (const ColumnSource& source : sources) {
    // What Arrow's JSON holds is passed on as it is, even if it is none.
    routes_.push_back(source.type.holds_json()
                          ? source.is_json_text ? ValueRoute::kAsJsonText : ValueRoute::kAsItIs
                      : SourceRow::goes_by_json(source) ? ValueRoute::kParsed
                                                        : ValueRoute::kAsItIs);
  }
}

void ArrowRowWriter::add(Cells row) {
  row_.read(row);
  add_members(fields_, 0, rows_);
}

void ArrowRowWriter::add_members(const OutputField& field, size_t depth, ArrayBuilder& builder) {
  for (size_t i = 0; i < field.members.size(); ++i) {
    const OutputField& member = field.members[i];
    if (member.column) {
      add_column(*member.column, builder.member(i));
    } else if (row_.has(member, depth) || !member.type.is_nullable()) {
      add_members(member, depth + 1, builder.member(i));
    } else {
      builder.member(i).add_null();
    }
  }
  builder.add_struct();
}

void ArrowRowWriter::add_column(size_t column, ArrayBuilder& builder) {
  const std::optional<ValueView>& cell = row_[column];
  const ValueRoute route = routes_[column];
  const JsonNode* json = cell && route != ValueRoute::kAsItIs ? &row_.json(column) : nullptr;
  try {
    if (!cell) return builder.add_null();
    if (json == nullptr) return builder.add_value(row_.source(column).column, *cell);
    if (route == ValueRoute::kParsed) return builder.add_json(*json);
    builder.add_value({"", Type::kString}, json->text);
  } catch (const DataError& error) {
    if (error.code() != EINVAL) throw;
    refuse_misfit(row_.source(column), error.what());
  }
}

ArrowBatches::ArrowBatches(const DatasetPtr& set, std::vector<size_t> columns,
                           std::span<const uint32_t> all_samples)
    : source_(set, std::move(columns)) {
  settle_types(source_.sources, [&](std::span<const size_t> wanted, const auto& sink) {
    constexpr size_t kRowsAtOnce = 4096;
    std::vector<uint32_t> listed(all_samples.begin(), all_samples.end());
    std::ranges::sort(listed);
    std::vector<size_t> in_set;
    for (const size_t column : wanted) in_set.push_back(source_.columns[column]);
    std::vector<std::optional<ValueView>> cells(source_.columns.size());
    std::vector<uint32_t> samples;
    Batch batch;
    const uint64_t total = listed.empty() ? set->size() : listed.size();
    for (uint64_t next = 0; next < total; samples.clear()) {
      check_interrupt();
      for (; next < total && samples.size() < kRowsAtOnce; ++next)
        samples.push_back(listed.empty() ? next : listed[next]);
      batch.read(*source_.set, samples, in_set);
      for (size_t row = 0; row < samples.size(); ++row) {
        for (size_t i = 0; i < wanted.size(); ++i) cells[wanted[i]] = batch.value(row, i);
        sink(cells);
      }
    }
  });
  fields_ = nest_columns(source_.sources);
}

void ArrowBatches::export_schema(ArrowSchema* out) const { export_type(fields_.whole_type(), out); }

void ArrowBatches::export_rows(const Batch& batch, ArrowArray* out) const {
  ArrowRowWriter writer(source_.sources, fields_);
  std::vector<std::optional<ValueView>> cells(source_.columns.size());
  for (size_t row = 0; row < batch.rows(); ++row) {
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = batch.value(row, i);
    writer.add(cells);
  }
  writer.rows().finish(out);
}

}  // namespace shardfs
