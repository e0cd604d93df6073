#include "ingest/copy.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <unordered_map>

#include "base/fail.h"
#include "base/path.h"
#include "base/text.h"
#include "format/schema.h"
#include "ingest/deliver.h"
#include "ingest/table/table_reader.h"
#include "store/row_reader.h"

namespace shardfs {
namespace {

// By sample: positions in the new schema, with their values.
using Updates = std::unordered_map<uint32_t, std::vector<std::pair<size_t, Value>>>;

// Takes 42, 00000042+1, and a path that ends in a sample's directory or in a file named after it.
// An original name such as cat/042.png is no sample's, whatever its digits.
uint32_t parse_sample(std::string_view text, const ShardSet& set) {
  const std::string_view name = base_name(text.substr(0, text.find_last_not_of('/') + 1));
  const std::string_view digits = name.substr(0, name.find_first_of(".+"));
  const bool is_path = name != text || name.find('.') != std::string_view::npos;
  const bool is_original =
      text.starts_with("files/") || text.find("/files/") != std::string_view::npos;
  std::optional<uint32_t> sample;
  if (!is_path || (digits.size() >= 8 && !is_original)) sample = parse_integer<uint32_t>(digits);
  if (!sample) refuse("{} is not a sample's name", quote(text));
  if (*sample >= set.size()) refuse("no sample {}; the set has {}", *sample, set.size());
  return *sample;
}

std::vector<bool> read_drops(const std::string& list, const ShardSet& set) {
  std::vector<bool> is_dropped(set.size());
  const bool is_inline = list.find_first_not_of("0123456789, ") == std::string::npos;
  std::string text = list;
  if (!is_inline || stat_path(list)) {
    // Read as a stream, so that a pipe can be the list.
    std::ifstream file(list, std::ios::binary);
    if (!file) fail_system(list, "open");
    std::ostringstream contents;
    contents << file.rdbuf();
    text = std::move(contents).str();
  } else {
    std::ranges::replace(text, ',', '\n');
  }
  uint64_t number = 0;
  for (const std::string_view line : split(without_bom(text), '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    is_dropped[naming(fmt::format("{}: line {}", list, number),
                      [&] { return parse_sample(trim(line), set); })] = true;
  }
  return is_dropped;
}

void read_update(const std::vector<std::string>& names, const std::vector<Field>& row,
                 const ShardSet& set, const Schema& schema, Updates& updates) {
  const size_t key = std::ranges::find(names, "sample", lower_case) - names.begin();
  if (key >= row.size()) refuse("no `sample` column among {:.200}", join(names, ", "));
  const uint32_t sample = parse_sample(row[key].text, set);
  if (updates.contains(sample)) refuse("sample {} is named a second time", sample);
  auto& values = updates[sample];
  for (size_t i = 0; i < row.size(); ++i) {
    if (i == key) continue;
    const auto found = find_ignoring_case(schema, names[i]);
    const size_t position = found ? *found : require_column(schema, names[i]);
    const Column& column = schema.columns[position];
    naming(column.name, [&] {
      if (column.type == Type::kBytes) refuse("a table cannot update a bytes column");
      values.emplace_back(position, to_value(column, row[i]));
      validate_value(column, values.back().second);
    });
  }
}

Updates read_updates(const CopyRequest& request, const ShardSet& set, const Schema& schema,
                     Report& report) {
  Updates updates;
  if (request.update.empty()) return updates;
  TableOptions options = request.settings.table;
  options.header = true;
  File file = File::open_regular(request.update);
  naming(request.update, [&] {
    const auto reader = TableReader::open(std::move(file), options);
    for (std::vector<Field> row; reader->next(row);) {
      naming(fmt::format("line {}", reader->line()),
             [&] { read_update(reader->names(), row, set, schema, updates); });
    }
    for (const std::string& note : reader->notes()) {
      report.notes.push_back(fmt::format("{}: {}", request.update, note));
    }
  });
  return updates;
}

Schema schema_of_copy(const Schema& source, const CopyRequest& request) {
  Schema schema{{}, {}, source.description};
  for (const size_t column : request.columns) schema.columns.push_back(source.columns[column]);
  schema.index = request.settings.index.value_or(indexable(schema, source.index));
  return schema;
}

class CopiedRows final : public RowSource {
 public:
  CopiedRows(const ShardSet& source, const CopyRequest& request, const Schema& schema,
             const Updates& updates)
      : source_(source), request_(request), schema_(schema), updates_(updates), sizer_(source) {
    for (uint64_t row = 0; row < request.samples.size(); ++row) {
      largest_ = std::max(largest_, stored_bytes(row));
    }
    // Packing can lengthen an array by a sixteenth, and a number can take more bytes than it did.
    largest_ += largest_ / 16 + 16 * schema.columns.size();
  }

  uint64_t size() const override { return request_.samples.size(); }
  uint64_t bytes_of(uint64_t row) const override { return stored_bytes(row); }
  uint64_t largest_record() const override { return largest_; }
  bool is_parallel() const override { return true; }

  void read(uint64_t first, uint64_t end, const Sink& sink) const override {
    RowReader reader(source_);
    Row row(schema_.columns.size());
    for (const uint32_t sample : std::span(request_.samples).subspan(first, end - first)) {
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = copy_of(reader.value(sample, request_.columns[i]));
      }
      if (const auto update = updates_.find(sample); update != updates_.end()) {
        for (const auto& [column, value] : update->second) row[column] = value;
      }
      try {
        validate_row(schema_, row);
        sink(row);
      } catch (const Error& error) {
        if (error.code() != EINVAL && error.code() != EFBIG) throw;
        fail(error.code(), "{}: sample {:08}: {}", source_.name().path(), sample, error.what());
      }
    }
  }

 private:
  uint64_t stored_bytes(uint64_t row) const {
    const uint32_t sample = request_.samples[row];
    uint64_t bytes = sizer_.stored_size(sample);
    for (const size_t column : dropped_blobs_) bytes -= sizer_.locate(sample, column).length;
    if (const auto update = updates_.find(sample); update != updates_.end()) {
      for (const auto& [column, value] : update->second) {
        if (const auto* text = std::get_if<std::string>(&value)) bytes += text->size();
      }
    }
    return bytes;
  }

  std::vector<size_t> find_dropped_blobs() const {
    std::vector<size_t> dropped;
    for (size_t i = 0; i < source_.schema().columns.size(); ++i) {
      if (source_.schema().columns[i].is_blob() &&
          std::ranges::find(request_.columns, i) == request_.columns.end()) {
        dropped.push_back(i);
      }
    }
    return dropped;
  }

  const ShardSet& source_;
  const CopyRequest& request_;
  const Schema& schema_;
  const Updates& updates_;
  const std::vector<size_t> dropped_blobs_ = find_dropped_blobs();
  mutable RowReader sizer_;
  uint64_t largest_ = 0;
};

}  // namespace

Report copy_set(WritableSet& target, const ShardSet& source, CopyRequest request) {
  Report report = blank_report(*target.set, false);
  const Schema schema = schema_of_copy(source.schema(), request);
  naming(target.set->name().path(), [&] { validate_new_schema(schema); });
  if (!request.drop.empty()) {
    const std::vector<bool> is_dropped = read_drops(request.drop, source);
    std::erase_if(request.samples, [&](uint32_t sample) { return is_dropped[sample]; });
  }
  const Updates updates = read_updates(request, source, schema, report);
  const CopiedRows rows(source, request, schema, updates);
  deliver(target, schema, request.settings.layout, rows, {}, request.progress, report);
  return report;
}

}  // namespace shardfs
