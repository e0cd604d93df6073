#include "ingest/layouts/layouts.h"

#include <algorithm>
#include <array>
#include <memory>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/folders/file_kind.h"
#include "ingest/layouts/detection/image_finder.h"
#include "ingest/report.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

bool starts_as_coco(std::string_view start) {
  const auto has = [&](std::string_view key) { return start.find(key) != std::string_view::npos; };
  return (has("\"images\"") && has("\"file_name\"")) ||
         (has("\"annotations\"") && has("\"image_id\"")) || has("\"supercategory\"");
}

bool starts_as_voc(std::string_view start) {
  return start.find("<bndbox") != std::string_view::npos;
}

bool starts_as_yolo(std::string_view start) {
  std::string_view line = trim(without_bom(start.substr(0, start.find_first_of("\r\n"))));
  if (!is_digits(take_word(line))) return false;
  for (int i = 0; i < 4; ++i) {
    const double fraction = parse_double(take_word(line)).value_or(-1);
    if (fraction < 0 || fraction > 1) return false;
  }
  return true;
}

constexpr std::array<PublishedLayout, 4> kLayouts = {{
    {"coco", read_coco, ".json", starts_as_coco},
    {"voc", read_voc, ".xml", starts_as_voc},
    {"yolo", read_yolo, ".txt", starts_as_yolo},
    {"librispeech", read_librispeech, ".trans.txt",
     [](std::string_view start) { return !start.empty(); }},
}};

const LayoutSample& sample_of(const LayoutFolder& folder, uint32_t listed) {
  const auto position = [&](const LayoutSample& one) { return folder.files[one.file].position; };
  return *std::ranges::lower_bound(folder.samples, listed, {}, position);
}

// A sample of a fork may lack any value, which then counts as empty.
ValueView value_or_empty(Cursor& cursor, uint64_t sample, size_t column) {
  return cursor.has(sample, column) ? cursor.value(sample, column) : std::string_view();
}

bool is_stored_alike(const LayoutFolder& folder, const LayoutSample& sample) {
  const auto reader = folder.set.cursor();
  for (size_t i = 1; i < sample.values.size(); ++i) {
    const auto column = folder.set.schema().find(folder.schema.columns[i].name);
    const bool is_late = sample.late_text && i + 1 == sample.values.size();
    if (!column || copy_of(value_or_empty(*reader, folder.files[sample.file].position, *column)) !=
                       (is_late ? Value(sample.late_text()) : sample.values[i]))
      return false;
  }
  return true;
}

// A file that the set has is not added again. Annotations that give it other values are faulty.
void drop_stored_samples(LayoutFolder& folder) {
  std::erase_if(folder.samples, [&](const LayoutSample& sample) {
    const LayoutFile& file = folder.files[sample.file];
    if (!file.is_stored || is_stored_alike(folder, sample)) return file.is_stored;
    for (const size_t source : sample.sources) {
      folder.fault(source, fmt::format("the set has {} as sample {:08}, with other values",
                                       file.path, folder.set.name_of(file.position)));
    }
    return true;
  });
}

// Says of each file that is no sample whether it is left out, spent or passed over.
void judge_files(const LayoutFolder& folder, Contents& contents) {
  const bool is_staging = folder.listing.is_staging();
  const std::vector<LayoutFile>& files = folder.files;
  std::vector<bool> is_used(files.size());
  std::map<size_t, std::vector<uint32_t>> described;
  for (const LayoutSample& sample : folder.samples) {
    is_used[sample.file] = true;
    for (const size_t source : sample.sources)
      described[source].push_back(files[sample.file].position);
  }
  for (auto& [source, samples] : described)
    contents.annotations.push_back(
        {static_cast<uint32_t>(files[source].position), std::move(samples)});
  for (const size_t file : folder.spent) is_used[file] = true;
  std::set<std::string> kept;
  for (const size_t file : folder.kept) {
    is_used[file] = !is_staging;
    if (is_staging && !folder.samples.empty()) kept.emplace(files[file].path);
  }
  if (!kept.empty()) {
    contents.notes.push_back(
        fmt::format("staging keeps what the set holds only in part, until you remove it: {}",
                    some_of({kept.begin(), kept.end()})));
  }
  for (size_t file = 0; file < files.size(); ++file) {
    if (files[file].is_stored || !files[file].obstacle.empty()) continue;
    if (const auto fault = folder.faults.find(file); fault != folder.faults.end()) {
      contents.left_out.emplace(files[file].path, fault->second);
    } else if (!is_used[file]) {
      contents.passed_over.emplace(files[file].path);
    }
  }
}

SampleParts layout_parts(const LayoutFolder& folder, uint32_t file) {
  const LayoutSample& sample = sample_of(folder, file);
  const Schema& schema = folder.schema;
  const auto& defaults = folder.settings.defaults;
  SampleParts parts;
  parts.reserve(schema.columns.size() + defaults.size());
  parts.push_back({schema.columns[0].name, PartSource::kBytesFile, {}, file});
  for (size_t i = 1; i < schema.columns.size(); ++i) {
    SamplePart part{
        .column = schema.columns[i].name, .source = PartSource::kValue, .value = sample.values[i]};
    if (sample.late_text && i + 1 == schema.columns.size()) {
      part.source = PartSource::kLateText;
      part.value = static_cast<int64_t>(sample.late_bytes);
      part.read_text = [&sample] { return sample.late_text(); };
    }
    if (part.value != Value("") || !defaults.contains(part.column))
      parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace

const PublishedLayout& find_layout(std::string_view name) {
  for (const PublishedLayout& layout : kLayouts) {
    if (equal_ignoring_case(layout.name, name)) return layout;
  }
  refuse("layout is coco, voc, yolo or librispeech, not {}", quote(name));
}

std::string layout_of(const Listing& listing, FileSpan files,
                      const std::vector<std::string>& only) {
  constexpr size_t kFilesToTry = 20;
  constexpr size_t kBytesToTry = 16 << 10;
  const auto is_candidate = [&](uint32_t file) {
    const std::string& path = listing.path(file);
    const auto has_suffix = [&](const auto& layout) { return path.ends_with(layout.suffix); };
    return std::ranges::any_of(kLayouts, has_suffix) && (only.empty() || matches_any(path, only));
  };
  if (std::ranges::none_of(files, is_candidate)) return "";
  const bool has_images =
      std::ranges::any_of(files, [&](uint32_t file) { return is_image_name(listing.path(file)); });
  for (const PublishedLayout& layout : kLayouts) {
    if (!has_images && layout.read != read_librispeech) continue;
    size_t tried = 0;
    for (const uint32_t file : files) {
      const std::string& path = listing.path(file);
      if (!path.ends_with(layout.suffix) || listing.obstacles.contains(path)) continue;
      std::string start;
      // Packing the file reports a fault.
      refusal_of([&] { start = listing.read_start(file, kBytesToTry); });
      if (layout.is_annotation(start)) return std::string(layout.name);
      // YOLO's backgrounds are empty, and may come first.
      if (!start.empty() && ++tried == kFilesToTry) break;
    }
  }
  return "";
}

LayoutFolder::LayoutFolder(const Listing& from, FileSpan listed, const Reasons& obstacles,
                           const Dataset& into, const Settings& given)
    : listing(from), set(into), settings(given) {
  for (const uint32_t file : listed) {
    files.push_back({listing.path(file), file});
    if (const auto found = obstacles.find(listing.path(file)); found != obstacles.end())
      files.back().obstacle = found->second;
  }
  const auto names = find_string_column(set.schema(), "file_name");
  if (!names || !set.schema().find("data")) return;
  set.scan(*names, [&](uint64_t sample, const ValueView& value) {
    const auto name = std::get<std::string_view>(value);
    if (!listing.find(name) && !listing.find(nfc(name)) && !listing.find(nfd(name)))
      files.push_back({stored_paths.emplace_back(name), sample, true});
  });
  std::ranges::stable_sort(files, {}, &LayoutFile::path);
  const auto is_same = [](const LayoutFile& a, const LayoutFile& b) { return a.path == b.path; };
  files.erase(std::unique(files.begin(), files.end(), is_same), files.end());
}

size_t LayoutFolder::lower_bound(std::string_view wanted) const {
  return std::ranges::lower_bound(files, wanted, {}, &LayoutFile::path) - files.begin();
}

std::shared_ptr<const ByteSource> LayoutFolder::open(size_t file) const {
  if (!files[file].obstacle.empty()) refuse("{}", files[file].obstacle);
  return listing.open(files[file].position);
}

std::string LayoutFolder::read_start(size_t file, size_t most) const {
  if (!files[file].obstacle.empty()) refuse("{}", files[file].obstacle);
  if (!files[file].is_stored) return listing.read_start(files[file].position, most);
  const auto reader = set.cursor();
  const ValueView value = value_or_empty(*reader, files[file].position, *set.schema().find("data"));
  const auto* bytes = std::get_if<std::string_view>(&value);
  return bytes != nullptr ? std::string(bytes->substr(0, most)) : "";
}

std::string LayoutFolder::stored_split(size_t file) const {
  const auto column = find_string_column(set.schema(), "split");
  if (!column) return "";
  return value_text(Type::kString, value_or_empty(*set.cursor(), files[file].position, *column));
}

bool LayoutFolder::attempt(size_t file, const std::function<void()>& step) {
  const auto reason = refusal_of(step);
  if (reason) fault(file, *reason);
  return !reason;
}

PartsReader read_layout(const Listing& listing, std::vector<uint32_t>& files, const Dataset& set,
                        const Settings& settings, Contents& contents) {
  const auto folder =
      std::make_shared<LayoutFolder>(listing, files, contents.left_out, set, settings);
  const ClassList known = box_classes_of(set);
  folder->labels = settings.class_list.value_or(known);
  for (const auto& [name, label] : folder->labels) {
    if (label < 0 || label > INT32_MAX) refuse("classes: {} is no label for a box", label);
    if (const auto other = known.find(name); other != known.end() && other->second != label)
      refuse("classes: {} is {} in the list, but {} in the set", quote(name), label, other->second);
  }
  find_layout(settings.published_layout).read(*folder);
  if (!folder->refusal.empty()) {
    refuse_together(listing, files, folder->refusal, contents.left_out);
    folder->samples.clear();
  }
  for (const auto& [label, name] : folder->classes) {
    if (!is_unnamed_class(name, label)) contents.box_classes.emplace(nfc(name), label);
  }
  drop_stored_samples(*folder);
  judge_files(*folder, contents);

  files.clear();
  for (const LayoutSample& sample : folder->samples) {
    if (!folder->faults.contains(sample.file)) files.push_back(folder->files[sample.file].position);
  }
  if (!contents.schema && !files.empty()) {
    contents.schema = folder->schema;
    for (const auto& [name, text] : settings.defaults) {
      TypeGuess guess;
      guess.observe({text});
      if (!find_ignoring_case(*contents.schema, name))
        contents.schema->columns.push_back(guess.column(name));
    }
  }
  std::ranges::move(folder->notes, std::back_inserter(contents.notes));
  contents.describe = [folder](FileSpan sample, Report& report) {
    if (folder->listing.path(sample[0]).starts_with(kSamplesFolder)) return;
    for (const uint32_t position : sample_of(*folder, sample[0]).box_classes)
      ++report.boxes[{folder->classes[position].label, folder->classes[position].name}];
  };
  return [folder](FileSpan sample) { return layout_parts(*folder, sample[0]); };
}

}  // namespace shardfs
