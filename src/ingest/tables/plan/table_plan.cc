#include "ingest/tables/plan/table_plan.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/typed/spellings.h"
#include "ingest/tables/plan/table_scan.h"
#include "ingest/tables/plan/table_sources.h"
#include "ingest/tables/read/table_reader.h"
#include "store/indexed_floats.h"

namespace shardfs {
namespace {

[[noreturn]] void fail_changed() { fail(EIO, "the file changed while it was being read"); }

// Reads a scanned and matched table again, as rows of the schema. Keeps references to its
// arguments.
class TableRows {
 public:
  TableRows(const TableJob& job, const TableScan& table, const Schema& schema)
      : job_(job), table_(table), schema_(schema) {
    require_unchanged();
    reader_ = TableReader::open(job.open(table.files.path), job.options);
    for (const std::string& path : table.files.side_files)
      sides_.push_back(open_side_file(job.open(path), path));
  }

  uint64_t line() const { return reader_->line(); }

  // Throws if a file is not as it was when it was scanned.
  void require_unchanged() const {
    for (const auto& [path, then] : table_.stamps) {
      const ByteSource::Status now = job_.open(path).bytes->status();
      if (now.size != then.size || nanoseconds(now.modified) != nanoseconds(then.modified)) {
        fail_changed();
      }
    }
  }

  // The columns in which the last row has no value. Only a store that has absent values gets any.
  const std::vector<size_t>& absent() const { return absent_; }

  // Errors name the line and the column. False at the end.
  bool next(Row& row) {
    if (!reader_->next(fields_)) return false;
    fields_.resize(table_.own_fields, {.text = {}, .is_absent = true});
    for (const auto& side : sides_) {
      if (!side->next(side_row_)) fail_changed();
      fields_.push_back(std::move(side_row_[0]));
    }
    for (const ScannedColumn& column : table_.columns) {
      if (column.filled > 0 && column.position != kNoPosition &&
          column.is_filled_in(fields_[column.position])) {
        fields_[column.position] = *column.fallback;
      }
    }
    if (table_.query_shift != 0) {
      std::string& text = fields_[table_.queries->position].text;
      int64_t id = 0;
      if (__builtin_add_overflow(parse_integer(text).value_or(0), table_.query_shift, &id)) {
        fail_changed();
      }
      text = std::to_string(id);
    }
    row.resize(schema_.columns.size());
    absent_.clear();
    for (size_t i = 0; i < row.size(); ++i) {
      const ScannedColumn& source = table_.columns[i];
      const bool is_absent =
          source.position == kNoPosition ? !source.fallback : fields_[source.position].is_absent;
      if ((is_absent && job_.set.has_absent_values()) ||
          (source.position != kNoPosition && job_.makes_absent(fields_[source.position]))) {
        absent_.push_back(i);
        row[i] = int64_t{0};
        continue;
      }
      try {
        row[i] =
            to_value(schema_.columns[i],
                     source.position == kNoPosition ? *source.fallback : fields_[source.position]);
        require_fit_for_index(schema_, schema_.columns[i], row[i]);
      } catch (const Error& error) {
        refuse("line {}, column {}: {}", line(), schema_.columns[i].name, error.what());
      }
    }
    return true;
  }

  // Adds those of the last row that the sources ask for.
  void append_spellings(std::string& cell, const std::vector<ColumnSource>& sources) {
    const JsonNode* written = nullptr;
    for (size_t i = 0; i < sources.size(); ++i) {
      const ScannedColumn& scanned = table_.columns[i];
      if (!sources[i].needs_spelling()) continue;
      Spelling spelling{scanned.position == kNoPosition || fields_[scanned.position].is_absent};
      if (sources[i].is_inexact && !spelling.is_omitted &&
          fields_[scanned.position].json_looks != 0) {
        if (written == nullptr) written = tree_.parse(reader_->row_text().text);
        spelling.json = written_value(written, scanned.name_in_file.value_or(""));
      }
      append_spelling(cell, sources[i].column.name, spelling);
    }
  }

 private:
  const TableJob& job_;
  const TableScan& table_;
  const Schema& schema_;
  std::unique_ptr<TableReader> reader_;
  std::vector<std::unique_ptr<TableReader>> sides_;
  std::vector<size_t> absent_;
  std::vector<TableField> side_row_;
  std::vector<TableField> fields_;  // The table's own, and then one for each side file.
  JsonTree tree_;
};

// About what a column's values take in the pages, erring low.
uint64_t stored_bytes(const Column& column, const ScannedColumn& scanned, uint64_t rows) {
  const uint64_t keys = column.is_array() ? 0 : rows * (column.name.size() + 2);
  if (!column.is_number()) return keys + scanned.text_bytes;
  // A byte holds two or three digits.
  if (column.is_integer()) return keys + scanned.text_bytes / 3;
  return keys + (column.is_array() ? scanned.list_elements : rows) * element_size(column.type);
}

// The second pass over all the tables, one after the other.
class TableSource final : public RowSource {
 public:
  TableSource(TableJob job, std::vector<TableScan> tables, Schema schema,
              const SourceFeatures& features, uint64_t largest_record)
      : job_(std::move(job)),
        tables_(std::move(tables)),
        schema_(std::move(schema)),
        sources_(sources_of(schema_, features)),
        largest_record_(largest_record) {
    for (const TableScan& table : tables_) {
      starts_.push_back(starts_.back() + table.rows);
      uint64_t bytes = 0;
      for (size_t i = 0; i < schema_.columns.size(); ++i) {
        bytes += stored_bytes(schema_.columns[i], table.columns[i], table.rows);
      }
      row_bytes_.push_back(2 * kLengthSize + bytes / table.rows);
    }
  }

  uint64_t size() const override { return starts_.back(); }
  uint64_t bytes_of(uint64_t row) const override { return row_bytes_[table_of(row)]; }
  uint64_t largest_record() const override { return largest_record_; }
  bool is_parallel() const override { return false; }

  void read(uint64_t first, uint64_t end, const Sink& sink) const override {
    Row row;
    for (uint64_t number = first; number < end; ++number) {
      const size_t table = table_of(number);
      in_context(tables_[table].files.path, [&] { read_row(table, number, row); });
      sink(row);
    }
  }

  void read_cells(uint64_t first, uint64_t end, const CellSink& sink) const override {
    const bool is_spelled = std::ranges::any_of(sources_, &ColumnSource::needs_spelling);
    std::vector<std::optional<ValueView>> cells(schema_.columns.size() + (is_spelled ? 1 : 0));
    std::string spellings;
    read(first, end, [&](const Row& row) {
      std::ranges::transform(row, cells.begin(), view_of);
      for (const size_t column : rows_->absent()) cells[column].reset();
      if (is_spelled) {
        spellings.clear();
        rows_->append_spellings(spellings, sources_);
        cells.back() = spellings;
      }
      sink(first++, cells);
    });
  }

 private:
  size_t table_of(uint64_t row) const {
    return std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  }

  void read_row(size_t table, uint64_t number, Row& row) const {
    if (!rows_ || next_ > number || next_ <= starts_[table]) {
      rows_.emplace(job_, tables_[table], schema_);
      next_ = starts_[table];
    }
    for (; next_ <= number; ++next_) {
      if (!rows_->next(row)) fail_changed();
    }
    if (next_ == starts_[table + 1]) rows_->require_unchanged();
  }

  TableJob job_;
  std::vector<TableScan> tables_;
  Schema schema_;
  std::vector<ColumnSource> sources_;
  uint64_t largest_record_;
  std::vector<uint64_t> starts_ = {0};
  std::vector<uint64_t> row_bytes_;
  // Ranges are asked for in order, so each goes on where the last one ended.
  mutable std::optional<TableRows> rows_;
  mutable uint64_t next_ = 0;
};

// The whole-number query ids of a set, sorted.
std::vector<int64_t> query_ids_of(const Dataset& set) {
  std::vector<int64_t> ids;
  const auto column = set.schema().find(kGroupColumn);
  if (!column || !is_single_valued(set.schema().columns[*column])) return ids;
  const Type type = set.schema().columns[*column].type;
  set.scan(*column, [&](uint64_t /*sample*/, const ValueView& value) {
    const auto id = parse_integer(value_text(type, value));
    if (id && (ids.empty() || ids.back() != *id)) ids.push_back(*id);
  });
  std::ranges::sort(ids);
  return ids;
}

// Runs the step on each table, and moves those for which it throws to the rejected.
void keep_passing(std::vector<TableScan>& tables, TablePlan& plan,
                  const std::function<void(TableScan&)>& step) {
  std::vector<TableScan> passed;
  for (TableScan& table : tables) {
    try {
      step(table);
      passed.push_back(std::move(table));
    } catch (const DataError& error) {
      plan.rejected.push_back({table.files.path, error.what()});
    }
  }
  tables = std::move(passed);
}

std::vector<TableScan> scan_tables(TableJob job, TablePlan& plan) {
  std::vector<TableScan> tables(job.tables.size());
  for (size_t i = 0; i < tables.size(); ++i) tables[i].files = job.tables[i];
  std::vector<std::string> names;
  if (job.schema) names = column_names(*job.schema);
  uint64_t rows = 0;
  keep_passing(tables, plan, [&](TableScan& table) {
    scan_table(job, rows, table);
    add_defaults(job.defaults, names, table);
    if (table.columns.size() > kMaxColumns)
      refuse("more columns than the limit of {}", kMaxColumns);
    if (names.empty()) {
      for (const ScannedColumn& column : table.columns) names.push_back(column.name);
    }
    match_columns(table, names, job.set.has_absent_values());
    rows += table.rows;
    job.options.set_has_decimal_commas |= table.has_decimal_commas;
  });
  return tables;
}

// Converts every row, to name the first that does not fit. Returns the largest record.
uint64_t try_rows(const TableJob& job, const TableScan& table, const Schema& schema) {
  const RowMeter measure = job.set.meter(schema);
  TableRows rows(job, table, schema);
  uint64_t largest = 0;
  for (Row row; rows.next(row);) {
    const auto [raw, blob] = measure(row);
    largest = std::max({largest, raw, blob});
    if (largest > job.page_size) {
      refuse("line {}: the row takes {}, but a page holds {}", rows.line(), size_text(largest),
             size_text(job.page_size));
    }
  }
  return largest;
}

// Most tables are known from their scan to fit, and are spared another pass.
uint64_t largest_record(const TableJob& job, const TableScan& table, const Schema& schema) {
  constexpr uint64_t kOverhead = 32;  // For each column: tags, lengths and a whole number.
  uint64_t bound = table.record_bound + kOverhead;
  for (const Column& column : schema.columns) bound += column.name.size() + kOverhead;
  bool is_sure = bound <= job.page_size;
  for (size_t i = 0; is_sure && i < schema.columns.size(); ++i) {
    const Column& column = schema.columns[i];
    const ScannedColumn& scanned = table.columns[i];
    const bool is_shifted = table.query_shift != 0 && scanned.position == table.queries->position;
    is_sure = surely_holds(column, scanned) && !(is_shifted && column.is_float());
    if (scanned.guess.has_gaps() || scanned.guess.may_be_infinite())
      is_sure &= !column.is_float() || std::ranges::count(schema.index, column.name) == 0;
  }
  return is_sure ? bound : try_rows(job, table, schema);
}

void require_no_empty_lists(const TableScan& table, const Schema& schema) {
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const ScannedColumn& column = table.columns[i];
    if (!schema.columns[i].is_array() || !column.has_empty_list()) continue;
    refuse(
        "line {0}, column {1}: the list is empty, which MindSpore's MindDataset misreads; "
        "--default '{1}=[0]' fills it, and --default '{1}=[]' stores it as it is",
        column.first_empty_list, column.written_name);
  }
}

// What a user might not expect of how a column is stored; empty if nothing.
std::string_view surprise(const Column& column, const ScannedColumn& scanned) {
  const TypeGuess& guess = scanned.guess;
  if (column.type == Type::kString && !scanned.fixed && guess.has_only_amounts())
    return "kept amounts such as $5 or 7% as text";
  if (column.type == Type::kString && !scanned.fixed && scanned.list_elements > 0)
    return "kept lists as JSON text, since some are missing, empty or of other shapes";
  if (column.is_number() && guess.has_thousands())
    return "read numbers with thousands separators; --categorical keeps them as text";
  if (!column.is_float() || !guess.has_gaps()) return "";
  if (guess.has_gap_marks())
    return "took words such as ? for gaps; --categorical keeps them as text";
  return guess.has_numbers() ? "" : "stored as NaN, having no values";
}

SourceFeatures features_of_tables(const std::vector<TableScan>& tables, const Schema& schema) {
  SourceFeatures features;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    ScannedColumn all = tables[0].columns[i];
    uint64_t rows = tables[0].rows;
    for (const TableScan& table : std::span(tables).subspan(1)) {
      all.json_looks |= table.columns[i].json_looks;
      all.json_values += table.columns[i].json_values;
      rows += table.rows;
    }
    if (all.position == kNoPosition && tables.size() == 1) continue;
    features.columns[schema.columns[i].name] =
        std::make_shared<const ColumnSource>(table_column_source(schema.columns[i], all, rows));
  }
  return features;
}

std::vector<std::string> table_notes(const TableScan& table, const Schema& schema) {
  std::map<std::string_view, std::vector<std::string>> columns;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const Column& column = schema.columns[i];
    const ScannedColumn& scanned = table.columns[i];
    const std::string_view what = surprise(column, scanned);
    if (scanned.filled > 0) {
      columns["filled in the default"].push_back(
          fmt::format("{} ({})", column.name, count_of(scanned.filled, "row")));
    }
    if (scanned.position == kNoPosition && !scanned.fallback)
      columns["left without values"].push_back(column.name);
    if (!what.empty()) columns[what].push_back(column.name);
  }
  std::vector<std::string> notes = table.notes;
  for (const auto& [what, names] : columns)
    notes.push_back(fmt::format("{}: {}", what, some_of(names)));
  if (table.query_shift != 0) {
    notes.push_back(fmt::format("added {} to its query ids, to keep them apart from earlier ones",
                                table.query_shift));
  }
  return notes;
}

}  // namespace

TablePlan plan_tables(TableJob job) {
  if (job.schema) job.options.columns_of_set = job.schema->columns.size();
  TablePlan plan;
  plan.schema = job.schema;
  std::vector<TableScan> tables = scan_tables(job, plan);
  if (!plan.schema) {
    const std::vector<TypeGuess> guesses = merged_guesses(tables);
    keep_passing(tables, plan, [&](TableScan& table) { require_clear_types(table, guesses); });
  }
  if (!plan.schema && !tables.empty()) plan.schema = infer_schema(tables);
  const Schema schema = plan.schema.value_or(Schema{});

  std::optional<std::vector<int64_t>> query_ids;
  uint64_t largest = 0;
  keep_passing(tables, plan, [&](TableScan& table) {
    require_no_empty_lists(table, schema);
    if (table.queries && !query_ids) query_ids = query_ids_of(job.set);
    if (table.queries) table.query_shift = claim_query_ids(*table.queries, *query_ids);
    largest = std::max(largest, largest_record(job, table, schema));
    plan.has_decimal_commas |= table.has_decimal_commas;
    for (const std::string& note : table_notes(table, schema)) {
      plan.notes.push_back(fmt::format("{}: {}", table.files.path, note));
    }
  });
  if (tables.empty()) plan.schema = job.schema;
  if (job.keeps_nulls && !tables.empty()) plan.features = features_of_tables(tables, schema);
  plan.rows = std::make_unique<TableSource>(job, std::move(tables), schema, plan.features, largest);
  return plan;
}

}  // namespace shardfs
