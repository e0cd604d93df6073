#include "ingest/tables/shards/table_shard.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <map>
#include <mutex>
#include <unordered_map>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "formats/common/file_set.h"
#include "formats/common/shard_names.h"

namespace shardfs {
namespace {

// A row's entries hold only what its text does not tell, so most rows have none.
enum RowTag : uint8_t {
  kConvertedText = 1,  // The row itself, if the file is in another encoding.
  kSideValue,
  kFirstKind,  // This plus a FieldKind, for a separated value that the rest of the file explains.
};

void observe_value(ShardColumn& column, const TableField& field, uint64_t line) {
  column.observe_json(field);
  if (field.is_absent || field.is_null) return;
  column.observe(field, line);
  if (!lacks_number(field)) ++column.sure_values;
}

void observe_row(const TableReader& reader, std::vector<TableField>& row,
                 std::vector<ShardColumn>& columns) {
  const bool is_json = reader.syntax().language == RowSyntax::kJson;
  const uint64_t line = reader.line();
  columns.resize(row.size());
  for (size_t i = 0; i < row.size(); ++i) {
    if (is_json) spell_out_nan(row[i]);
    observe_value(columns[i], row[i], line);
  }
}

void name_columns(const TableReader& reader, std::vector<ShardColumn>& columns) {
  columns.resize(reader.names().size());
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].name = reader.written_names()[i];
    columns[i].fixed = reader.fixed_column(i);
    columns[i].has_role = reader.query_column() == i;
  }
}

// Some consecutive rows, which one thread has read.
struct ScannedPart {
  std::vector<ShardColumn> columns;
  std::vector<StreamRange> rows;
  std::map<std::string_view, RowNote> notes;
  std::optional<Error> error;  // What ended it early.
};

void scan_part(TableReader& reader, ScannedPart& part) {
  try {
    for (std::vector<TableField> row; reader.next(row);) {
      observe_row(reader, row, part.columns);
      part.rows.push_back({reader.row_text().position, reader.row_text().text.size()});
    }
  } catch (const DataError& error) {
    const bool is_whole =
        reader.row_text().text.ends_with('\n') || reader.row_text().text.ends_with('\r');
    part.error = error;
    if (!is_whole)
      part.error = Error(EIO, fmt::format("cut short or wrong at its end: {}", error.what()),
                         Error::Kind::kDamaged);
  }
  name_columns(reader, part.columns);
  part.notes = reader.row_notes();
}

class TableScanner {
 public:
  TableScanner(ShardScan& scan, const std::vector<ShardBytes>& side_files)
      : scan_(scan), side_files_(side_files) {}

  void run(const TableOptions& options, size_t threads) {
    const TextFile file(scan_.stream().shared_file(), options.encoding);
    std::optional<Error> fault;
    try {
      // An empty shard suits any columns.
      if (!LineReader(file).next_piece().empty()) read(*TableReader::open(file, options), threads);
    } catch (const DataError& error) {
      fault = error;
    }
    scan_.summary().own = saved();
    if (!fault) return;
    // Text that is wrong may only show that the compressed bytes are.
    if (const std::string why = scan_.stream().corruption(); !why.empty())
      return scan_.give_up_samples(why + ", so any of its rows may be wrong");
    rethrow(*fault);
  }

 private:
  void read(TableReader& reader, size_t threads) {
    shard_.syntax = reader.syntax();
    shard_.has_names = reader.has_names();
    if (reader.has_parts() && reader.is_utf8_file() && side_files_.empty())
      return read_in_parts(reader, threads);
    try {
      read_in_order(reader);
    } catch (const DataError&) {
      end_in_order(reader);
      throw;
    }
    end_in_order(reader);
  }

  void read_in_order(TableReader& reader) {
    std::vector<std::unique_ptr<TableReader>> sides;
    for (const ShardBytes& file : side_files_) {
      sides.push_back(open_side_file(file, file->path()));
      side_columns_.push_back({{.name = sides.back()->names()[0], .has_role = true}});
    }
    std::string entries;
    std::vector<TableField> side_row;
    for (std::vector<TableField> row; reader.next(row); entries.clear()) {
      observe_row(reader, row, shard_.columns);
      if (const auto position = reader.query_column()) observe_query(row[*position]);
      const auto [position, text] = reader.row_text();
      if (!reader.is_utf8_file()) append_entry(entries, {0, kConvertedText, text});
      for (uint32_t i = 0; shard_.syntax.language == RowSyntax::kSeparated && i < row.size(); ++i) {
        if (row[i].kind != FieldKind::kUntyped)
          append_entry(entries,
                       {i, static_cast<uint8_t>(kFirstKind + static_cast<uint8_t>(row[i].kind))});
      }
      for (uint32_t i = 0; i < sides.size(); ++i) {
        if (!sides[i]->next(side_row))
          refuse("the table has more rows than the {} that {} covers", scan_.samples(),
                 base_name(side_files_[i]->path()));
        observe_side(side_columns_[i], side_row[0]);
        append_entry(entries, {i, kSideValue, side_row[0].text});
      }
      scan_.add({reader.is_utf8_file() ? StreamRange{position, text.size()} : StreamRange{},
                 {},
                 entries});
    }
    for (size_t i = 0; i < sides.size(); ++i) {
      if (sides[i]->next(side_row))
        refuse("the table has {}, but {} covers more", count_of(scan_.samples(), "row"),
               base_name(side_files_[i]->path()));
    }
  }

  void end_in_order(const TableReader& reader) {
    name_columns(reader, shard_.columns);
    for (const std::string& note : reader.file_notes()) scan_.note(note, "");
    add_notes(reader.row_notes());
  }

  void observe_side(ShardColumn& column, const TableField& field) {
    observe_value(column, field, scan_.samples() + 1);
    if (column.name == kGroupColumn) return observe_query(field);
    if (!column.fixed) column.fixed = Column{"", Type::kFloat64, field.shape};
  }

  void observe_query(const TableField& field) {
    const int64_t id = parse_integer(field.text).value_or(0);
    if (!shard_.queries) shard_.queries = QueryIds{0, true, {id, id}};
    std::vector<int64_t>& ids = shard_.queries->ids;
    ids = {std::min(ids[0], id), std::max(ids[1], id)};
  }

  // One thread at a time reads or decompresses, while the others parse what they took before.
  void read_in_parts(TableReader& reader, size_t threads) {
    std::mutex taking;
    std::mutex adding;
    std::atomic<bool> is_over = false;
    uint64_t taken = 0;
    uint64_t added = 0;
    std::map<uint64_t, ScannedPart> waiting;
    const auto scan_next = [&] {
      check_interrupt();
      ScannedPart part;
      std::unique_ptr<TableReader> part_reader;
      std::unique_lock turn(taking);
      const uint64_t number = taken++;
      try {
        part_reader = is_over ? nullptr : reader.next_part();
      } catch (const DataError& error) {
        part.error = error;
      }
      if (!part_reader) is_over = true;
      turn.unlock();
      if (part_reader) scan_part(*part_reader, part);
      const std::lock_guard lock(adding);
      waiting.emplace(number, std::move(part));
      // A part that throws is not counted, so none after it is added.
      for (; waiting.contains(added); ++added) add_part(waiting.extract(added).mapped());
    };
    parallel_for(threads, threads, [&](size_t /*thread*/) {
      try {
        while (!is_over) scan_next();
      } catch (...) {
        is_over = true;
        throw;
      }
    });
  }

  void add_part(const ScannedPart& part) {
    for (const ShardColumn& column : part.columns) {
      const auto [entry, is_new] = positions_.try_emplace(column.name, shard_.columns.size());
      if (positions_.size() > kMaxColumns) refuse("more columns than the limit of {}", kMaxColumns);
      if (is_new) shard_.columns.push_back({{.name = column.name}});
      shard_.columns[entry->second].merge(column);
    }
    for (const StreamRange row : part.rows) scan_.add({row, {}, {}});
    add_notes(part.notes);
    if (part.error) rethrow(*part.error);
  }

  void add_notes(const std::map<std::string_view, RowNote>& notes) {
    for (const auto& [what, note] : notes)
      scan_.note(what, fmt::format("line {}", note.first_line), note.rows);
  }

  // TableShard::of() reads it.
  std::string saved() const {
    std::string out;
    const auto put = [&](std::initializer_list<uint64_t> numbers) {
      for (const uint64_t number : numbers) append_varint(out, number);
    };
    put({shard_.syntax.language, static_cast<uint8_t>(shard_.syntax.separator),
         shard_.syntax.has_quoting, shard_.has_names, shard_.columns.size(),
         shard_.queries.has_value()});
    for (const int64_t id : shard_.queries.value_or(QueryIds()).ids) append_varint(out, id);
    for (const auto* columns : {&shard_.columns, &side_columns_}) {
      for (const ShardColumn& column : *columns) {
        append_sized(out, column.name);
        column.guess.save(out);
        put({column.sure_values, column.text_bytes, column.first_empty_list, column.json_values,
             column.json_looks, column.has_role, column.fixed.has_value()});
        if (!column.fixed) continue;
        put({static_cast<uint64_t>(column.fixed->type), column.fixed->shape.size()});
        for (const int64_t length : column.fixed->shape) append_varint(out, length);
      }
    }
    return out;
  }

  ShardScan& scan_;
  const std::vector<ShardBytes>& side_files_;
  TableShard shard_;
  std::vector<ShardColumn> side_columns_;
  std::unordered_map<std::string, size_t> positions_;  // Of the columns that parts have named.
};

// They are LightGBM's, which reads neither JSON nor compressed tables. Looking for them beside
// those would cost a server three requests for each shard.
std::vector<ShardBytes> side_files_of(const ByteSource& table) {
  std::vector<ShardBytes> files;
  const std::string& path = table.path();
  if (table.is_remote() && (without_compression_suffix(path) != path ||
                            table_extension(path).find("json") != std::string::npos))
    return files;
  for (const std::string_view suffix : kSideFileSuffixes) {
    const std::string side = path + std::string(suffix);
    if (names_file(side, table.context())) files.push_back(open_pooled(side, table.context()));
  }
  return files;
}

}  // namespace

void ShardColumn::merge(const ShardColumn& other) {
  guess.merge(other.guess);
  sure_values += other.sure_values;
  text_bytes += other.text_bytes;
  json_looks |= other.json_looks;
  json_values += other.json_values;
  if (first_empty_list == 0) first_empty_list = other.first_empty_list;
  if (!fixed) fixed = other.fixed;
  has_role |= other.has_role;
}

TableShard TableShard::of(const ScannedShard& shard) {
  std::string_view bytes = shard.summary().own;
  const auto number = [&] { return take_varint(bytes); };
  const auto integer = [&] { return static_cast<int64_t>(number()); };
  TableShard table;
  table.syntax = {static_cast<RowSyntax::Language>(number()), static_cast<char>(number()),
                  number() != 0};
  table.has_names = number() != 0;
  table.own_fields = number();
  if (number() != 0) table.queries = QueryIds{0, true, {integer(), integer()}};
  while (!bytes.empty()) {
    ShardColumn& column = table.columns.emplace_back();
    column.name = take_sized(bytes);
    column.guess = TypeGuess::load(bytes);
    for (uint64_t* count :
         {&column.sure_values, &column.text_bytes, &column.first_empty_list, &column.json_values})
      *count = number();
    column.json_looks = number();
    column.has_role = number() != 0;
    if (table.queries && column.has_role && column.name == kGroupColumn)
      table.queries->position = table.columns.size() - 1;
    if (number() == 0) continue;
    Column& fixed = column.fixed.emplace(Column{"", static_cast<Type>(number())});
    for (uint64_t left = number(); left > 0; --left) fixed.shape.push_back(integer());
  }
  return table;
}

ShardScanner table_scanner(const ByteSource& file, const TableOptions& options, size_t threads) {
  constexpr uint64_t kSmallFile = 64 << 10;
  if (file.status().size < kSmallFile) threads = 1;
  const std::vector<ShardBytes> side_files = side_files_of(file);
  const auto yes_or_no = [](std::optional<bool> given) { return given ? *given ? 'y' : 'n' : '?'; };
  // It has all that changes what a scan finds.
  std::string name = fmt::format(
      "table 2 {} {} {} {} {} {} {} {} {}", table_extension(file.path()), options.encoding,
      options.format, options.separator ? int{*options.separator} : INT_MIN,
      options.decimal.value_or('?'), yes_or_no(options.header), yes_or_no(options.quotes),
      static_cast<int>(options.odd_rows), join(options.missing, "\n"));
  uint64_t side_version = 0;
  for (const ShardBytes& side : side_files) {
    side_version += side->status().version;
    const bool is_telling = has_telling_stamp(side->status(), side->is_remote());
    name += fmt::format(" {} {}", extension_of(side->path()),
                        is_telling ? stamp_of(side->status()) : random_token());
  }
  return {name,
          [path = file.path()](std::string_view start) { return compression_of_text(start, path); },
          [=](ShardScan& scan) { TableScanner(scan, side_files).run(options, threads); },
          side_version};
}

ShardRowReader::ShardRowReader(const TableShard& shard, const ShardStream& stream,
                               const TableOptions& options)
    : shard_(shard), stream_(stream), options_(options) {
  if (shard.syntax.language == RowSyntax::kSeparated) split_ = csv_splitter(shard.syntax);
  if (shard.syntax.language == RowSyntax::kLibsvm) split_ = libsvm_splitter();
  if (split_) return;
  std::vector<std::string> keys;
  for (size_t i = 0; i < shard.own_fields; ++i) keys.push_back(shard.columns[i].name);
  split_ = json_splitter(keys);
}

std::string_view ShardRowReader::text(const SampleOffsets& sample, StreamWindow& window) const {
  std::string_view entries = sample.entries;
  return sample.extent.size > 0 ? window.read(stream_, sample.extent) : take_entry(entries).text;
}

void ShardRowReader::read(const SampleOffsets& sample, StreamWindow& window,
                          std::vector<TableField>& row) const {
  std::string_view entries = sample.entries;
  split_(text(sample, window), row);
  if (sample.extent.size == 0) take_entry(entries);
  if (row.size() < shard_.own_fields) damaged("the row is no longer as it was scanned");
  row.resize(shard_.own_fields);
  if (shard_.syntax.language != RowSyntax::kSeparated) mark_missing(options_.missing, row);
  if (shard_.syntax.language == RowSyntax::kJson) std::ranges::for_each(row, spell_out_nan);
  while (!entries.empty()) {
    const SampleEntry entry = take_entry(entries);
    if (entry.tag == kSideValue) {
      const int64_t count = std::ranges::count(entry.text, ',') + 1;
      row.push_back(count > 1 ? TableField{std::string(entry.text), FieldKind::kList, {count}}
                              : TableField{std::string(entry.text)});
      continue;
    }
    TableField& field = row.at(entry.field);
    field.kind = static_cast<FieldKind>(entry.tag - kFirstKind);
    // A separated value is marked as text if a guard for spreadsheets was taken off it.
    if (field.kind == FieldKind::kText) field.text = std::string(without_guard(field.text));
  }
}

}  // namespace shardfs
