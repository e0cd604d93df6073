#include "ingest/folders/plain_samples.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "ingest/classes/class_census.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/path_rules.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

std::string pair_column(std::string_view path, const PathRules& rules) {
  if (rules.pairing() == Pairing::kFolder) {
    if (rules.pair_folder(path).empty()) refuse("pair=folder needs the file in a folder");
    return mend_name(rules.pair_folder(path));
  }
  if (extension_of(path).size() < 2) refuse("pair=ext needs the file to have an extension");
  return mend_name(lower_case(extension_of(path).substr(1)));
}

SamplePart implied(std::string column, std::string_view text,
                   PartSource source = PartSource::kField) {
  return {std::move(column), source, {std::string(text), FieldKind::kText}, 0, true};
}

// 0 and 0.0 do.
bool say_the_same(const std::string& a, const std::string& b) {
  const auto whole = [](const std::string& text) {
    return parse_integer(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text);
  };
  return a == b || (whole(a) && whole(a) == whole(b));
}

// What the user wrote down replaces what a path only implies. Only the first `rivals` parts can
// have the same column.
void add_part(SampleParts& parts, SamplePart part, size_t rivals = SIZE_MAX) {
  const auto earlier = std::span(parts).first(std::min(rivals, parts.size()));
  const auto same = std::ranges::find_if(earlier, [&](const SamplePart& other) {
    return other.column == part.column ||
           (other.is_optional && equal_ignoring_case(other.column, part.column));
  });
  if (same == earlier.end()) return parts.push_back(std::move(part));
  if (same->is_optional && !same->column.ends_with("file_name")) {
    part.column = same->column;
    *same = std::move(part);
  } else if (same->source != PartSource::kField || part.source != PartSource::kField ||
             !say_the_same(same->field.text, part.field.text)) {
    refuse("column '{}' is given twice", part.column);
  }
}

void add_path_columns(std::string_view path, const PathRules& rules, SampleParts& parts) {
  const auto [class_name, split_name] = rules.read(parent_of(path));
  parts.push_back(implied("file_name", path));
  parts.push_back(implied("class_name", class_name));
  parts.push_back(implied("label", class_name, PartSource::kClassLabel));
  parts.push_back(implied("split", split_name));
  for (const std::string_view folder : folders_of(path)) {
    if (!is_assignment(folder)) continue;
    const size_t equals = folder.find('=');
    add_part(parts, {mend_name(folder.substr(0, equals)),
                     PartSource::kField,
                     {std::string(folder.substr(equals + 1))}});
  }
}

// The columns that a sample's paths and metadata give it. Throws if they contradict each other.
SampleParts plain_parts(const Listing& listing, FileSpan files, const PathRules& rules,
                        const FileMetadata& metadata) {
  const std::string& first = listing.path(files[0]);
  SampleParts parts;
  parts.reserve(files.size() + 4);
  if (first.starts_with(kSamplesFolder)) {
    if (parent_of(first).size() < kSamplesFolder.size()) {
      refuse("@samples/ takes a folder per sample, and this file is in none");
    }
    for (const uint32_t file : files) {
      const std::string_view name = base_name(listing.path(file));
      parts.push_back(
          {mend_name(name.substr(0, name.find('.'))), PartSource::kColumnFile, {}, file});
    }
  } else if (rules.pairing() == Pairing::kNone) {
    parts.push_back({"data", PartSource::kDroppedFile, {}, files[0]});
    add_path_columns(first, rules, parts);
  } else {
    // The shortest stem is the one without an ending such as _mask.
    std::string stem = rules.stem_of(first, rules.pairing());
    for (const uint32_t file : files) {
      std::string own = rules.stem_of(listing.path(file), rules.pairing());
      if (nfc(own).size() < nfc(stem).size()) stem = std::move(own);
      const std::string column = pair_column(listing.path(file), rules);
      add_part(parts, {column, PartSource::kBytesFile, {}, file});
      parts.push_back(implied(column + "_file_name", listing.path(file)));
    }
    SampleParts named;
    add_path_columns(stem, rules, named);
    // A folder called label makes a bytes column of that name, which outranks the class number.
    for (SamplePart& part : named) {
      if (!part.is_optional || std::ranges::count(parts, part.column, &SamplePart::column) == 0)
        add_part(parts, std::move(part));
    }
  }
  for (const uint32_t file : files) {
    for (auto [at, end] = metadata.rows.equal_range(file); at != end; ++at) {
      const auto& [names, fields] = at->second;
      const size_t rivals = parts.size();  // A table's own names are distinct.
      for (size_t i = 0; i < names->size(); ++i) {
        add_part(parts,
                 {(*names)[i], PartSource::kField, i < fields.size() ? fields[i] : TableField{}},
                 rivals);
      }
    }
  }
  const auto listed = metadata.classes.find(files[0]);
  if (listed == metadata.classes.end()) return parts;
  const auto name = std::ranges::find(parts, "class_name", &SamplePart::column);
  if (name != parts.end() && name->is_optional) name->field.text = listed->second;
  return parts;
}

// Leaves out every file of a sample if one of them is.
void add_sample(const Listing& listing, FileSpan files, Contents& contents) {
  contents.samples.add(files);
  const auto is_out = [&](uint32_t file) { return contents.left_out.contains(listing.path(file)); };
  const auto out = std::ranges::find_if(files, is_out);
  if (out != files.end())
    leave_out(listing, files, "it goes with " + listing.path(*out), contents.left_out);
}

using FileGroups = std::unordered_map<std::string, std::vector<uint32_t>>;

// The stem less an ending such as _mask; empty if it has none.
std::string_view stem_before_role(std::string_view stem) {
  const size_t gap = stem.find_last_of("_-.");
  const bool has_role = gap != std::string_view::npos &&
                        is_one_of(stem.substr(gap + 1), {"mask", "masks", "seg", "segmentation",
                                                         "gt", "label", "labels"});
  return stem.substr(0, has_role ? gap : 0);
}

// masks/a_mask.png goes with images/a.jpg, unless it has a partner of its own stem.
void join_suffixed(FileGroups& groups) {
  for (auto& [stem, lone] : groups) {
    const std::string bare(stem_before_role(stem));
    if (lone.size() != 1 || !stem_before_role(bare).empty()) continue;
    const auto group = groups.find(bare);
    if (group == groups.end()) continue;
    group->second.insert(std::ranges::upper_bound(group->second, lone[0]), lone[0]);
    lone.clear();
  }
}

void find_samples(const Listing& listing, FileSpan files, const PathRules& rules,
                  Contents& contents) {
  const auto shared_key = [&](uint32_t file) {
    const std::string& path = listing.path(file);
    if (kind_of(path) == FileKind::kSampleColumn) return std::string(parent_of(path)) + "/";
    return rules.pairing() == Pairing::kNone ? "" : nfc(rules.stem_of(path, rules.pairing()));
  };
  FileGroups groups;
  for (const uint32_t file : files) {
    if (std::string key = shared_key(file); !key.empty()) groups[std::move(key)].push_back(file);
  }
  join_suffixed(groups);
  for (const uint32_t& file : files) {
    auto group = groups.find(shared_key(file));
    if (group != groups.end() && group->second.empty())
      group = groups.find(std::string(stem_before_role(group->first)));
    const FileSpan sample = group == groups.end() ? FileSpan(&file, 1) : group->second;
    if (sample[0] == file) add_sample(listing, sample, contents);
  }
}

bool is_role_name(std::string_view folder) {
  return is_one_of(folder, {"images", "image", "imgs", "img", "jpegimages", "masks", "labels",
                            "annotations", "gt", "ground_truth", "groundtruth", "targets"});
}

// The share of the files whose stem two to four files have.
double share_in_pairs(const std::vector<std::string_view>& paths, const PathRules& rules,
                      Pairing pairing) {
  std::vector<size_t> stem_hashes;
  stem_hashes.reserve(paths.size());
  std::string_view last;
  for (const std::string_view path : paths) {
    // Files of one folder that differ in their extensions alone are no pair of folders.
    const bool is_rival = pairing == Pairing::kFolder && without_extension(path) == last;
    last = without_extension(path);
    stem_hashes.push_back(
        std::hash<std::string>()(is_rival ? std::string(path) : rules.stem_of(path, pairing)));
  }
  std::ranges::sort(stem_hashes);
  double paired = 0;
  for (auto run = stem_hashes.begin(); run != stem_hashes.end();) {
    const auto end = std::upper_bound(run, stem_hashes.end(), *run);
    if (end - run >= 2 && end - run <= 4) paired += static_cast<double>(end - run);
    run = end;
  }
  return paired / static_cast<double>(std::max<size_t>(stem_hashes.size(), 1));
}

// Speaks up if the files look like other pairs than the rules make. Where they may just be class
// folders whose files are numbered alike, or the user has decided, that is only a note.
void check_pairing(const Listing& listing, FileSpan files, const PathRules& rules,
                   const Settings& settings, Contents& contents) {
  std::vector<std::string_view> paths;
  std::set<std::string_view> roles;
  for (const uint32_t file : files) {
    const std::string_view path = listing.path(file);
    if (path.starts_with(kSamplesFolder)) continue;
    const bool is_new_folder = paths.empty() || parent_of(paths.back()) != parent_of(path);
    if (is_new_folder && is_role_name(rules.pair_folder(path)))
      roles.insert(rules.pair_folder(path));
    paths.push_back(path);
  }
  const double by_extension = share_in_pairs(paths, rules, Pairing::kExtension);
  const double by_folder = share_in_pairs(paths, rules, Pairing::kFolder);
  const auto doubt = [&](std::string_view sign, std::string_view pairing, bool is_strong) {
    const std::string text = fmt::format(
        "{}; pair={} makes one sample of each pair, and pair=none one of each file", sign, pairing);
    if (!is_strong || settings.texts.contains("pair") || settings.takes_every_file())
      return contents.notes.push_back(text);
    refuse_together(listing, files, text, contents.left_out);
  };
  if (by_folder >= (roles.empty() ? 0.9 : 0.5) && by_folder > by_extension) {
    if (rules.pairing() != Pairing::kFolder)
      doubt("folders hold the same stems", "folder", !roles.empty());
  } else if (by_extension >= 0.5 && rules.pairing() != Pairing::kExtension) {
    doubt("files share their stems", "ext", true);
  } else if (roles.size() > 1 && rules.pairing() == Pairing::kNone) {
    doubt(fmt::format("{}/ and {}/ are hardly classes", *roles.begin(), *roles.rbegin()), "folder",
          true);
  }
}

// Leaves out the strays, and returns the other files that are in no folder of @samples/.
std::vector<uint32_t> meant_files(const Listing& listing, FileSpan files,
                                  const FileMetadata& metadata, const Dataset& set,
                                  const Settings& settings, Contents& contents) {
  std::vector<uint32_t> meant;
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (kind_of(path) == FileKind::kPlain &&
        (settings.takes_every_file() || !is_unfinished_name(path)))
      meant.push_back(file);
  }
  if (settings.pairing != Pairing::kNone || !settings.only.empty()) return meant;
  const Reasons strays = find_strays(listing, meant, set);
  std::erase_if(meant, [&](uint32_t file) {
    const auto stray = strays.find(listing.path(file));
    if (stray == strays.end() || metadata.rows.contains(file)) return false;
    if (contents.left_out.insert(*stray).second) contents.strays.insert(stray->first);
    return true;
  });
  return meant;
}

std::set<SampleFolder> examples_of(const Listing& listing, FileSpan files,
                                   const FileMetadata& metadata, const PathRules& rules) {
  // Text beside pictures or sounds describes them, and says nothing of where the classes are.
  const bool has_media =
      std::ranges::any_of(files, [&](uint32_t file) { return is_medium(listing.path(file)); });
  std::set<SampleFolder> examples;
  for (const uint32_t file : files) {
    const std::string& path = listing.path(file);
    if (has_media && media_kind(path) == "text") continue;
    examples.insert({std::string(parent_of(rules.stem_of(path, rules.pairing()))),
                     metadata.rows.contains(file), metadata.gives_class(file)});
  }
  return examples;
}

}  // namespace

PartsReader read_plain_samples(const Listing& listing, FileSpan files, const FileMetadata& metadata,
                               const Dataset& set, const Settings& settings, Contents& contents) {
  PathRules rules(settings);
  if (metadata.replaces_classes) rules.take_no_classes(true);
  // A layout has said what its files are.
  const FileSpan loose = settings.published_layout.empty() ? files : FileSpan();
  // This comes first, since captions beside most of the images would pass for strays.
  check_pairing(listing, loose, rules, settings, contents);
  const auto examples = examples_of(
      listing, meant_files(listing, loose, metadata, set, settings, contents), metadata, rules);
  if (!examples.empty()) {
    std::set<std::string> known;
    const ClassCensus census = ClassCensus::of(set);
    for (const auto& [key, samples] : census.counts()) known.insert(nfc(key.name));
    for (const auto& [name, label] : settings.class_list.value_or(ClassList())) known.insert(name);
    const std::string doubt = rules.learn(examples, set.schema(), known);
    contents.class_source = rules.class_source();
    // A list of classes leaves out each folder that it does not name.
    const bool is_in_doubt = !doubt.empty() && !settings.class_list;
    if (is_in_doubt && !settings.is_in_place)
      refuse_together(listing, files, doubt, contents.left_out);
    if (is_in_doubt && settings.is_in_place) {
      contents.notes.push_back("the set has no classes, as " + doubt);
      rules.take_no_classes(false);
    }
  }
  find_samples(listing, files, rules, contents);
  contents.shape = rules.shape();
  return [&listing, &metadata, rules](FileSpan sample) {
    return plain_parts(listing, sample, rules, metadata);
  };
}

}  // namespace shardfs
