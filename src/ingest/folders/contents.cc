#include "ingest/folders/contents.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/registry.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/plain_samples.h"
#include "ingest/layouts/layouts.h"
#include "media/content_type.h"

namespace shardfs {
namespace {

// An annotation of a file that is passed over is still needed, so it stays too.
void pass_over(const Listing& listing, const std::vector<std::string>& only,
               std::vector<uint32_t>& files, Contents& contents) {
  if (only.empty()) return;
  std::erase_if(files, [&](uint32_t file) {
    const std::string& path = listing.path(file);
    // What could not be examined may be a folder of wanted files.
    const bool is_known = listing.files[file].modified != 0 || !listing.obstacles.contains(path);
    if (kind_of(path) != FileKind::kPlain || !is_known || matches_any(path, only)) return false;
    contents.passed_over.insert(path);
    contents.left_out.erase(path);
    return true;
  });
  const auto is_passed = [&](uint32_t file) {
    return contents.passed_over.contains(listing.path(file));
  };
  for (const Annotation& annotation : contents.annotations) {
    if (listing.is_staging() && std::ranges::any_of(annotation.described, is_passed))
      contents.passed_over.insert(listing.path(annotation.file));
  }
}

// Whoever names a folder of shards wants their samples, and not a sample for each shard.
void refuse_shards(const Listing& listing, const Settings& settings, Context& context) {
  constexpr size_t kFilesToTry = 8;
  if (listing.is_staging() || !settings.only.empty() || settings.pairing != Pairing::kNone) return;
  std::vector<uint32_t> unknown;
  size_t media = 0;
  size_t texts = 0;
  for (uint32_t file = 0; file < listing.files.size(); ++file) {
    const std::string& path = listing.path(file);
    if (kind_of(path) != FileKind::kPlain || is_medium(path)) {
      ++media;
    } else if (media_kind(path) == "text") {
      ++texts;
    } else if (!is_paperwork(path) && listing.files[file].size > 0) {
      unknown.push_back(file);
    }
  }
  // A few shards among other files are strays. But each shard may have notes that describe it.
  constexpr size_t kNotesOfShard = 8;
  if (media >= unknown.size() || texts > kNotesOfShard * unknown.size()) return;
  unknown.resize(std::min(unknown.size(), kFilesToTry));
  // A single file of one of the other formats is a table, which `pack` takes.
  const auto formats = listing.kind == ListingKind::kTable ? all_formats() : formats_of(context);
  for (const uint32_t file : unknown) {
    const Format* found = nullptr;
    refusal_of([&] {
      const std::string start = listing.read_start(file, kFormatProbe);
      for (const Format* format : formats) {
        if (found == nullptr && format->recognises != nullptr &&
            format->recognises(start, *listing.open(file)))
          found = format;
      }
    });
    if (found == nullptr) continue;
    refuse("{} is a shard of {}; {}, and only='*' makes one sample of each file",
           listing.path(file), found->title,
           settings.is_in_place ? "name the shards to read their samples"
                                : "`shardfs copy` makes a new set of shards' samples");
  }
}

// A new set takes the layout that its files have. Where that would set aside a schema or metadata,
// the user decides.
void recognise_layout(const Listing& listing, const Dataset& set, Settings& settings,
                      Contents& contents) {
  if (listing.kind == ListingKind::kTable || settings.texts.contains("layout") ||
      settings.texts.contains("pair") || settings.class_from ||
      !settings.metadata.value_or("").empty() || settings.takes_every_file())
    return;
  std::vector<uint32_t> files;
  bool has_own_columns = set.exists();
  for (uint32_t file = 0; file < listing.files.size(); ++file) {
    const std::string& path = listing.path(file);
    const FileKind kind = kind_of(path);
    has_own_columns |= kind != FileKind::kPlain;
    if (kind == FileKind::kPlain) files.push_back(file);
  }
  const std::string name = layout_of(listing, files, settings.only);
  if (name.empty()) return;
  if (has_own_columns) {
    return refuse_together(
        listing, files,
        fmt::format("the files look like {0}, but {1}; layout={0} reads their annotations, and "
                    "layout=none takes them as plain files",
                    name, set.exists() ? "the set was made without it" : "have other columns too"),
        contents.left_out);
  }
  settings.published_layout = settings.texts["layout"] = name;
  if (settings.is_recorded) return;  // A fork's base cannot be read in another way.
  contents.notes.push_back(
      fmt::format("the files are read as layout={}; layout=none takes them as plain files", name));
}

void read_schema(const Listing& listing, uint32_t file, Contents& contents) {
  const auto read = [&] {
    if (listing.files[file].size > kMaxHeaderSize) refuse("it is larger than any header");
    const std::string text = listing.read(file);
    const Schema staged = parse_schema(text);
    if (!contents.schema) contents.schema = staged;
    const Schema& kept = *contents.schema;
    if (!same_columns(kept, staged))
      refuse("its columns differ from the set's, and a set keeps its schema");
    const bool names_index = parse_json(without_bom(text)).contains("index");
    if ((names_index && !std::ranges::is_permutation(staged.index, kept.index)) ||
        (!staged.description.empty() && staged.description != kept.description)) {
      contents.left_out.emplace(
          kSchemaFile, "its index or description is not the set's, and a set keeps its own");
    }
  };
  if (contents.try_reading(kSchemaFile, read)) return;
  for (const StagedFile& other : listing.files) {
    contents.left_out.emplace(other.path, fmt::format("it waits for {}", kSchemaFile));
  }
}

void add_table(const Listing& listing, const std::string& path, Contents& contents) {
  if (std::ranges::count(kSideFileSuffixes, extension_of(path)) > 0) {
    if (!listing.find(without_extension(path)))
      contents.left_out.emplace(path, "its table is missing");
    return;
  }
  TableFiles table{path, {}};
  std::string out = contents.left_out.contains(path) ? path : "";
  for (const std::string_view suffix : kSideFileSuffixes) {
    const std::string side = path + std::string(suffix);
    if (listing.find(side)) table.side_files.push_back(side);
    if (contents.left_out.contains(side)) out = side;
  }
  if (out.empty()) return contents.tables.push_back(std::move(table));
  leave_out_table(table, "it goes with " + out, contents.left_out);
}

// Adds those of the columns that the sample lacks, and fills those that it has empty.
void add_defaults(const std::map<std::string, std::string>& defaults, SampleParts& parts) {
  for (const auto& entry : defaults) {
    const auto same = std::ranges::find_if(parts, [&](const SamplePart& part) {
      return equal_ignoring_case(part.column, entry.first);
    });
    if (same == parts.end()) {
      parts.push_back({entry.first, PartSource::kDefault, {entry.second}, 0, true});
    } else if ((same->source == PartSource::kField || same->source == PartSource::kClassLabel) &&
               same->field.text.empty() && same->field.kind != FieldKind::kList) {
      same->source = PartSource::kField;
      same->field = {entry.second};
    }
  }
}

// The label follows the class_name that a file was given, unless its folder is a number.
void label_by_name(SampleParts& parts) {
  const auto label = std::ranges::find(parts, PartSource::kClassLabel, &SamplePart::source);
  if (label == parts.end() || is_digits(label->field.text)) return;
  const auto name = std::ranges::find(parts, "class_name", &SamplePart::column);
  if (name != parts.end() && name->source != PartSource::kBytesFile)
    label->field.text = name->field.text;
}

// The files that are half downloaded, or empty though their kind never is.
Reasons find_unfinished(const Listing& listing, FileSpan files) {
  Reasons unfinished;
  const auto add = [&](std::string_view path, std::string_view cause) {
    unfinished.emplace(path, fmt::format("{}; only='*' takes it as it is", cause));
  };
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (listing.files[file].size > 0 || kind_of(path) != FileKind::kPlain) continue;
    if (is_medium(path)) add(path, "it is empty");
  }
  // aria2 writes a file under its final name, with a control file beside it. `only` may have
  // passed that one over, so this looks at the whole listing.
  for (uint32_t file = 0; file < listing.files.size(); ++file) {
    const std::string& path = listing.path(file);
    if (!is_unfinished_name(path) || kind_of(path) != FileKind::kPlain) continue;
    if (std::ranges::binary_search(files, file))
      add(path, "its name is that of an unfinished download");
    const auto begun =
        path.ends_with(".aria2") ? listing.find(without_extension(path)) : std::nullopt;
    if (begun && std::ranges::binary_search(files, *begun))
      add(listing.path(*begun), fmt::format("{} says that its download is unfinished", path));
  }
  return unfinished;
}

using KindCounts = std::map<std::string_view, uint64_t>;

// Any bytes may pass for text, so that is no kind here.
std::string_view kind_of_content(std::string_view head) {
  const std::string_view kind = media_kind(std::string("file") + extension_for(head));
  return kind == "text" ? "" : kind;
}

// A scraper may save pictures with no extension, or with a URL's ending.
bool holds_kind(const Listing& listing, uint32_t file, std::string_view kind) {
  const std::string_view named = media_kind(listing.path(file));
  if (!named.empty()) return named == kind;
  std::string head;
  refusal_of([&] { head = listing.read_start(file, kContentProbe); });
  return kind_of_content(head) == kind;
}

// Estimated from a few samples, so that a small commit stays cheap in a large set.
KindCounts stored_kinds(const Dataset& set) {
  constexpr uint64_t kMostProbes = 8;
  const std::vector<Column>& columns = set.schema().columns;
  const auto names = find_string_column(set.schema(), "file_name");
  const auto bytes = std::ranges::find(columns, Type::kBytes, &Column::type);
  KindCounts counts;
  if (set.size() == 0 || bytes == columns.end()) return counts;
  const uint64_t probes = std::min(kMostProbes, set.size());
  const auto cursor = set.cursor();
  for (uint64_t probe = 0; probe < probes; ++probe) {
    const uint64_t sample = (2 * probe + 1) * set.size() / (2 * probes);
    // A damaged sample does not count.
    refusal_of([&] {
      const size_t content = bytes - columns.begin();
      if (!cursor->has(sample, content)) return;
      const std::string_view kind =
          names && cursor->has(sample, *names)
              ? media_kind(value_text(Type::kString, cursor->value(sample, *names)))
              : kind_of_content(cursor->peek(sample, content, kContentProbe));
      counts[kind] += set.size() / probes;
    });
  }
  return counts;
}

// The kind of three quarters of the files, or empty.
std::string_view usual_kind(const KindCounts& counts) {
  uint64_t all = 0;
  for (const auto& [kind, count] : counts) all += count;
  for (const auto& [kind, count] : counts) {
    if (count > 0 && count * 4 >= all * 3) return kind;
  }
  return "";
}

// Where tables give the classes, a sample may be better without the empty class that its path
// implies. This tells such parts, and is null if there are none.
std::function<bool(const SamplePart&)> unwanted_parts(const FileMetadata& metadata,
                                                      const Settings& settings, bool has_schema) {
  // Where values may be absent, the class is so in a file that the tables do not name. Elsewhere
  // it can only go as a whole column, which no table fills.
  const auto is_unwanted = [&](bool is_in_tables) {
    return settings.is_in_place ? metadata.has_label_table || is_in_tables
                                : metadata.replaces_classes && !has_schema && !is_in_tables;
  };
  const bool has_names = metadata.columns.contains("class_name");
  const bool drops_name = is_unwanted(has_names);
  const bool drops_label = is_unwanted(has_names || metadata.columns.contains("label"));
  if (!drops_name && !drops_label) return nullptr;
  return [=](const SamplePart& part) {
    if (!part.field.text.empty()) return false;
    if (part.column == "class_name") return drops_name && part.is_optional;
    return drops_label && part.column == "label" &&
           (part.source == PartSource::kClassLabel || part.field.is_absent);
  };
}

}  // namespace

bool Contents::try_reading(std::string_view path, const std::function<void()>& read) {
  if (left_out.contains(path)) return false;
  const auto reason = refusal_of(read);
  if (reason) left_out.emplace(path, *reason);
  return !reason;
}

void leave_out(const Listing& listing, FileSpan files, const std::string& reason,
               Reasons& left_out) {
  for (const uint32_t file : files) left_out.emplace(listing.path(file), reason);
}

void leave_out_table(const TableFiles& table, const std::string& reason, Reasons& left_out) {
  left_out.emplace(table.path, reason);
  for (const std::string& side : table.side_files)
    left_out.emplace(side, "it goes with " + table.path);
}

void refuse_together(const Listing& listing, FileSpan files, const std::string& reason,
                     Reasons& left_out) {
  if (!listing.is_staging()) refuse("{}", reason);
  leave_out(listing, files, reason, left_out);
}

Contents classify(const Listing& listing, const Dataset& set, Settings& settings) {
  Contents contents;
  contents.left_out = listing.obstacles;
  if (set.exists()) contents.schema = set.schema();
  refuse_shards(listing, settings, set.context());
  recognise_layout(listing, set, settings, contents);
  const auto metadata = std::make_shared<FileMetadata>();
  std::vector<uint32_t> sample_files;
  std::vector<uint32_t> tables;
  std::vector<uint32_t> published;
  for (uint32_t file = 0; file < listing.files.size(); ++file) {
    const FileKind kind =
        listing.kind == ListingKind::kTable ? FileKind::kTable : kind_of(listing.path(file));
    if (!settings.published_layout.empty() &&
        (kind == FileKind::kPlain || kind == FileKind::kMetadata)) {
      published.push_back(file);
      continue;
    }
    if (kind == FileKind::kSchema) read_schema(listing, file, contents);
    if (kind == FileKind::kMetadata)
      read_metadata(listing, file, set, settings, *metadata, contents);
    if (kind == FileKind::kTable) tables.push_back(file);
    if (kind == FileKind::kPlain || kind == FileKind::kSampleColumn) sample_files.push_back(file);
  }
  for (const uint32_t file : tables) add_table(listing, listing.path(file), contents);
  read_label_tables(listing, sample_files, set, settings, *metadata, contents);
  std::erase_if(sample_files, [&](uint32_t file) {
    const std::string& path = listing.path(file);
    if (base_name(path) != "val_annotations.txt" || kind_of(path) != FileKind::kPlain ||
        settings.takes_every_file() || settings.class_from == ClassFrom::kNone)
      return false;
    read_listed_classes(listing, file, settings, *metadata, contents);
    return true;
  });
  pass_over(listing, settings.only, sample_files, contents);
  if (!settings.takes_every_file()) {
    contents.left_out.merge(find_unfinished(listing, sample_files));
    if (!published.empty()) contents.left_out.merge(find_unfinished(listing, published));
  }
  PartsReader annotated;
  if (!published.empty()) {
    annotated = read_layout(listing, published, set, settings, contents);
    pass_over(listing, settings.only, published, contents);
    sample_files.insert(sample_files.end(), published.begin(), published.end());
    std::ranges::sort(sample_files);
  }
  const PartsReader plain =
      read_plain_samples(listing, sample_files, *metadata, set, settings, contents);
  const auto is_unwanted = unwanted_parts(*metadata, settings, contents.schema.has_value());
  contents.parts_of = [&listing, &settings, metadata, plain, annotated,
                       is_unwanted](FileSpan files) {
    const bool is_annotated = annotated && !listing.path(files[0]).starts_with(kSamplesFolder);
    SampleParts parts = is_annotated ? annotated(files) : plain(files);
    add_defaults(settings.defaults, parts);
    label_by_name(parts);
    if (is_unwanted) std::erase_if(parts, is_unwanted);
    return parts;
  };
  leave_out_forgotten(listing, *metadata, contents);
  return contents;
}

Reasons find_strays(const Listing& listing, FileSpan files, const Dataset& set) {
  Reasons strays;
  if (files.empty()) return strays;
  KindCounts counts = stored_kinds(set);
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (is_paperwork(path)) {
      strays.emplace(path,
                     "it describes the data; only=KIND passes it over, and only='*' takes it");
    } else if (parent_of(path).empty() && is_table_name(path)) {
      strays.emplace(
          path,
          fmt::format(
              "it is a table: under @tables/ its rows are samples, and as metadata.csv or with "
              "metadata={} they describe files; only='*' takes it as one sample of bytes",
              path));
    } else {
      ++counts[media_kind(path)];
    }
  }
  // Text that pictures or sounds outnumber describes them, however much of it there is.
  std::string_view medium = "image";
  for (const std::string_view kind : {"audio", "video"}) {
    if (counts[kind] > counts[medium]) medium = kind;
  }
  const bool is_text_stray = counts["text"] < counts[medium];
  if (is_text_stray) counts.erase("text");
  const std::string_view usual = usual_kind(counts);
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (usual.empty() ? is_text_stray && media_kind(path) == "text"
                      : !holds_kind(listing, file, usual)) {
      strays.emplace(
          path,
          fmt::format(
              "it is no {0} file, as most are; only={0} passes it over, and only='*' takes it",
              usual.empty() ? medium : usual));
    }
  }
  return strays;
}

}  // namespace shardfs
