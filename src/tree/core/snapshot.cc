#include "tree/core/snapshot.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/file.h"
#include "dataset/history/lineage.h"
#include "dataset/pending/side_files.h"
#include "dataset/schema.h"
#include "tree/edits/edited_tree.h"

namespace shardfs {
namespace {

constexpr std::string_view kNameColumn = "file_name";

std::optional<size_t> chosen_column(const Schema& schema, const std::string& name, Type type) {
  if (name.empty()) return std::nullopt;
  const size_t column = require_column(schema, name);
  if (schema.columns[column].type != type) {
    refuse("column {} is {}, and files/ needs {}", name, describe(schema.columns[column]),
           type_name(type));
  }
  return column;
}

std::vector<FileColumns> find_file_columns(const Schema& schema, const TreeOptions& options) {
  auto name = chosen_column(schema, options.name_column, Type::kString);
  auto content = chosen_column(schema, options.content_column, Type::kBytes);
  const bool is_chosen = name || content;
  std::vector<size_t> candidates;
  std::vector<FileColumns> pairs;
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    if (schema.columns[column].type != Type::kBytes || content.value_or(column) != column) continue;
    candidates.push_back(column);
    const auto own =
        find_string_column(schema, fmt::format("{}_{}", schema.columns[column].name, kNameColumn));
    if (own && name.value_or(*own) == *own) pairs.push_back({*own, column});
  }
  if (!pairs.empty()) return pairs;
  if (!name) name = find_string_column(schema, kNameColumn);
  if (name && candidates.size() == 1) return {{*name, candidates[0]}};
  if (is_chosen) refuse("files/ needs both -o name=<string column> and content=<bytes column>");
  return {};
}

std::vector<FileColumns> file_columns_of(const Dataset& set, const TreeOptions& options) {
  if (!set.exists()) return {};
  return in_context(set.path(), [&] { return find_file_columns(set.schema(), options); });
}

// Tools write side files on an edit mount. Elsewhere only those show that a fork has added, so that
// a set that has such columns keeps the folders that its loaders know.
std::map<uint32_t, uint32_t> side_columns_of(const Dataset& set, bool takes_edits,
                                             const std::vector<FileColumns>& files) {
  const Dataset& first = *with_bases(set).back();
  std::map<uint32_t, uint32_t> columns;
  for (uint32_t kind = 0; kind < kSideExtensions.size(); ++kind) {
    const auto column = set.schema().find(kSideExtensions[kind]);
    if (column && (takes_edits || !first.schema().find(kSideExtensions[kind])) &&
        std::ranges::count(files, *column, &FileColumns::content) == 0)
      columns.emplace(kind, *column);
  }
  return columns;
}

timespec last_change(const Dataset& set) {
  timespec last = {};
  if (!set.exists()) ::clock_gettime(CLOCK_REALTIME, &last);
  for (const ShardFacts& shard : set.shard_facts())
    last = std::ranges::max(last, shard.modified, {}, nanoseconds);
  return last;
}

}  // namespace

Snapshot::Snapshot(const Dataset& set, TreeOptions tree_options,
                   std::shared_ptr<const EditedTree> pending)
    : options(std::move(tree_options)),
      extensions(set.schema()),
      file_columns(file_columns_of(set, options)),
      modified(last_change(set)),
      side_columns(side_columns_of(set, pending != nullptr, file_columns)),
      overlay(std::move(pending)) {}

Snapshot::Snapshot(const Dataset& set, const std::shared_ptr<const Snapshot>& from)
    : Snapshot(set, from->options) {
  reached_from = from;
}

std::unique_ptr<Cursor> Scope::cursor() const {
  return (overlay() != nullptr ? overlay()->set() : set()).cursor();
}

Scope Scope::as_edited() const {
  return {snapshot, overlay() != nullptr ? overlay()->frozen(*view) : view};
}

void Scope::append_path(std::string& out, Cursor& cursor, Cell cell) const {
  out += snapshot->options.mount_point;
  const auto [source, there] = catalog().source_of(cell.column);
  if (!source->path().empty()) (out += '/') += source->path();
  out.append("/columns/").append(source->column(there).name);
  append_member_name(out += '/', set(), {cell.sample});
  out += snapshot->extensions.of(cursor, cell);
}

ReferenceColumn Scope::reference_column(size_t position) const {
  if (const auto& other = snapshot->options.bins_from) {
    const auto found = other->schema().find(column(position).name);
    if (found && is_single_valued(other->schema().columns[*found])) return {*other, *found};
  }
  return {set(), position};
}

}  // namespace shardfs
