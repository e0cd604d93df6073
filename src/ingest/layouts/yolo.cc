// A text file for each image, beside it or in labels/. Each line is a class and then a box's centre
// and size, or a polygon's points, as fractions of the image.

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <span>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "ingest/folders/path_rules.h"
#include "ingest/layouts/detection/detection.h"
#include "ingest/layouts/yolo_config.h"

namespace shardfs {
namespace {

struct YoloObject {
  uint64_t line = 0;
  int32_t id = 0;
  Corners corners = {};
  size_t polygon_numbers = 0;
};

void append_json_numbers(std::string& out, std::string_view key, std::span<const double> numbers) {
  out += fmt::format("{}\"{}\":[", out.ends_with('{') ? "" : ",", key);
  for (const double& number : numbers) {
    if (&number != numbers.data()) out += ',';
    append_number(out, number);
  }
  out += ']';
}

// Appends the line's JSON object to `details`.
YoloObject read_yolo_line(std::string_view line, size_t keypoint_numbers, std::string& details) {
  std::vector<double> all;
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    const auto number = parse_double(word);
    if (!number || !std::isfinite(*number)) refuse("{} is not a number", quote(word));
    all.push_back(*number);
  }
  if (all[0] < 0 || all[0] > INT32_MAX || all[0] != std::floor(all[0]))
    refuse("{} is not a class's number", all[0]);
  const auto numbers = std::span<const double>(all).subspan(1);
  const bool has_keypoints = keypoint_numbers > 0 && numbers.size() > 5;
  const bool is_polygon = !has_keypoints && numbers.size() > 5;
  // One more number is a confidence or a track.
  const size_t wanted = is_polygon ? numbers.size() : 4 + (has_keypoints ? keypoint_numbers : 0);
  if (numbers.size() < wanted || numbers.size() > wanted + 1 || (is_polygon && wanted % 2 != 0)) {
    refuse(
        "{} after the class; a box has 4, a polygon pairs, and keypoints follow kpt_shape in the "
        "YAML file",
        count_of(numbers.size(), "number"));
  }
  const auto shape = numbers.first(is_polygon ? wanted : 4);
  for (const double number : shape) {
    if (number >= -0.5 && number <= 1.5) continue;
    refuse("{} is not a fraction of the image's size{}", number,
           is_polygon ? "; keypoints need kpt_shape in the YAML file" : "");
  }

  YoloObject object{.id = static_cast<int32_t>(all[0]), .polygon_numbers = is_polygon ? wanted : 0};
  for (size_t axis = 0; axis < 2; ++axis) {
    double least = is_polygon ? shape[axis] : shape[axis] - shape[axis + 2] / 2;
    double most = is_polygon ? shape[axis] : shape[axis] + shape[axis + 2] / 2;
    for (size_t i = axis; is_polygon && i < shape.size(); i += 2) {
      least = std::min(least, shape[i]);
      most = std::max(most, shape[i]);
    }
    object.corners.at(axis) = least;
    object.corners.at(axis + 2) = most;
  }
  details += '{';
  append_json_numbers(details, is_polygon ? "polygon" : "box", shape);
  if (has_keypoints)
    append_json_numbers(details, "keypoints", numbers.subspan(4, keypoint_numbers));
  if (numbers.size() > wanted) append_json_numbers(details, "extra", numbers.subspan(wanted));
  details += '}';
  return object;
}

// Returns the details.
std::string read_yolo_labels(const TextFile& file, size_t keypoint_numbers,
                             std::vector<YoloObject>& objects) {
  std::string details = "\"objects\":[";
  for (LineReader lines(file); const auto line = lines.next_filled();) {
    if (!objects.empty()) details += ',';
    objects.push_back(in_context(fmt::format("line {}", lines.number()),
                                 [&] { return read_yolo_line(*line, keypoint_numbers, details); }));
    objects.back().line = lines.number();
  }
  return details + ']';
}

bool is_class_list_name(std::string_view path) {
  const std::string name = lower_case(base_name(path));
  return name.ends_with(".names") || name.ends_with(".labels") || name.ends_with("classes.txt") ||
         name == "labels.txt";
}

// The parts of a path that another machine wrote.
std::vector<std::string> written_parts(std::string path) {
  std::ranges::replace(path, '\\', '/');
  std::vector<std::string> parts;
  for (const std::string_view part : split(path, '/')) {
    if (!part.empty() && part != "." && part != "..") parts.emplace_back(part);
  }
  return parts;
}

class YoloFolder {
 public:
  explicit YoloFolder(Detection& detection) : detection_(detection), folder_(detection.folder()) {
    for (const auto& [name, label] : folder_.labels)
      known_.names.emplace(static_cast<int32_t>(label), name);
  }

  void read() {
    for (const size_t file : detection_.files_with({".yaml", ".yml"}))
      read_config(file, read_yolo_yaml);
    for (const size_t file : detection_.files_with({".data"})) read_config(file, read_darknet_data);
    std::vector<PairedFile> paired;
    for (const size_t file : detection_.files_with({".txt", ".names", ".labels"})) {
      const std::string_view path = folder_.path(file);
      if (used_.contains(file)) continue;
      std::vector<size_t> images = detection_.images_named_like(file);
      if (images.empty() && is_class_list_name(path)) {
        read_config(file, read_yolo_names);
      } else if (images.empty() && without_extension(base_name(path)) == split_in_name(path)) {
        detection_.read_split_list(file, split_in_name(path), true);
      } else if (!images.empty() || may_be_labels(file)) {
        paired.push_back({file, std::move(images)});
      }
    }
    detection_.read_paired_files(paired, [&](size_t file) { return read_labels(file); });
    hold_doubtful_polygons(paired);
  }

 private:
  using ConfigFile = std::pair<size_t, YoloConfig>;  // With its file.

  void read_config(size_t file, YoloConfig (*reader)(const TextFile&)) {
    detection_.needing(file, "", [&] {
      YoloConfig config = reader(folder_.text(file));
      if (config.names.empty() && config.names_file.empty() && config.splits.empty() &&
          config.keypoint_numbers == 0)
        return;
      folder_.kept.push_back(file);
      if (const auto list = locate(config.names_file, file);
          list && is_file(*list) && used_.insert(list->first).second) {
        detection_.needing(list->first, "", [&] {
          config.names = read_yolo_names(folder_.text(list->first)).names;
        });
        folder_.kept.push_back(list->first);
      }
      for (const auto& [name, written] : config.splits) {
        if (const auto place = locate(written, file)) add_split(name, *place);
      }
      DetectionFacts& facts = detection_.facts();
      for (const auto& [id, name] : config.names) {
        if (is_utf8(name)) facts.classes.emplace(id, name);
      }
      if (facts.yolo.empty()) facts.yolo = config.kept;
      configs_.emplace_back(file, std::move(config));
    });
  }

  // The first and the end of the files at a place, which is a file or a folder.
  using FileRange = std::pair<size_t, size_t>;

  bool is_file(const FileRange& place) const {
    return place.second == place.first + 1 && !is_image_name(folder_.path(place.first));
  }

  // The longest end of a written path that exists, from the file's folder or one above it.
  std::optional<FileRange> locate(const std::string& written, size_t from) const {
    const std::vector<std::string> parts = written_parts(written.substr(0, PATH_MAX));
    for (auto first = parts.begin(); first != parts.end(); ++first) {
      // valid/images that is missing does not mean images.
      if (first != parts.begin() && !split_of_folders(first[-1] + "/x").empty()) break;
      const std::string end = join({first, parts.end()}, "/");
      for (std::string_view above = folder_.path(from); !above.empty();) {
        above = parent_of(above);
        const std::string path = join_path(above, end);
        const size_t at = folder_.lower_bound(path);
        if (at < folder_.files.size() && folder_.path(at) == path) return FileRange{at, at + 1};
        const FileRange below{folder_.lower_bound(path + '/'),
                              folder_.lower_bound(path + static_cast<char>('/' + 1))};
        if (below.first < below.second) return below;
      }
    }
    return std::nullopt;
  }

  void add_split(const std::string& name, const FileRange& place) {
    if (is_file(place) && detection_.images_named_like(place.first).empty()) {
      used_.insert(place.first);
      return detection_.read_split_list(place.first, name);
    }
    for (size_t file = place.first; file < place.second; ++file) {
      if (is_image_name(folder_.path(file))) detection_.list_in_split(file, name);
    }
  }

  // For a text file without an image: whether it is an annotation, or something like a README.
  bool may_be_labels(size_t file) const {
    try {
      const TextFile text = folder_.text(file);
      LineReader lines(text);
      std::string_view line = lines.next_filled().value_or("");
      if (line.empty()) return is_among_masks(folder_.path(file));
      return parse_double(take_word(line)) && parse_double(take_word(line));
    } catch (const DataError& error) {
      return error.kind() != Error::Kind::kRefused || is_among_masks(folder_.path(file));
    }
  }

  // Of the files that pass the test, the nearest to a label file. YAML files come first.
  template <typename Test>
  std::vector<const ConfigFile*> nearest_configs(size_t file, const Test& test) const {
    std::vector<const ConfigFile*> nearest;
    size_t best = 0;
    for (const ConfigFile& config : configs_) {
      const size_t shared = shared_folders(folder_.path(config.first), folder_.path(file));
      if (!test(config.second) || shared < best) continue;
      if (std::exchange(best, shared) < shared) nearest.clear();
      nearest.push_back(&config);
    }
    return nearest;
  }

  // Only kpt_shape tells keypoints from a polygon, as in Ultralytics. Without a YAML file, lines
  // that are all of one length may be either.
  void hold_doubtful_polygons(const std::vector<PairedFile>& paired) {
    for (const auto& [file, images] : paired) {
      if (polygon_lengths_.size() != 1 || !unvouched_.contains(file)) continue;
      folder_.fault(
          file,
          fmt::format("its {} numbers after the class may be a polygon, or a box and "
                      "keypoints; add a data.yaml with names, and with kpt_shape for keypoints",
                      *polygon_lengths_.begin()));
      detection_.hold_image(images[0], file);
    }
  }

  // Empty if the class has no name. A YAML file outranks a list, but not another YAML file.
  std::string name_of(int32_t id, const std::vector<const ConfigFile*>& naming) const {
    const auto name_in = [&](const YoloConfig& config) {
      const auto name = config.names.find(id);
      return name != config.names.end() ? name->second : "";
    };
    if (naming.empty()) return name_in(known_);
    const auto& [file, config] = *naming[0];
    std::string name = name_in(config);
    if (name.empty()) refuse("{} gives no name for class {}", folder_.path(file), id);
    for (const ConfigFile* rival : naming) {
      if (rival->second.is_yaml != config.is_yaml || name_in(rival->second) == name) continue;
      refuse("{} and {} name class {} differently; remove one of them", folder_.path(file),
             folder_.path(rival->first), id);
    }
    return name;
  }

  ImageFacts read_labels(size_t file) {
    const auto naming =
        nearest_configs(file, [](const YoloConfig& config) { return !config.names.empty(); });
    const auto yamls =
        nearest_configs(file, [](const YoloConfig& config) { return config.is_yaml; });
    size_t keypoint_numbers = 0;
    for (const ConfigFile* yaml : yamls)
      keypoint_numbers = std::max(keypoint_numbers, yaml->second.keypoint_numbers);

    ImageFacts facts;
    facts.is_in_fractions = true;
    std::vector<YoloObject> objects;
    facts.detail_bytes = read_yolo_labels(folder_.text(file), keypoint_numbers, objects).size();
    facts.details = [&folder = folder_, file, keypoint_numbers] {
      std::vector<YoloObject> unused;
      return read_yolo_labels(folder.text(file), keypoint_numbers, unused);
    };
    bool has_unnamed = false;
    for (const YoloObject& object : objects) {
      const std::string name = in_context(fmt::format("line {}", object.line),
                                          [&] { return name_of(object.id, naming); });
      has_unnamed |= name.empty();
      facts.boxes.push_back(
          {object.corners,
           detection_.class_of(object.id, name.empty() ? std::to_string(object.id) : name)});
      if (object.polygon_numbers == 0 || !yamls.empty()) continue;
      unvouched_.insert(file);
      polygon_lengths_.insert(object.polygon_numbers);
    }
    if (has_unnamed) detection_.remark(std::string(kUnnamedClass), file);
    return facts;
  }

  Detection& detection_;
  LayoutFolder& folder_;
  YoloConfig known_;  // The names that the set has, for a folder with none.
  std::vector<ConfigFile> configs_;
  std::set<size_t> used_;  // The lists that those name.
  // The label files with polygons for which no YAML file vouches, and the polygons' lengths.
  std::set<size_t> unvouched_;
  std::set<size_t> polygon_lengths_;
};

}  // namespace

void read_yolo(LayoutFolder& folder) {
  Detection::read(folder, "label file of YOLO", Detection::Unannotated::kBackground,
                  [](Detection& detection) { YoloFolder(detection).read(); });
}

}  // namespace shardfs
