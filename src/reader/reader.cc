#include "shardfs/reader.h"

#include "base/fail.h"
#include "dataset/schema.h"
#include "reader/opened_view.h"
#include "reader/row_feed.h"

namespace shardfs {
namespace {

Value present_value(Cursor& cursor, uint64_t sample, size_t column) {
  const Dataset& set = cursor.set();
  if (!cursor.has(sample, column)) {
    fail(ENODATA, "{}: sample {} has no value in column {}", set.path(), sample,
         set.schema().columns[column].name);
  }
  return copy_of(cursor.value(sample, column));
}

size_t column_in_set(const OpenedView& view, std::string_view column) {
  return view.columns()[in_context(view.set()->path(),
                                   [&] { return require_column(view.schema(), column); })];
}

}  // namespace

Reader::Reader(const std::filesystem::path& set) : view_(OpenedView::open_plain(set.string())) {}

Reader Reader::open(const std::vector<std::string>& sets, const std::string& steps,
                    const ReaderSettings& settings) {
  Reader reader;
  reader.view_ = OpenedView::open(sets, steps, settings);
  return reader;
}

Reader Reader::steps(const std::string& steps) const {
  Reader reader;
  reader.view_ = view_->then(steps);
  return reader;
}

const Schema& Reader::schema() const { return view_->schema(); }

uint64_t Reader::size() const { return view_->size(); }

Row Reader::row(uint64_t sample) const {
  const Member member = view_->at(sample);
  const auto cursor = view_->set()->cursor();
  Row values;
  for (const size_t column : view_->columns())
    values.push_back(present_value(*cursor, member.sample, column));
  return values;
}

bool Reader::has(uint64_t sample, std::string_view column) const {
  const Member member = view_->at(sample);
  return view_->set()->cursor()->has(member.sample, column_in_set(*view_, column));
}

Value Reader::value(uint64_t sample, std::string_view column) const {
  const Member member = view_->at(sample);
  return present_value(*view_->set()->cursor(), member.sample, column_in_set(*view_, column));
}

void Reader::for_each(const std::function<bool(uint64_t, SampleValues&)>& visit) const {
  RowFeed feed(view_, Strides());
  SampleValues values;
  for (uint64_t sample = 0; sample < size(); ++sample) {
    const FedRow row = feed.take(sample);
    values.assign(schema().columns.size(), std::nullopt);
    for (size_t column = 0; column < values.size(); ++column) {
      if (const auto value = row.value(column)) values[column] = copy_of(*value);
    }
    if (!visit(sample, values)) return;
  }
}

uint64_t Reader::name_of(uint64_t sample) const {
  return view_->set()->name_of(view_->at(sample).sample);
}

std::optional<uint64_t> Reader::find(uint64_t name) const {
  const auto sample = name > UINT32_MAX ? std::nullopt : view_->set()->find(name);
  return sample ? view_->position_of(*sample) : std::nullopt;
}

}  // namespace shardfs
