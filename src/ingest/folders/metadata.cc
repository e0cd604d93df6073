#include "ingest/folders/metadata.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/path.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/schema.h"
#include "ingest/folders/file_kind.h"
#include "ingest/stored_names.h"
#include "ingest/tables/plan/table_scan.h"
#include "ingest/tables/read/table_reader.h"
#include "ingest/unicode.h"

namespace shardfs {
namespace {

using RowsByPath = std::vector<std::pair<std::string, MetadataRow>>;

// The path in the listing that a row names, as people write it: with ./ or with backslashes.
std::string named_path(const Listing& listing, std::string_view folder, std::string name) {
  if (!listing.find(join_path(folder, name))) std::ranges::replace(name, '\\', '/');
  std::string_view bare = name;
  while (bare.starts_with("./")) bare.remove_prefix(2);
  return join_path(folder, bare);
}

// The files below a folder whose paths are not in NFC, by the NFC.
std::unordered_map<std::string, uint32_t> respelled_files(const Listing& listing,
                                                          std::string_view folder) {
  std::unordered_map<std::string, uint32_t> files;
  auto below = std::ranges::lower_bound(listing.files, folder, {}, &StagedFile::path);
  for (; below != listing.files.end() && below->path.starts_with(folder); ++below) {
    if (std::string path = nfc(below->path); path != below->path)
      files.emplace(std::move(path), below - listing.files.begin());
  }
  return files;
}

// What the rows say of files that are not listed, and the set does not; empty if nothing.
std::string unstored(const RowsByPath& rows, const Dataset& set) {
  std::unordered_set<std::string_view> paths;
  for (const auto& [path, row] : rows) paths.insert(path);
  const auto stored = samples_of_files(set, paths);
  const auto reader = set.cursor();
  for (const auto& [path, row] : rows) {
    const auto named = stored.find(nfc(path));
    if (named == stored.end()) {
      return fmt::format("it names {}, which is neither here nor in the set", quote(path));
    }
    for (size_t i = 0; i < row.fields.size(); ++i) {
      const auto column = find_ignoring_case(set.schema(), (*row.names)[i]);
      const Field& field = row.fields[i];
      Value value;
      if (column && !refusal_of([&] { value = to_value(set.schema().columns[*column], field); }) &&
          same_value(value, copy_of(reader->value(named->second, *column))))
        continue;
      return fmt::format(
          "it gives {} another {} than the set has, and adding files changes no sample; "
          "`shardfs copy --update` does",
          quote(path), (*row.names)[i]);
    }
  }
  return "";
}

// Returns the rows of files that are not listed.
RowsByPath read_rows(const Listing& listing, const TableOptions& options, Annotation& table,
                     Metadata& metadata, std::vector<std::string>& notes) {
  const std::string& path = listing.path(table.file);
  TableOptions own;
  own.encoding = options.encoding;
  own.separator = options.separator;
  own.decimal = options.decimal;
  own.header = true;
  const auto reader = TableReader::open(listing.open(table.file), own);
  const auto names = std::make_shared<std::vector<std::string>>();  // All but file_name.
  std::unordered_set<uint32_t> named;
  std::vector<ScannedColumn> columns;
  const auto respelled = respelled_files(listing, parent_of(path));
  RowsByPath absent;
  for (std::vector<Field> row; reader->next(row);) {
    const auto& all = reader->names();
    const auto key = std::ranges::find(all, "file_name", lower_case) - all.begin();
    if (key >= std::ssize(row))
      refuse("it has no file_name column; its columns are {:.200}", join(all, ", "));
    if (row[key].text.empty()) refuse("line {}: file_name is empty", reader->line());
    if (names->size() + 1 < all.size()) {
      *names = all;
      names->erase(names->begin() + key);
    }
    MetadataRow said{names, row};
    said.fields.erase(said.fields.begin() + key);
    columns.resize(said.fields.size());
    for (size_t i = 0; i < columns.size(); ++i) columns[i].observe(said.fields[i], reader->line());
    std::string target = named_path(listing, parent_of(path), row[key].text);
    auto file = listing.find(target);
    if (!file) file = listing.find(nfc(target));
    if (!file && respelled.contains(nfc(target))) file = respelled.at(nfc(target));
    if (!file) {
      absent.emplace_back(std::move(target), std::move(said));
    } else if (kind_of(target) != FileKind::kPlain) {
      refuse("line {}: {} is no file that takes columns from metadata", reader->line(),
             quote(target));
    } else if (named.insert(*file).second) {
      table.described.push_back(*file);
      metadata.emplace(*file, std::move(said));
    } else {
      refuse("line {}: {} is named a second time", reader->line(), quote(row[key].text));
    }
  }
  if (named.empty() && absent.empty()) notes.push_back(path + ": it names no file");
  listing.open(table.file);  // Refuses one that has changed meanwhile.
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].is_mixed) continue;
    notes.push_back(fmt::format("{}: {} is text, though some values look like numbers: {}", path,
                                (*names)[i], columns[i].first_text));
  }
  for (const std::string& note : reader->notes())
    notes.push_back(fmt::format("{}: {}", path, note));
  return absent;
}

}  // namespace

void read_metadata(const Listing& listing, uint32_t file, const Dataset& set,
                   const TableOptions& options, Metadata& metadata, Contents& contents) {
  const std::string& path = listing.path(file);
  if (!contents.left_out.contains(path)) {
    Annotation table{file};
    RowsByPath absent;
    const auto reason =
        refusal_of([&] { absent = read_rows(listing, options, table, metadata, contents.notes); });
    if (!reason) {
      table.unspent = unstored(absent, set);
      return contents.annotations.push_back(std::move(table));
    }
    contents.left_out.emplace(path, *reason);
  }
  const std::string folder = path.substr(0, path.size() - base_name(path).size());
  auto below = std::ranges::lower_bound(listing.files, folder, {}, &StagedFile::path);
  for (; below != listing.files.end() && below->path.starts_with(folder); ++below) {
    if (below->path.starts_with('@') && folder.empty()) continue;
    contents.left_out.emplace(below->path, "it waits for " + path);
  }
}

}  // namespace shardfs
