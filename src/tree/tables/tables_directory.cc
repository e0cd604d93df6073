#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "query/sampling.h"
#include "tree/core/generated_file.h"
#include "tree/directories/directories.h"
#include "tree/tables/table_files.h"

namespace shardfs {
namespace {

// Past this, writing out the zeros of a sparse set would make a mere `ls -l` take minutes.
constexpr uint64_t kMostSparseInTsv = 4096;

// A header alone can claim billions, and each field has a name even if there are no rows.
constexpr uint64_t kMostFields = 1 << 23;

uint64_t field_count(const Scope& scope) {
  uint64_t fields = 0;
  for (const size_t position : scope.view->table_columns())
    fields += fields_of(scope.column(position));
  return fields;
}

// About what the view's strings and arrays take. Files are in a table only as paths, and in a set
// that has any they make up most of its size.
uint64_t text_bytes(const Scope& scope) {
  const Dataset& set = scope.set();
  if (set.size() == 0 || std::ranges::count(set.schema().columns, Type::kBytes, &Column::type) > 0)
    return 0;
  return usual_sample_bytes(set) * scope.view->selection()->size();
}

bool are_tables_costly(const Scope& scope) {
  return is_too_costly_to_list(scope, field_count(scope), text_bytes(scope));
}

bool is_too_wide(const Scope& scope) { return field_count(scope) > kMostFields; }

// This reads a sparse set, so it is asked as seldom as can be.
bool has_tsv(const Scope& scope) { return sparse_width(scope) <= kMostSparseInTsv; }

// By name, which is also their order.
using TableMakers = std::map<std::string, std::function<FilePtr(const Scope&)>, std::less<>>;

// The start of a table, which costs the same in a view of any size.
template <FilePtr (*kTable)(const Scope&)>
FilePtr head_of_table(const Scope& scope) {
  constexpr uint64_t kRows = 100;
  const auto first_ones = [](const Selection& all) { return take_range(all, 0, kRows); };
  return kTable({scope.snapshot, scope.view->part("head", first_ones)});
}

TableMakers table_makers(const Scope& scope, bool with_tsv) {
  TableMakers makers = {{"data.jsonl", jsonl_file}, {"head.jsonl", head_of_table<jsonl_file>}};
  if (is_too_wide(scope)) return makers;
  makers.insert({{"data.csv", csv_file},
                 {"head.csv", head_of_table<csv_file>},
                 {"features.txt", features_file}});
  const Roles roles = table_roles(scope);
  if (!sparse_columns(scope)) makers["features.npy"] = feature_matrix_file;
  if (roles.label) makers["label.npy"] = label_array_file;
  const auto add_side_file = [&](const std::string& name, std::optional<size_t> role, auto* make) {
    if (role) makers[name] = [=](const Scope& in) { return make(in, *role); };
  };
  const auto add = [&](const std::string& table, auto* make) {
    makers[table] = make;
    add_side_file(table + ".init", roles.init, numbers_file);
    add_side_file(table + ".query", roles.group, query_file);
    add_side_file(table + ".weight", roles.weight, numbers_file);
  };
  add("data.libsvm", libsvm_file);
  if (with_tsv) add("data.tsv", tsv_file);
  return makers;
}

std::vector<std::string> table_names(const Scope& scope) {
  const bool with_tsv = are_tables_costly(scope) ? !sparse_columns(scope) : has_tsv(scope);
  std::vector<std::string> names;
  for (const auto& [name, make] : table_makers(scope, with_tsv)) {
    // Were these listed, *.csv would have the first rows twice, and * would not be text.
    const bool is_unlisted = name.starts_with("head.") || name.ends_with(".npy");
    if (!is_unlisted || are_tables_costly(scope)) names.push_back(name);
  }
  return names;
}

FilePtr open_table_file(const Scope& scope, std::string_view name) {
  const TableMakers makers = table_makers(scope, name.starts_with("data.tsv") && has_tsv(scope));
  if (const auto found = makers.find(name); found != makers.end()) return found->second(scope);
  if (is_too_wide(scope)) {
    log_line(fmt::format(
        "{}: its arrays make {} fields, past the limit of {} for all tables but data.jsonl; "
        "choose fewer with @columns=",
        scope.set().path(), field_count(scope), kMostFields));
  }
  return nullptr;
}

}  // namespace

Child tables_directory(const Scope& scope) {
  return rendered_directory(scope, {table_names, open_table_file, are_tables_costly});
}

}  // namespace shardfs
