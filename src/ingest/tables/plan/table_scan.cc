#include "ingest/tables/plan/table_scan.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "ingest/folders/listing.h"
#include "ingest/tables/read/table_reader.h"

namespace shardfs {
namespace {

constexpr uint64_t kRowsPerReport = 4096;

uint64_t list_length(const TableField& list) {
  return std::accumulate(list.shape.begin(), list.shape.end(), uint64_t{1}, std::multiplies());
}

// The most bytes that these values can take in a page, beyond a fixed amount for each.
uint64_t record_bound(const std::vector<TableField>& fields) {
  constexpr uint64_t kNumber = 9;
  uint64_t bytes = 0;
  for (const TableField& field : fields) {
    bytes += field.text.size();
    if (field.kind != FieldKind::kList) continue;
    // An element is a number in an array, or has brackets around it in a string.
    bytes += (list_length(field) + 1) * (kNumber + 2 * field.shape.size());
  }
  return bytes;
}

void observe_query(const TableField& field, std::optional<QueryIds>& queries) {
  const auto id = parse_integer(field.text);
  if (!id || std::to_string(*id) != field.text) {
    queries.reset();
  } else if (queries->ids.empty() || queries->ids.back() != *id) {
    queries->ids.push_back(*id);
  }
}

bool may_meet_other_queries(const TableJob& job) {
  return job.set.size() > 0 || job.tables.size() > 1;
}

std::optional<QueryIds> find_queries(const TableJob& job, const TableReader& reader) {
  if (!may_meet_other_queries(job)) return std::nullopt;
  if (const auto choice = job.options.roles.find(kGroupColumn); choice != job.options.roles.end()) {
    return QueryIds{chosen_column(reader.names(), kGroupColumn, choice->second), false};
  }
  if (const auto position = reader.query_column()) return QueryIds{*position, true};
  return std::nullopt;
}

bool will_be_label(const TableOptions& options, const TableReader& reader, size_t position) {
  const std::string& name = reader.names()[position];
  if (const auto choice = options.roles.find(kLabelColumn); choice != options.roles.end())
    return mend_name(choice->second) == name || choice->second == std::to_string(position);
  return reader.has_names() ? equal_ignoring_case(name, kLabelColumn) : position == 0;
}

void add_new_columns(const TableJob& job, const TableReader& reader, TableScan& scan) {
  for (size_t i = scan.columns.size(); i < reader.names().size(); ++i) {
    ScannedColumn column{.name = reader.names()[i], .position = i, .fixed = reader.fixed_column(i)};
    if (reader.has_names()) column.name_in_file = reader.written_names()[i];
    column.is_label = will_be_label(job.options, reader, i);
    auto given = job.defaults.find(column.name);
    if (given == job.defaults.end() && column.is_label)
      given = job.defaults.find(std::string(kLabelColumn));
    if (given != job.defaults.end()) {
      column.fallback = default_field(given->second);
      column.filled = scan.rows;
    }
    if (scan.rows > 0 && (column.fallback || !job.keeps_nulls))
      column.observe(column.fallback.value_or(TableField{}), 1);
    scan.columns.push_back(std::move(column));
  }
}

void scan_rows(const TableJob& job, TableReader& reader, uint64_t rows_before, TableScan& scan) {
  for (std::vector<TableField> row; reader.next(row);) {
    if (row.size() > scan.columns.size()) add_new_columns(job, reader, scan);
    if (scan.rows == 0) scan.queries = find_queries(job, reader);
    const uint64_t line = reader.line();
    for (size_t i = 0; i < row.size(); ++i) {
      ScannedColumn& column = scan.columns[i];
      column.observe_json(row[i]);
      if (column.is_filled_in(row[i])) {
        row[i] = *column.fallback;
        ++column.filled;
      }
      if (!job.makes_absent(row[i])) column.observe(row[i], line);
    }
    if (scan.queries) observe_query(row[scan.queries->position], scan.queries);
    scan.record_bound = std::max(scan.record_bound, record_bound(row));
    if (++scan.rows % kRowsPerReport == 0 && job.progress) {
      job.progress("reading", rows_before + scan.rows, 0);
    }
  }
  if (scan.rows == 0) refuse("the table has no rows");
  scan.own_fields = scan.columns.size();
  if (const auto position = reader.query_column()) scan.columns[*position].has_role = true;
  scan.has_names = reader.has_names();
  scan.has_decimal_commas = reader.has_decimal_commas();
  scan.notes = reader.notes();
}

void scan_side_file(const TableJob& job, const TextFile& file, std::string_view path,
                    TableScan& scan) {
  const auto side = open_side_file(file, path);
  ScannedColumn column{.name = side->names()[0], .position = scan.columns.size(), .has_role = true};
  const bool is_queries = column.name == kGroupColumn;
  if (is_queries && may_meet_other_queries(job)) scan.queries = QueryIds{column.position, true};
  std::vector<TableField> row;
  uint64_t rows = 0;
  uint64_t bound = 0;
  for (; rows <= scan.rows && side->next(row); ++rows) {
    column.observe(row[0], rows + 1);
    if (is_queries && scan.queries) observe_query(row[0], scan.queries);
    if (!is_queries && !column.fixed) column.fixed = Column{"", Type::kFloat64, row[0].shape};
    bound = std::max(bound, record_bound(row));
  }
  if (rows != scan.rows) {
    refuse("the table has {}, but {} covers {}", count_of(scan.rows, "row"), base_name(path),
           rows > scan.rows ? "more" : std::to_string(rows));
  }
  scan.record_bound += bound;
  scan.columns.push_back(std::move(column));
}

ScannedColumn* find_column(TableScan& scan, std::string_view name) {
  const auto found = std::ranges::find(scan.columns, name, &ScannedColumn::name);
  return found == scan.columns.end() ? nullptr : &*found;
}

void rename(ScannedColumn& column, std::string name, TableScan& scan) {
  scan.notes.push_back(fmt::format("stored column {} as {}", column.name, name));
  column.name = std::move(name);
}

void give_role(ScannedColumn& column, std::string_view role, TableScan& scan) {
  if (column.has_role && column.name != role)
    refuse("one column cannot be both {} and {}", column.name, role);
  column.has_role = true;
  if (column.name == role) return;
  if (ScannedColumn* namesake = find_column(scan, role)) {
    if (namesake->position >= scan.own_fields) refuse("both --{} and a side file give it", role);
    std::string aside = std::string(role) + "_2";
    while (find_column(scan, aside) != nullptr) aside += "_2";
    rename(*namesake, aside, scan);
  }
  rename(column, std::string(role), scan);
}

}  // namespace

size_t chosen_column(const std::vector<std::string>& names, std::string_view option,
                     const std::string& choice) {
  const auto named = std::ranges::find(names, mend_name(choice));
  if (named != names.end()) return named - names.begin();
  const auto position = parse_integer<size_t>(choice);
  if (position && *position < names.size()) return *position;
  refuse("--{}: no column {}; counted from 0, the columns are {}", option, quote(choice),
         some_of(names));
}

void apply_column_options(const TableOptions& options, TableScan& scan) {
  std::vector<std::string> names;
  for (size_t i = 0; i < scan.own_fields; ++i) names.push_back(scan.columns[i].name);
  const auto chosen = [&](std::string_view option, const std::string& choice) -> ScannedColumn& {
    return scan.columns[chosen_column(names, option, choice)];
  };

  // An ignored column loses its name first, so that it is in no other's way.
  for (const std::string& choice : options.ignore) chosen("ignore", choice).name.clear();
  for (const std::string& choice : options.categorical) {
    chosen("categorical", choice).fixed = Column{"", Type::kString};
  }
  for (const std::string_view role : kRoleColumns) {
    const auto choice = options.roles.find(role);
    if (choice == options.roles.end()) continue;
    ScannedColumn& column = chosen(role, choice->second);
    if (column.name.empty()) refuse("the {} column is also ignored", role);
    give_role(column, role, scan);
  }
  std::erase_if(scan.columns, [](const ScannedColumn& column) { return column.name.empty(); });
  if (scan.columns.empty()) refuse("the table has no columns to store");

  for (ScannedColumn& side : scan.columns) {
    if (side.position >= scan.own_fields && find_column(scan, side.name) != &side) {
      refuse("both a column and a side file give the {}; --ignore the column", side.name);
    }
  }
  // As in LightGBM, a table without a header starts with its label.
  if (!scan.has_names && !options.roles.contains(kLabelColumn) && !scan.columns[0].has_role) {
    scan.columns[0].name = kLabelColumn;
  }
}

void ScannedColumn::observe(const TableField& field, uint64_t line) {
  text_bytes += field.text.size();
  guess.observe(field, line);
  if (field.kind == FieldKind::kList) {
    list_elements += list_length(field);
    if (field.text.empty() && first_empty_list == 0) first_empty_list = line;
  } else if (first_gap == 0 && (guess.has_gaps() || field.text.empty()) && is_gap(field)) {
    first_gap = line;
  }
}

bool ScannedColumn::is_filled_in(const TableField& field) const {
  if (!fallback) return false;
  if (field.is_absent || (fallback->kind == FieldKind::kList && field.text.empty())) return true;
  return is_label && is_gap(field);
}

bool ScannedColumn::lacks_a_class() const {
  return is_label && first_gap > 0 && !fixed && !fallback && !guess.is_text() &&
         !guess.has_fractions();
}

TableField default_field(const std::string& text) {
  TableField list;
  if (text.starts_with('[')) refusal_of([&] { list = parse_json_field(text); });
  return list.kind == FieldKind::kList ? list : TableField{text};
}

int64_t claim_query_ids(const QueryIds& queries, std::vector<int64_t>& in_use) {
  const auto is_used = [&](int64_t id) { return std::ranges::binary_search(in_use, id); };
  int64_t shift = 0;
  if (!in_use.empty() && (queries.is_renumbered || std::ranges::any_of(queries.ids, is_used))) {
    const auto [least, most] = std::ranges::minmax(queries.ids);
    int64_t last = 0;
    if (__builtin_sub_overflow(in_use.back(), least, &shift) ||
        __builtin_add_overflow(shift, 1, &shift) || __builtin_add_overflow(most, shift, &last)) {
      refuse("its query ids are in use, and too large to be moved past the others");
    }
  }
  for (const int64_t id : queries.ids) in_use.push_back(id + shift);
  std::ranges::sort(in_use);
  return shift;
}

bool TableJob::makes_absent(TableField& field) const {
  if (!keeps_nulls) return false;
  if (field.json_looks != 0) spell_out_nan(field);
  return field.is_absent || field.is_null;
}

void scan_table(const TableJob& job, uint64_t rows_before, TableScan& scan) {
  const auto open = [&](const std::string& path) {
    TextFile file = job.open(path);
    scan.stamps[path] = file.bytes->status();
    return file;
  };
  scan_rows(job, *TableReader::open(open(scan.files.path), job.options), rows_before, scan);
  for (const std::string& path : scan.files.side_files) scan_side_file(job, open(path), path, scan);
  apply_column_options(job.options, scan);
}

void add_defaults(const std::map<std::string, std::string>& defaults,
                  const std::vector<std::string>& wanted, TableScan& scan) {
  for (const auto& [name, text] : defaults) {
    scan.record_bound += text.size();
    if (std::ranges::count(scan.columns, name, &ScannedColumn::name) > 0) continue;
    if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
    if (!wanted.empty() && !scan.has_names && scan.columns.size() >= wanted.size()) continue;
    ScannedColumn column{.name = name,
                         .position = kNoPosition,
                         .has_role = true,
                         .fallback = default_field(text),
                         .filled = scan.rows};
    column.guess.observe(*column.fallback);
    column.text_bytes = text.size() * scan.rows;
    scan.columns.push_back(std::move(column));
  }
}

}  // namespace shardfs
