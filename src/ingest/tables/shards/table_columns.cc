#include "ingest/tables/shards/table_columns.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

// Gathers the columns of all shards. Columns are the same if their files name them alike, so that
// the mending of names cannot make two into one.
class ColumnUnion {
 public:
  // Gives the union's position for each of the table's own fields, or for each side file's.
  std::vector<size_t> add(const TableShard& table, const std::vector<std::string>& written,
                          size_t first, const std::string& path) {
    std::vector<size_t> added;
    std::unordered_map<std::string_view, size_t> repeats;
    for (size_t i = 0; i < written.size(); ++i) {
      const auto [entry, is_new] =
          positions_.try_emplace({first > 0, written[i], repeats[written[i]]++}, columns.size());
      if (is_new) {
        if (first == 0) in_context(path, [&] { names.add(written[i]); });
        columns.push_back(
            {{.name = first == 0 ? names.legal().back() : written[i], .position = columns.size()}});
        if (first == 0 && table.has_names) columns.back().name_in_file = written[i];
        paths_with_words.emplace_back();
      }
      ShardColumn& column = columns[entry->second];
      if (!column.guess.has_words()) paths_with_words[entry->second] = path;
      column.merge(table.columns[first + i]);
      added.push_back(entry->second);
    }
    return added;
  }

  TableNames names;
  std::vector<ShardColumn> columns;
  std::vector<std::string> paths_with_words;  // The first such shard, for each column.

 private:
  // By whether a side file gives it, its name, and how often its table had that name before.
  std::map<std::tuple<bool, std::string, size_t>, size_t> positions_;
};

std::vector<std::string> written_names(const TableShard& table, size_t first, size_t end) {
  std::vector<std::string> names;
  for (size_t i = first; i < end; ++i) names.push_back(table.columns[i].name);
  return names;
}

// A table without a header has the columns of the first one, as the parts of a file that was cut.
std::vector<std::string> own_names(const TableShard& table, const TableShard& model,
                                   const std::string& path) {
  if (table.has_names) return written_names(table, 0, table.own_fields);
  if (table.own_fields != model.own_fields) {
    refuse("{}: it has no header, and {} where the other shards have {}", path,
           count_of(table.own_fields, "column"), model.own_fields);
  }
  return written_names(model, 0, model.own_fields);
}

void give_default(ScannedColumn& column, bool is_complete,
                  const std::map<std::string, std::string>& defaults) {
  column.is_label = equal_ignoring_case(column.name, kLabelColumn);
  auto given = defaults.find(column.written_name);
  if (given == defaults.end())
    given = defaults.find(column.is_label ? std::string(kLabelColumn) : column.name);
  if (given == defaults.end()) return;
  column.fallback = default_field(given->second);
  if (!is_complete || column.first_empty_list > 0) column.guess.observe(*column.fallback);
}

// What a repository states about a column under `key`. It is null if there is nothing.
Json stated_about(const ScannedColumn& column, const char* key, const TableNames& names,
                  const PublishedFeatures& features) {
  if (!features || column.position >= names.written().size()) return {};
  const auto feature = features->find(names.written()[column.position]);
  return feature != features->end() && feature->contains(key) ? feature->at(key) : Json();
}

}  // namespace

TableSetColumns::TableSetColumns(const ScannedShards& shards, const std::vector<TableShard>& tables,
                                 const Settings& settings, const PublishedFeatures& features) {
  const auto path_of = [&](size_t i) -> const std::string& {
    return shards[i]->stream().file().path();
  };
  const auto has_columns = [](const TableShard& table) { return table.own_fields > 0; };
  auto model = std::ranges::find_if(
      tables, [&](const TableShard& table) { return has_columns(table) && table.has_names; });
  if (model == tables.end()) model = std::ranges::find_if(tables, has_columns);
  if (model == tables.end()) refuse("{}: the table has no rows, so it has no columns", path_of(0));

  ColumnUnion all;
  std::vector<TableScan> whole(1);
  TableScan& scan = whole[0];
  std::vector<std::vector<size_t>> places(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    places[i] = all.add(tables[i], own_names(tables[i], *model, path_of(i)), 0, path_of(i));
    scan.rows += shards[i]->summary().samples();
  }
  scan.own_fields = all.columns.size();
  scan.has_names = model->has_names;
  for (size_t i = 0; i < tables.size(); ++i) {
    const size_t own = tables[i].own_fields;
    for (const size_t place : all.add(
             tables[i], written_names(tables[i], own, tables[i].columns.size()), own, path_of(i)))
      places[i].push_back(place);
  }

  scan.columns.assign(all.columns.begin(), all.columns.end());
  scan.notes = all.names.notes();
  in_context(path_of(0), [&] { apply_column_options(settings.table, scan); });
  for (ScannedColumn& column : scan.columns) {
    give_default(column, all.columns[column.position].sure_values == scan.rows, settings.defaults);
    if (!column.fixed && stated_about(column, "dtype", all.names, features) == "string")
      column.fixed = Column{"", Type::kString};
    if (!column.fixed)
      in_context(all.paths_with_words[column.position],
                 [&] { column.guess.require_one_kind(column.written_name); });
    column.guess.allow_absent_numbers();
  }
  add_defaults(settings.defaults, {}, scan);
  schema = infer_schema(whole);
  in_context(path_of(0), [&] { validate_schema(schema); });

  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const Json names = stated_about(scan.columns[i], "names", all.names, features);
    if (!names.is_array() || !schema.columns[i].is_integer() || schema.columns[i].is_array())
      continue;
    for (const Json& name : names)
      classes[i].push_back(name.is_string() ? name.get<std::string>() : json_text(name));
  }

  std::vector<int64_t> query_ids;
  for (size_t i = 0; i < tables.size(); ++i) {
    std::vector<size_t> by_place(all.columns.size(), kNoPosition);
    for (size_t position = 0; position < places[i].size(); ++position)
      by_place[places[i][position]] = position;
    InShard& own = in_shards.emplace_back();
    for (const ScannedColumn& column : scan.columns)
      own.positions.push_back(column.position == kNoPosition ? kNoPosition
                                                             : by_place[column.position]);
    if (const auto& queries = tables[i].queries)
      own.query_shift =
          in_context(path_of(i), [&] { return claim_query_ids(*queries, query_ids); });
  }
  scanned = std::move(scan.columns);
  notes = std::move(scan.notes);
}

}  // namespace shardfs
