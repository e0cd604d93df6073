#include "ingest/folders/metadata.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "ingest/folders/file_keys.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/path_rules.h"
#include "ingest/stored_names.h"
#include "ingest/tables/plan/table_scan.h"
#include "ingest/tables/read/line_reader.h"
#include "ingest/tables/read/table_reader.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

using RowsByPath = std::vector<std::pair<std::string, MetadataRow>>;

// The file that a key names, if it is listed, and its path.
using KeyReader = std::function<std::pair<std::optional<uint32_t>, std::string>(std::string key)>;

// Reads paths from a folder as people write them: with ./, with backslashes or in another spelling.
KeyReader paths_from(const Listing& listing, std::string_view folder) {
  std::unordered_map<std::string, uint32_t> respelled;  // By NFC, those that are not in it.
  for (const StagedFile& below : listing.under(folder)) {
    if (std::string path = nfc(below.path); path != below.path)
      respelled.emplace(std::move(path), &below - listing.files.data());
  }
  return [&listing, folder, respelled](std::string key) {
    if (!listing.find(join_path(folder, key))) std::ranges::replace(key, '\\', '/');
    strip_dot_folders(key);
    const std::string path = join_path(folder, key);
    auto file = listing.find(path);
    if (!file) file = listing.find(nfc(path));
    if (!file && respelled.contains(nfc(path))) file = respelled.at(nfc(path));
    return std::pair(file, path);
  };
}

// The files of a pair have one key, and so any of them stands for their sample.
KeyReader names_among(const Listing& listing, const FileKeys& keys, const Settings& settings) {
  return [&](const std::string& key) {
    std::vector<uint32_t> files = keys.find(key);
    const auto is_wanted = [&](uint32_t file) {
      return matches_any(listing.path(file), settings.only);
    };
    if (std::ranges::any_of(files, is_wanted)) std::erase_if(files, std::not_fn(is_wanted));
    if (files.size() > 1 && settings.pairing == Pairing::kNone) {
      refuse("{} may be {} or {}; write its folder and extension, or give only= or pair=",
             quote(key), listing.path(files[0]), listing.path(files[1]));
    }
    return std::pair(files.empty() ? std::nullopt : std::optional(files[0]), key);
  };
}

// A gap stands for a value that the sample lacks.
bool says_as_stored(const TableField& field, Cursor& cursor, uint64_t sample, size_t column) {
  if (!cursor.has(sample, column)) return is_gap(field);
  Value value;
  return !refusal_of([&] { value = to_value(cursor.set().schema().columns[column], field); }) &&
         same_value(value, copy_of(cursor.value(sample, column)));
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
      if (column && says_as_stored(row.fields[i], *reader, named->second, *column)) continue;
      return fmt::format(
          "it gives {} another {} than the set has, and adding files changes no sample; "
          "`shardfs copy --update` does",
          quote(path), (*row.names)[i]);
    }
  }
  return "";
}

// A metadata file's rows, and its columns as the options leave them.
struct MetadataTable {
  TableScan scan;
  std::vector<std::string> names;  // As the file has them.
  size_t key = 0;                  // The position in a row of the file's name.
  std::vector<std::pair<uint64_t, std::vector<TableField>>> rows;  // By line.
};

auto open_metadata(TextFile file, TableOptions options, bool has_header) {
  options.format.clear();  // Its name tells.
  options.header = has_header;
  return TableReader::open(std::move(file), options);
}

MetadataTable load_table(TextFile file, const TableOptions& options, bool has_header = true) {
  const auto reader = open_metadata(std::move(file), options, has_header);
  MetadataTable table;
  for (std::vector<TableField> row; reader->next(row);)
    table.rows.emplace_back(reader->line(), row);
  table.names = reader->names();
  for (auto& [line, row] : table.rows) row.resize(table.names.size());
  table.scan.own_fields = table.names.size();
  table.scan.notes = reader->notes();
  return table;
}

// The column that `key=` names, or else file_name. It is past the last if there is neither.
size_t stated_key(const MetadataTable& table, const Settings& settings) {
  if (!settings.key.empty()) return chosen_column(table.names, "key", settings.key);
  return std::ranges::find(table.names, "file_name", lower_case) - table.names.begin();
}

// Takes the column whose first rows name the most files. False if that is less than half of them.
bool find_key(MetadataTable& table, const FileKeys& keys) {
  constexpr size_t kRowsToTry = 200;
  const auto tried = std::span(table.rows).first(std::min(table.rows.size(), kRowsToTry));
  std::vector<std::vector<uint32_t>> named(table.names.size());
  std::vector<size_t> counts;
  for (size_t column = 0; column < named.size(); ++column) {
    for (const auto& [line, row] : tried) {
      const std::vector<uint32_t> files = keys.find(row[column].text);
      if (!files.empty()) named[column].push_back(files[0]);
    }
    counts.push_back(std::set(named[column].begin(), named[column].end()).size());
  }
  if (tried.empty()) return false;
  table.key = std::ranges::max_element(counts) - counts.begin();
  if (2 * named[table.key].size() < tried.size()) return false;
  for (size_t other = table.key + 1; other < named.size(); ++other) {
    if (counts[other] != counts[table.key] || named[other] == named[table.key]) continue;
    refuse("both {} and {} name files; key=COLUMN says which one is meant", table.names[table.key],
           table.names[other]);
  }
  return true;
}

// Whether what was taken for the header is a row: its key names a file, and no other row has it.
bool starts_with_file(TextFile file, const TableOptions& options, const MetadataTable& table,
                      const FileKeys& keys) {
  std::string key;
  refusal_of([&] {
    std::vector<TableField> first;
    if (open_metadata(std::move(file), options, false)->next(first) && table.key < first.size())
      key = first[table.key].text;
  });
  const auto has_key = [&](const auto& row) { return row.second[table.key].text == key; };
  return !key.empty() && !keys.find(key).empty() && std::ranges::none_of(table.rows, has_key);
}

// A later table, such as that of the test split, may lack columns that the options name.
void type_columns(MetadataTable& table, TableOptions options, bool is_first) {
  if (table.rows.empty()) return;
  const auto is_lacking = [&](const std::string& choice) {
    return !is_first && refusal_of([&] { chosen_column(table.names, "", choice); });
  };
  std::erase_if(options.ignore, is_lacking);
  std::erase_if(options.categorical, is_lacking);
  std::erase_if(options.roles, [&](const auto& role) { return is_lacking(role.second); });
  TableScan& scan = table.scan;
  for (const std::string& name : table.names)
    scan.columns.push_back({.name = name, .position = scan.columns.size()});
  apply_column_options(options, scan);
  std::erase_if(scan.columns,
                [&](const ScannedColumn& column) { return column.position == table.key; });
  for (auto& [line, row] : table.rows) {
    if (row[table.key].text.empty()) refuse("line {}: {} is empty", line, table.names[table.key]);
    for (ScannedColumn& column : scan.columns) {
      if (column.fixed && row[column.position].kind != FieldKind::kList)
        row[column.position].kind = FieldKind::kText;
      column.observe(row[column.position], line);
    }
  }
}

// Throws if a new set would get a type that the table does not plainly mean.
void require_clear_metadata(MetadataTable& table, const Settings& settings, bool is_new_set) {
  if (is_new_set && table.rows.empty() && table.scan.own_fields > 1)
    refuse("it has columns, but no rows");
  for (ScannedColumn& column : table.scan.columns) {
    if (is_new_set && !column.fixed) column.guess.require_one_kind(column.written_name);
    column.is_label = equal_ignoring_case(column.name, kLabelColumn);
    if (!column.lacks_a_class()) continue;
    const auto fill = settings.defaults.find(std::string(kLabelColumn));
    const bool has_fill = fill != settings.defaults.end();
    if (!has_fill && !settings.is_in_place) refuse("line {}: {}", column.first_gap, kLacksLabel);
    const TableField filler =
        has_fill ? TableField{fill->second} : TableField{.text = "", .is_absent = true};
    for (auto& [line, row] : table.rows) {
      if (is_gap(row[column.position])) row[column.position] = filler;
    }
  }
}

// Adds the table's rows to the metadata, and the files that they name to the annotation.
void add_rows(MetadataTable table, const std::string& path, const KeyReader& read_key,
              const Listing& listing, const Dataset& set, const Settings& settings,
              Annotation& annotation, FileMetadata& metadata, Contents& contents) {
  type_columns(table, settings.table, !metadata.has_label_table);
  require_clear_metadata(table, settings, !set.exists() && !listing.find(kSchemaFile));
  const auto names = std::make_shared<std::vector<std::string>>();
  for (const ScannedColumn& column : table.scan.columns) names->push_back(column.name);
  std::unordered_set<uint32_t> named;
  RowsByPath absent;
  for (auto& [line, kept] : table.rows) {
    std::vector<TableField> row = std::move(kept);
    MetadataRow said{names, {}};
    said.fields.reserve(names->size());
    for (const ScannedColumn& column : table.scan.columns)
      said.fields.push_back(std::move(row[column.position]));
    auto [file, target] = read_key(row[table.key].text);
    if (!file) {
      absent.emplace_back(std::move(target), std::move(said));
    } else if (kind_of(listing.path(*file)) != FileKind::kPlain) {
      refuse("line {}: {} is no file that takes columns from metadata", line, quote(target));
    } else if (named.insert(*file).second) {
      annotation.described.push_back(*file);
      metadata.rows.emplace(*file, std::move(said));
    } else {
      refuse("line {}: {} is named a second time", line, quote(row[table.key].text));
    }
  }
  for (const std::string& note : table.scan.notes)
    contents.notes.push_back(fmt::format("{}: {}", path, note));
  for (const std::string& name : *names) metadata.columns.insert(lower_case(name));
  annotation.unspent = unstored(absent, set);
  // Its paths may all be wrong, and then the files would go in without their columns.
  if (annotation.described.empty() && !annotation.unspent.empty()) refuse("{}", annotation.unspent);
}

// Whether the files lie in several folders that could be their classes.
bool are_in_class_folders(const Listing& listing, const FileMetadata& metadata) {
  std::set<std::string_view> folders;
  for (const auto& [file, row] : metadata.rows) {
    const std::string_view folder = base_name(parent_of(listing.path(file)));
    if (split_in_name(folder).empty()) folders.insert(folder);
  }
  return folders.size() > 1;
}

// Reads the tables that name files by a key of their own.
struct LabelTableReader {
  // Returns false, and adds nothing, for a table that was only guessed and names no files.
  bool read(const std::string& path, std::optional<uint32_t> file, bool is_guess) {
    const FileKeys keys(listing, candidates, file ? path : base_name(path));
    MetadataTable table;
    const auto text = [&] {
      return file ? TextFile(listing.open(*file)) : File::open_regular(path);
    };
    const auto load = [&] { table = load_table(text(), settings.table); };
    // Beside pictures and the like, a table of such a name is surely their labels. `pack` goes on
    // without it, and reports that.
    const auto is_labelled_kind = [&](uint32_t other) { return is_medium(listing.path(other)); };
    if (!is_guess || (settings.is_in_place && std::ranges::any_of(candidates, is_labelled_kind))) {
      load();
    } else if (refusal_of(load)) {
      return false;
    }
    table.key = stated_key(table, settings);
    const bool is_stated = table.key < table.names.size() && !(is_guess && settings.key.empty());
    if (!is_stated && !find_key(table, keys)) {
      if (is_guess) return false;
      refuse("none of its columns names most of the files; key=COLUMN chooses one of {}",
             some_of(table.names));
    }
    if (settings.table.header != true && starts_with_file(text(), settings.table, table, keys)) {
      if (!settings.table.header.has_value()) {
        refuse(
            "its first line names a file, and so seems to be no header; add one, or give "
            "header=no, "
            "with label=N if the labels are in column N, from 0");
      }
      const size_t key = table.key;
      table = load_table(text(), settings.table, false);
      table.key = key;
    }
    Annotation annotation{file.value_or(0)};
    add_rows(std::move(table), path, names_among(listing, keys, settings), listing, set, settings,
             annotation, metadata, contents);
    if (file) {
      contents.annotations.push_back(std::move(annotation));
    } else if (!annotation.unspent.empty()) {
      contents.left_out.emplace(path, annotation.unspent);
    }
    return true;
  }

  const Listing& listing;
  const Dataset& set;
  const Settings& settings;
  FileMetadata& metadata;
  Contents& contents;
  std::vector<uint32_t> candidates = {};
};

// The tables that would have been read are then known to be unwanted, and are no strays.
void pass_over_label_tables(const Listing& listing, std::vector<uint32_t>& files,
                            Contents& contents) {
  const std::vector<uint32_t> tables = label_tables_in(listing, files, listing.top());
  if (tables.size() == files.size()) return;
  for (const uint32_t file : tables) {
    contents.passed_over.insert(listing.path(file));
    std::erase(files, file);
  }
}

}  // namespace

bool FileMetadata::gives_class(uint32_t file) const {
  const auto is_class = [](const std::string& name) {
    return is_one_of(name, {kLabelColumn, "class_name"});
  };
  for (auto [at, end] = rows.equal_range(file); at != end; ++at) {
    if (std::ranges::any_of(*at->second.names, is_class)) return true;
  }
  return classes.contains(file);
}

void read_metadata(const Listing& listing, uint32_t file, const Dataset& set,
                   const Settings& settings, FileMetadata& metadata, Contents& contents) {
  const std::string& path = listing.path(file);
  Annotation annotation{file};
  const bool is_read = contents.try_reading(path, [&] {
    MetadataTable table = load_table(listing.open(file), settings.table);
    table.key = stated_key(table, settings);
    if (table.key == table.names.size() && !table.rows.empty())
      refuse("it has no file_name column; its columns are {:.200}", join(table.names, ", "));
    add_rows(std::move(table), path, paths_from(listing, parent_of(path)), listing, set, settings,
             annotation, metadata, contents);
  });
  if (is_read) return contents.annotations.push_back(std::move(annotation));
  const std::string folder = path.substr(0, path.size() - base_name(path).size());
  for (const StagedFile& below : listing.under(folder)) {
    if (below.path.starts_with('@') && folder.empty()) continue;
    contents.left_out.emplace(below.path, "it waits for " + path);
  }
}

void leave_out_forgotten(const Listing& listing, const FileMetadata& metadata, Contents& contents) {
  std::unordered_set<std::string_view> labelled_folders;
  for (const auto& [file, row] : metadata.rows) {
    if (metadata.gives_class(file)) labelled_folders.insert(parent_of(listing.path(file)));
  }
  for (size_t sample = 0; sample < contents.samples.size() && !labelled_folders.empty(); ++sample) {
    const FileSpan files = contents.samples[sample];
    const auto is_named = [&](uint32_t file) { return metadata.rows.contains(file); };
    const auto is_among_labelled = [&](uint32_t file) {
      return labelled_folders.contains(parent_of(listing.path(file)));
    };
    if (std::ranges::any_of(files, is_named) || std::ranges::none_of(files, is_among_labelled))
      continue;
    SampleParts parts;
    refusal_of([&] { parts = contents.parts_of(files); });  // Making its row reports a fault.
    const auto label = std::ranges::find(parts, PartSource::kClassLabel, &SamplePart::source);
    if (label == parts.end() || !label->field.text.empty()) continue;
    leave_out(listing, files,
              "the metadata labels its neighbours, and has no row for it; add one, or give "
              "--default label=-1 to store it as unlabelled",
              contents.left_out);
  }
}

void read_label_tables(const Listing& listing, std::vector<uint32_t>& files, const Dataset& set,
                       const Settings& settings, FileMetadata& metadata, Contents& contents) {
  if (settings.metadata == "" && settings.only.empty())
    return pass_over_label_tables(listing, files, contents);
  const std::string named = settings.metadata.value_or("");
  const bool may_guess = !settings.metadata && !listing.is_staging() && !set.exists() &&
                         metadata.columns.empty() && !settings.takes_every_file();
  if (files.empty() || (named.empty() && !may_guess)) return;
  const auto listed = named.empty() ? std::nullopt : named_table(listing, named);
  std::vector<uint32_t> tables =
      label_tables_in(listing, files, listed ? parent_of(listing.path(*listed)) : listing.top());
  // Beside a table that was named, only those of other splits count.
  std::erase_if(tables, [&](uint32_t file) {
    const std::string_view own = split_in_name(listing.path(file));
    return !named.empty() && (own.empty() || split_in_name(named).empty() ||
                              is_same_split(own, split_in_name(named)));
  });
  if (named.empty() && tables.empty()) return;

  LabelTableReader reader{listing, set, settings, metadata, contents};
  std::ranges::copy_if(files, std::back_inserter(reader.candidates), [&](uint32_t file) {
    return kind_of(listing.path(file)) == FileKind::kPlain && file != listed;
  });
  const auto read = [&](const std::string& path, std::optional<uint32_t> file, bool is_guess) {
    const auto reason = refusal_of([&] {
      const bool is_barred = listing.is_staging() || (settings.is_recorded && path[0] != '/');
      if (!file && (is_barred || !stat_path(path))) refuse("there is no such table");
      if (!reader.read(path, file, is_guess)) return;
      metadata.has_label_table = true;
      if (is_guess && !settings.is_recorded)
        contents.notes.push_back(path + " is read as metadata; metadata=none leaves it");
      std::erase(files, file);
    });
    if (!reason) return;
    refuse_together(listing, files,
                    fmt::format("{}: {}{}", path, *reason,
                                named.empty() ? "; metadata=none leaves the table unread" : ""),
                    contents.left_out);
  };
  if (!named.empty()) read(listed ? listing.path(*listed) : named, listed, false);
  std::set<std::string> splits;
  for (const uint32_t file : tables) {
    const std::string& path = listing.path(file);
    const std::string split_name = lower_case(split_in_name(path).substr(0, 3));
    // A second table of one split would give the same files their columns twice.
    if (splits.contains(split_name) || (split_name.empty() && !splits.empty())) continue;
    read(path, file, true);
    if (!std::ranges::binary_search(files, file)) splits.insert(split_name);
  }
  const bool gives_class =
      metadata.columns.contains("label") || metadata.columns.contains("class_name");
  metadata.replaces_classes =
      metadata.has_label_table &&
      (settings.class_from ? settings.class_from == ClassFrom::kNone
                           : gives_class || !are_in_class_folders(listing, metadata));
}

void read_listed_classes(const Listing& listing, uint32_t file, const Settings& settings,
                         FileMetadata& metadata, Contents& contents) {
  const std::string& path = listing.path(file);
  const std::string folder = join_path(parent_of(path), "images/");
  std::map<uint32_t, std::string> classes;
  const bool is_read = contents.try_reading(path, [&] {
    const TextFile text{listing.open(file), settings.table.encoding};
    // A line is an image's name, its class and a box.
    for (LineReader lines(text); auto line = lines.next_filled();) {
      const std::string_view name = take_word(*line);
      const std::string_view class_name = take_word(*line);
      if (class_name.empty()) refuse("line {}: {} has no class", lines.number(), quote(name));
      const auto image = listing.find(folder + std::string(name));
      if (image && classes.try_emplace(*image, class_name).first->second != class_name)
        refuse("line {}: {} has a second class", lines.number(), quote(name));
    }
    metadata.classes.merge(classes);
  });
  // Its boxes are not stored, so it stays staged.
  if (is_read) contents.passed_over.insert(path);
  for (const StagedFile& below : listing.under(folder)) {
    if (!metadata.classes.contains(&below - listing.files.data()))
      contents.left_out.emplace(below.path,
                                (is_read ? "it has no line in " : "it waits for ") + path);
  }
}

}  // namespace shardfs
