#include "ingest/edits/input_table.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/batch.h"
#include "dataset/schema.h"
#include "dataset/typed/column_source.h"
#include "formats/open_dataset.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {
namespace {

constexpr uint64_t kMaxInputSize = uint64_t{16} << 30;

class TextInput final : public InputTable {
 public:
  TextInput(std::shared_ptr<const ByteSource> text, TableOptions options)
      : file_(std::move(text)), options_(std::move(options)) {
    path_ = file_.bytes->path();
    options_.header = true;
    options_.names_samples = true;
    const auto reader = TableReader::open(file_, options_);
    const auto add_columns = [&] {
      const std::vector<std::string>& names = reader->names();
      while (columns_.size() < names.size()) {
        const size_t nth = columns_.size();
        columns_.push_back({.name = names[nth], .written = reader->written_names()[nth]});
      }
    };
    add_columns();
    for (std::vector<TableField> row; reader->next(row); ++size_) {
      check_interrupt();
      add_columns();
      for (size_t i = 0; i < row.size(); ++i) {
        if (!row[i].is_absent) columns_[i].guess.observe(row[i], reader->line());
      }
    }
    notes_ = reader->notes();
  }

  std::string place(uint64_t line) const override { return fmt::format("line {}", line); }

  void read(std::span<const size_t> /*columns*/, uint64_t first, uint64_t end,
            const RowSink& sink) const override {
    const auto reader = TableReader::open(file_, options_);
    std::vector<TableField> fields;
    std::vector<InputCell> cells(columns_.size());
    for (uint64_t row = 0; row < end; ++row) {
      check_interrupt();
      if (!reader->next(fields) || fields.size() > cells.size()) refuse_change();
      if (row < first) continue;
      for (size_t i = 0; i < cells.size(); ++i)
        cells[i].field = i < fields.size() && !fields[i].is_absent ? &fields[i] : nullptr;
      sink(row, reader->line(), cells);
    }
    const ByteSource::Status now = file_.bytes->status();
    if (now.size != status_.size || nanoseconds(now.modified) != nanoseconds(status_.modified))
      refuse_change();
  }

 private:
  [[noreturn]] static void refuse_change() { refuse("it changed while it was read"); }

  TextFile file_;
  ByteSource::Status status_ = file_.bytes->status();
  TableOptions options_;
};

// A table that happens to be called test.parquet must not move its samples to that split.
bool has_split_by_name(const Dataset& set) {
  const auto stores_it = [](const Dataset* origin) {
    return origin->schema().find("split").has_value();
  };
  const auto is_partition = [](const ShardFacts& shard) {
    return shard.path.find("/split=") != std::string::npos;
  };
  return std::ranges::none_of(set.origins(), stores_it) &&
         std::ranges::none_of(set.shard_facts(), is_partition);
}

// A Parquet file shows the names of any ClassLabel, such as a model's predictions, as `class_name`.
// They must not become the samples' classes.
bool names_other_labels(const Dataset& set, const std::string& column) {
  return std::ranges::any_of(set.provenance().features.classes, [&](const ClassFeature& each) {
    return each.is_implied && each.name_column == column && each.label_column != "label";
  });
}

class SetInput final : public InputTable {
 public:
  explicit SetInput(DatasetPtr set) : set_(std::move(set)) {
    path_ = set_->path();
    size_ = set_->size();
    for (const Column& column : set_->schema().columns) {
      const bool is_implied = column.name == "split" ? has_split_by_name(*set_)
                                                     : names_other_labels(*set_, column.name);
      columns_.push_back({.name = column.name, .typed = column, .is_implied = is_implied});
      const auto& sources = set_->provenance().features.columns;
      if (const auto source = sources.find(column.name); source != sources.end())
        columns_.back().written = source->second->top_name();
    }
  }

  std::string place(uint64_t line) const override { return fmt::format("row {}", line); }

  void read(std::span<const size_t> columns, uint64_t first, uint64_t end,
            const RowSink& sink) const override {
    constexpr uint64_t kBatchBytes = 8 << 20;
    constexpr uint64_t kMostRows = 16384;
    Batch batch;
    std::vector<uint32_t> rows;
    std::vector<InputCell> cells(columns_.size());
    // Each batch shows how many rows the next may have.
    for (uint64_t count = 8; first < end; first += rows.size()) {
      check_interrupt();
      rows.resize(std::min(count, end - first));
      std::iota(rows.begin(), rows.end(), first);
      batch.read(*set_, rows, columns);
      uint64_t bytes = 1;
      for (size_t row = 0; row < rows.size(); ++row) {
        for (size_t nth = 0; nth < columns.size(); ++nth) {
          const auto& value = cells[columns[nth]].value = batch.value(row, nth);
          const auto* text = value ? std::get_if<std::string_view>(&*value) : nullptr;
          bytes += sizeof(ValueView) + (text != nullptr ? text->size() : 0);
        }
        sink(first + row, first + row + 1, cells);
      }
      count = std::min({8 * count, kMostRows, 1 + kBatchBytes * rows.size() / bytes});
    }
  }

 private:
  DatasetPtr set_;
};

// The elements in another type. A flat list may fill any shape that has as many.
std::string converted_array(const Column& from, std::string_view elements, const Column& to) {
  const std::vector<int64_t> shape = array_shape(from, elements.size());
  const uint64_t count = elements.size() / element_size(from.type);
  const auto fits = [](int64_t given, int64_t wanted) { return given == wanted || wanted == -1; };
  if ((shape.size() > 1 && !std::ranges::equal(shape, to.shape, fits)) ||
      (has_fixed_shape(to) ? count != fixed_elements(to) : count % fixed_elements(to) != 0)) {
    refuse("{} does not have the shape of {}", describe({"", from.type, shape}), describe(to));
  }
  if (from.type == to.type) return std::string(elements);
  std::string converted;
  for (uint64_t nth = 0; nth < count; ++nth)
    append_element(converted, to.type, element_at(from.type, elements, nth));
  return converted;
}

File copy_of_stream(const File& stream) {
  File copy(::memfd_create("shardfs", MFD_CLOEXEC), stream.path());
  copy.write(0, stream.read_stream(kMaxInputSize));
  return copy;
}

}  // namespace

InputFile open_input(const std::string& as_typed, Context& context) {
  const auto source_of = [&](File file) {
    return local_source(std::make_shared<File>(std::move(file)), context);
  };
  if (as_typed == "-")
    return {
        source_of(copy_of_stream({::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input"}))};
  const std::string location = safe_location(as_typed, context);
  const auto status = is_url(location) ? std::nullopt : stat_path(location);
  if (status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
    return {source_of(copy_of_stream(File::open(location, O_RDONLY)))};

  const auto open_text = [&] {
    return is_url(location) ? open_bytes(location, context)
                            : source_of(File::open_regular(location));
  };
  if (file_size(location, context)) {
    if (const auto file = open_text(); !may_be_set(*file)) return {file};
  }
  const FoundSet found({location}, {}, context);
  if (!found.exists() && status && S_ISDIR(status->st_mode))
    refuse("{}: it is a directory, and holds no set", location);
  if (!found.exists()) return {open_text()};  // Opening or reading it says what is wrong.
  return {.set = found.open({.allows_plain = true})};
}

std::unique_ptr<InputTable> InputTable::open(const InputFile& file, TableOptions options) {
  if (file.set) return std::make_unique<SetInput>(file.set);
  return std::make_unique<TextInput>(file.text, std::move(options));
}

Value converted_value(const Column& from, const ValueView& value, const Column& to) {
  const auto* bytes = std::get_if<std::string_view>(&value);
  if (from.type == Type::kBytes && to.type == Type::kBytes) return std::string(*bytes);
  if (from.is_array() && to.is_array()) return converted_array(from, *bytes, to);
  if (from.type == Type::kBytes || to.type == Type::kBytes || !is_single_valued(from))
    refuse("the table has {}, and the column is {}", describe(from), describe(to));
  const ValueView single = from.is_array() ? element_at(from.type, *bytes, 0) : value;
  if (from.is_number() && to.is_number() && !to.is_array())
    return copy_of(convert_number(single, to.type));
  return to_value(to, {value_text(from.type, single), FieldKind::kText});
}

}  // namespace shardfs
