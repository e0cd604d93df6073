// Matches the columns of scanned tables, and settles the schema that holds them all.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "ingest/tables/plan/table_scan.h"

namespace shardfs {
namespace {

constexpr size_t kUnmatched = SIZE_MAX;
// Each index field costs about as much to write as all the rest of a column.
constexpr size_t kMostIndexed = 32;

// Pairs names with the scan's columns of the same name; with `only_roles`, just those with a role.
std::vector<size_t> match_by_name(const TableScan& scan, const std::vector<std::string>& names,
                                  bool only_roles) {
  std::unordered_map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    if (!only_roles || scan.columns[i].has_role) by_name.emplace(scan.columns[i].name, i);
  }
  std::vector<size_t> sources;
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    sources.push_back(found == by_name.end() ? kUnmatched : found->second);
  }
  return sources;
}

std::vector<size_t> match_by_position(const TableScan& scan,
                                      const std::vector<std::string>& names) {
  std::vector<size_t> sources = match_by_name(scan, names, true);
  size_t next = 0;
  for (size_t& source : sources) {
    while (next < scan.columns.size() && scan.columns[next].has_role) ++next;
    if (source == kUnmatched && next < scan.columns.size()) source = next++;
  }
  return sources;
}

[[noreturn]] void refuse_columns(const TableScan& scan, const std::vector<std::string>& names,
                                 const std::vector<size_t>& sources) {
  std::vector<std::string> missing;
  for (size_t i = 0; i < names.size(); ++i) {
    if (sources[i] == kUnmatched) missing.push_back(names[i]);
  }
  std::vector<std::string> extra;
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    if (std::ranges::count(sources, i) == 0) extra.push_back(scan.columns[i].name);
  }
  std::vector<std::string> causes;
  if (!missing.empty()) causes.push_back("the table lacks " + some_of(missing));
  if (!extra.empty()) causes.push_back("the set lacks " + some_of(extra));
  if (extra.empty()) causes.emplace_back("--default COLUMN=VALUE fills one");
  refuse("the columns differ: {}", join(causes, "; "));
}

// On a wide table, those go first that people are most likely to select by.
std::vector<std::string> choose_index(const Schema& schema, std::vector<size_t> candidates) {
  const auto rank = [&](size_t i) {
    return std::ranges::count(kRoleColumns, lower_case(schema.columns[i].name)) > 0 ? 0 : 1;
  };
  if (candidates.size() > kMostIndexed) {
    std::ranges::stable_sort(candidates, {}, rank);
    candidates.resize(kMostIndexed);
    std::ranges::sort(candidates);
  }
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const size_t i : candidates) names.push_back(schema.columns[i].name);
  return indexable(schema, names);
}

}  // namespace

void match_columns(TableScan& scan, const std::vector<std::string>& names, bool may_lack) {
  const auto is_complete = [&](const std::vector<size_t>& sources) {
    return names.size() == scan.columns.size() && std::ranges::count(sources, kUnmatched) == 0;
  };
  std::vector<size_t> by_name = match_by_name(scan, names, false);
  const size_t unmatched = std::ranges::count(by_name, kUnmatched);
  if (may_lack && scan.has_names && scan.columns.size() + unmatched == names.size()) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (by_name[i] != kUnmatched) continue;
      by_name[i] = scan.columns.size();
      scan.columns.push_back({.name = names[i], .position = kNoPosition});
    }
  }
  const auto sources =
      scan.has_names || is_complete(by_name) ? by_name : match_by_position(scan, names);
  if (!is_complete(sources)) refuse_columns(scan, names, by_name);
  std::vector<ScannedColumn> columns = std::exchange(scan.columns, {});
  for (const size_t source : sources) scan.columns.push_back(std::move(columns[source]));
}

void require_clear_types(const TableScan& table, const std::vector<TypeGuess>& all) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const ScannedColumn& column = table.columns[i];
    if (column.fixed) continue;
    column.guess.require_one_kind(column.written_name);
    if (column.guess.is_text()) all[i].require_one_kind(column.written_name);
    if (column.lacks_a_class() && !all[i].is_text() && !all[i].has_fractions())
      refuse("line {}: {}", column.first_gap, kLacksLabel);
  }
}

std::vector<TypeGuess> merged_guesses(const std::vector<TableScan>& tables) {
  std::vector<TypeGuess> guesses(tables.empty() ? 0 : tables[0].columns.size());
  for (const TableScan& table : tables) {
    for (size_t i = 0; i < guesses.size(); ++i) guesses[i].merge(table.columns[i].guess);
  }
  return guesses;
}

bool are_documents(uint64_t text_bytes, uint64_t values) {
  constexpr uint64_t kLongestOnAverage = 256;
  return text_bytes > kLongestOnAverage * values;
}

Schema infer_schema(const std::vector<TableScan>& tables) {
  Schema schema;
  std::vector<size_t> candidates;
  std::vector<std::string> with_roles;
  const std::vector<TypeGuess> guesses = merged_guesses(tables);
  for (size_t i = 0; i < guesses.size(); ++i) {
    const ScannedColumn& first = tables[0].columns[i];
    Column& column = schema.columns.emplace_back(first.fixed.value_or(guesses[i].column("")));
    // MindSpore misreads an empty array.
    const auto has_empty_list = [&](const TableScan& table) {
      return table.columns[i].has_empty_list();
    };
    if (std::ranges::any_of(tables, has_empty_list)) column = {"", Type::kString};
    column.name = first.name;
    uint64_t text_bytes = 0;
    uint64_t rows = 0;
    for (const TableScan& table : tables) {
      text_bytes += table.columns[i].text_bytes;
      rows += table.rows;
    }
    if (!column.is_blob() && !column.is_float() && !are_documents(text_bytes, rows))
      candidates.push_back(i);
    if (first.has_role) with_roles.push_back(first.name);
  }
  schema.description = describe_plain_columns(schema, with_roles);
  schema.index = choose_index(schema, std::move(candidates));
  return schema;
}

bool surely_holds(const Column& column, const ScannedColumn& scanned) {
  if (column.type == Type::kString) return true;
  TypeGuess guess = scanned.guess;
  if (column.is_float() && !column.is_array()) guess.observe({"0.5"});
  return guess.column(column.name) == column;
}

}  // namespace shardfs
