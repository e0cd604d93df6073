#include "ingest/tables/shards/table_format.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/value.h"
#include "formats/common/shard_names.h"
#include "formats/resolve/file_roles.h"
#include "ingest/tables/plan/table_sources.h"
#include "ingest/tables/shards/table_columns.h"

namespace shardfs {
namespace {

std::vector<TableShard> tables_of(const ScannedShards& shards) {
  std::vector<TableShard> tables;
  for (const auto& shard : shards) tables.push_back(TableShard::of(*shard));
  return tables;
}

class TableShardCursor;

class TableShardSet final : public ScannedSet {
 public:
  TableShardSet(std::string set_path, ScannedShards scanned, const Settings& settings,
                const PublishedFeatures& features)
      : ScannedSet(std::move(set_path), "", std::move(scanned)),
        options_(settings.table),
        tables_(tables_of(shards())),
        columns_(shards(), tables_, settings, features) {
    add_shards();
    Provenance own;
    for (size_t i = 0; i < columns_.scanned.size(); ++i) {
      const Column& column = columns_.schema.columns[i];
      own.features.columns[column.name] = std::make_shared<const ColumnSource>(
          table_column_source(column, columns_.scanned[i], size()));
    }
    set_provenance(std::move(own));
    // Only the set's own guesses are needed from here on, and those of many shards take room.
    for (TableShard& table : tables_) {
      for (ShardColumn& column : table.columns) column.guess = {};
    }
  }

  const ClassNamesByColumn& stated_classes() const { return columns_.classes; }

  std::string format() const override {
    const RowSyntax syntax = std::ranges::max_element(tables_, {}, &TableShard::own_fields)->syntax;
    if (syntax.language == RowSyntax::kSeparated) return syntax.separator == '\t' ? "TSV" : "CSV";
    return syntax.language == RowSyntax::kJson ? "JSON Lines" : "LibSVM";
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = ScannedSet::warnings();
    for (const std::string& note : columns_.notes) lines.push_back(path() + ": " + note);
    return lines;
  }

  // The same files give other values under other settings, or beside other side files.
  std::string fingerprint() const override {
    std::string text = ScannedSet::fingerprint();
    if (text.empty()) return text;
    for (const auto& shard : shards()) text += shard->scanner_name();
    for (size_t i = 0; i < columns_.scanned.size(); ++i) {
      const ScannedColumn& column = columns_.scanned[i];
      text +=
          fmt::format("\n{} {} {} {}", column.name, column.position, describe(schema().columns[i]),
                      column.fallback ? "=" + column.fallback->text : "");
    }
    return text;
  }

  const Schema& schema() const override { return columns_.schema; }
  std::unique_ptr<Cursor> cursor() const override;

  std::function<void()> will_read(std::span<const Cell> cells) const override {
    SampleFinder finder(*this);
    return advise(cells, [&](Cell cell) {
      const StreamRange row = finder.go_to(cell.sample).extent;
      return ShardRange(&finder.stream(), row);
    });
  }

 private:
  friend class TableShardCursor;

  TableOptions options_;
  std::vector<TableShard> tables_;
  TableSetColumns columns_;
};

// It splits a row when a value of it is first wanted, and converts only the values that are.
class TableShardCursor final : public Cursor {
 public:
  explicit TableShardCursor(const TableShardSet& tables)
      : Cursor(tables, true),
        tables_(tables),
        finder_(tables),
        values_(tables.schema().columns.size()) {}

  ValueView value(uint64_t sample, size_t column) override {
    const Column& described = set().schema().columns[column];
    const TableField* field = field_of(sample, column);
    try {
      if (field == nullptr) refuse("it has no {}", described.name);
      if (described.type == Type::kString && field->kind != FieldKind::kList) return field->text;
      auto& [read, converted] = values_[column];
      if (read != reads_) converted = to_value(described, *field);
      read = reads_;
      return view_of(converted);
    } catch (const DataError& error) {
      finder_.go_to(sample);
      finder_.blame(sample, error);
    }
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    return std::get<std::string_view>(value(sample, column)).size();
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return part_of_bytes(value(sample, column), offset, length);
  }

  // A number of one digit and its comma may become eight bytes.
  uint64_t sample_size(uint64_t sample) override {
    const SampleOffsets& row = finder_.go_to(sample);
    const bool has_arrays = std::ranges::any_of(set().schema().columns, &Column::is_array);
    return (row.extent.size + row.entries.size()) * (has_arrays ? 4 : 1) +
           values_.size() * sizeof(uint64_t);
  }

  Spelling spelling(uint64_t sample, size_t column) override {
    const TableField* field = field_of(sample, column);
    const size_t position = tables_.columns_.in_shards[shard_].positions[column];
    if (field == nullptr)
      return {.is_omitted = position == kNoPosition || row_[position].is_absent};
    if (field->json_looks == 0) return {};
    if (std::exchange(tree_read_, reads_) != reads_) {
      written_text_ = reader_->text(finder_.go_to(sample), window_);
      written_ = tree_.parse(written_text_);
    }
    return {.json = written_value(written_, tables_.tables_[shard_].columns[position].name)};
  }

 private:
  // Most columns are known from the scan to be whole, so listing a sample reads nothing.
  bool is_present(uint64_t sample, size_t column) override {
    if (sample != sample_) {
      require_position(set(), sample);
      const size_t shard = tables_.shard_of(sample);
      const size_t position = tables_.columns_.in_shards[shard].positions[column];
      if (position == kNoPosition) return tables_.columns_.scanned[column].fallback.has_value();
      if (tables_.tables_[shard].columns[position].sure_values ==
          tables_.shards()[shard]->summary().samples())
        return true;
    }
    try {
      return field_of(sample, column) != nullptr;
    } catch (const DataError&) {
      return true;  // A damaged sample has every value, and each throws.
    }
  }

  // Null if the value is absent.
  const TableField* field_of(uint64_t sample, size_t column) {
    static const TableField no_field{.text = {}, .is_absent = true};
    if (sample != sample_) read_row(sample);
    const size_t position = tables_.columns_.in_shards[shard_].positions[column];
    const TableField& field = position == kNoPosition ? no_field : row_[position];
    const ScannedColumn& scanned = tables_.columns_.scanned[column];
    if (scanned.is_filled_in(field)) return &scanned.fallback.value();
    const bool is_text = set().schema().columns[column].type == Type::kString;
    return field.is_absent || field.is_null || (!is_text && lacks_number(field)) ? nullptr : &field;
  }

  void read_row(uint64_t sample) {
    sample_ = UINT64_MAX;
    ++reads_;
    const SampleOffsets& offsets = finder_.go_to(sample);
    const TableShard& table = tables_.tables_[finder_.shard()];
    if (!reader_ || shard_ != finder_.shard())
      reader_.emplace(table, finder_.stream(), tables_.options_);
    shard_ = finder_.shard();
    try {
      reader_->read(offsets, window_, row_);
    } catch (const DataError& error) {
      finder_.blame(sample, error);
    }
    if (const int64_t shift = tables_.columns_.in_shards[shard_].query_shift;
        shift != 0 && table.queries) {
      std::string& id = row_[table.queries->position].text;
      id = std::to_string(parse_integer(id).value_or(0) + shift);
    }
    sample_ = sample;
  }

  const TableShardSet& tables_;
  SampleFinder finder_;
  StreamWindow window_;
  std::optional<ShardRowReader> reader_;
  size_t shard_ = 0;
  uint64_t sample_ = UINT64_MAX;
  std::vector<TableField> row_;
  uint64_t reads_ = 0;
  // By column, each with the count of reads at which it was converted.
  std::vector<std::pair<uint64_t, Value>> values_;
  uint64_t tree_read_ = 0;  // The count of reads at which the next three were made.
  std::string written_text_;
  JsonTree tree_;
  const JsonNode* written_ = nullptr;
};

std::unique_ptr<Cursor> TableShardSet::cursor() const {
  return std::make_unique<TableShardCursor>(*this);
}

// A file of JSON is a table if it is an array of objects, or has an object on each of its lines.
// One object by itself is more likely about the data.
bool starts_json_rows(std::string_view text) {
  text = trim(without_bom(text));
  if (text.starts_with('[')) return trim(text.substr(1)).starts_with('{');
  const size_t end = text.find('\n');
  return text.starts_with('{') && end != std::string_view::npos &&
         trim(text.substr(0, end)).ends_with('}') && trim(text.substr(end)).starts_with('{');
}

bool recognises_table(std::string_view start, const ByteSource& file) {
  constexpr size_t kLongestFirstRow = 4 << 20;
  if (table_extension(file.path()) != ".json") return is_text_table_name(file.path());
  for (const size_t length : {kFormatProbe, kLongestFirstRow}) {
    auto text = decompressed_start(start, file, length);
    if (!text) text = file.read(0, std::min<uint64_t>(length, file.status().size));
    if (text->size() < length || text->find('\n') != std::string::npos || text->starts_with('['))
      return starts_json_rows(*text);
  }
  return false;
}

// Any text is a table of one column, so the user must say so if it does not start like a larger
// one.
bool takes_named_table(const ShardBytes& file, const SettingTexts& settings) {
  const TableOptions options = parse_settings(settings).table;
  if (!options.format.empty() || options.separator || options.header) return true;
  try {
    const auto reader = TableReader::open(file, options);
    std::vector<TableField> row;
    return reader->next(row) && reader->next(row) &&
           (row.size() > 1 || reader->syntax().language == RowSyntax::kJson);
  } catch (const DataError&) {
    return false;
  }
}

// A download often has one table in two forms, and its rows would then be there twice.
void require_distinct_tables(const std::vector<ShardBytes>& shards) {
  std::map<std::string_view, std::string_view> by_stem;
  for (const ShardBytes& shard : shards) {
    std::string_view stem = without_compression_suffix(shard->path());
    if (is_text_table_name(stem)) stem.remove_suffix(extension_of(stem).size());
    const std::string_view other = by_stem.try_emplace(stem, shard->path()).first->second;
    if (other != shard->path()) {
      refuse(
          "{}: it may hold the same rows as {}; name the one that you mean, or those of one kind "
          "by a pattern such as '*{}'",
          shard->path(), base_name(other), other.substr(stem.size()));
    }
  }
}

// A download often has several tables, as movies.csv and ratings.csv, whose rows are no one set.
// Files of one series belong together, and so do those of which one only lacks some columns.
void require_related_tables(const ScannedShards& shards) {
  struct TableSeries {
    std::string path;
    bool is_json = false;
    std::set<std::string> columns = {};
  };
  std::map<std::string, TableSeries> by_name;
  for (const auto& shard : shards) {
    const TableShard table = TableShard::of(*shard);
    if (!table.has_names || table.own_fields == 0) continue;
    const std::string& path = shard->stream().file().path();
    const TableSeries first{path, table.syntax.language == RowSyntax::kJson};
    TableSeries& series = by_name.try_emplace(series_of(base_name(path)), first).first->second;
    for (size_t i = 0; i < table.own_fields; ++i) series.columns.insert(table.columns[i].name);
  }
  std::vector<TableSeries> all;
  all.reserve(by_name.size());
  for (auto& entry : by_name) all.push_back(std::move(entry.second));
  std::ranges::stable_sort(all, {},
                           [](const TableSeries& series) { return series.columns.size(); });
  for (size_t i = 1; i < all.size(); ++i) {
    const TableSeries& narrow = all[i - 1];
    std::vector<std::string> own;
    std::ranges::set_difference(narrow.columns, all[i].columns, std::back_inserter(own));
    // Rows of JSON often leave keys out, so some keys may be in only one file by chance.
    if (own.size() <= (narrow.is_json ? narrow.columns.size() / 2 : 0)) continue;
    refuse(
        "{}: it seems to be another table than {}, which lacks its column {} and has others; name "
        "the files that you mean, even if that is all of them",
        narrow.path, base_name(all[i].path), quote(own[0]));
  }
}

DatasetPtr open_tables(const OpenRequest& request) {
  require_distinct_tables(request.shards);
  const Settings settings = parse_settings(request.settings);
  // Few shards share the cores, with some threads to spare since shards differ in size.
  constexpr size_t kMostThreads = 8;
  const size_t count = request.shards.size();
  const size_t threads =
      std::min({(2 * core_count() + count - 1) / count, core_count(), kMostThreads});
  const auto scanner = [&](size_t i) {
    return table_scanner(*request.shards[i], settings.table, threads);
  };
  ScannedShards shards = scan_shards(request, scanner);
  if (request.spellings.size() < count) require_related_tables(shards);
  // The shards have one schema, so features count only if they are those of all.
  const bool has_features =
      !request.features.empty() &&
      std::ranges::count(request.features, request.features[0]) == std::ssize(request.features);
  const auto set = std::make_shared<TableShardSet>(request.path, std::move(shards), settings,
                                                   has_features ? request.features[0] : nullptr);
  return with_table_classes(set, set->stated_classes());
}

}  // namespace

const Format kTableFormat = {.key = "table",
                             .title = "JSON Lines, CSV or TSV",
                             .recognises = recognises_table,
                             .open = open_tables,
                             .takes_named = takes_named_table};

}  // namespace shardfs
