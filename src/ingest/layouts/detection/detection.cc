#include "ingest/layouts/detection/detection.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/value.h"
#include "ingest/folders/file_kind.h"
#include "ingest/folders/path_rules.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

// Converters write any size where they know none. A picture that was resized after its boxes were
// drawn has kept its shape, is square or has been turned, or its boxes no longer fit.
bool may_be_resized(const ImageSize& own, const ImageFacts& facts) {
  const auto width = static_cast<double>(own.width);
  const auto height = static_cast<double>(own.height);
  const double stated = static_cast<double>(facts.stated_size->width) /
                        static_cast<double>(facts.stated_size->height);
  const auto has_shape = [&](double shape) { return std::abs(width / height / shape - 1) < 0.05; };
  const auto sticks_out = [&](const Box& box) {
    return box.corners[2] > width || box.corners[3] > height;
  };
  return has_shape(stated) || has_shape(1 / stated) || own.width == own.height ||
         std::ranges::any_of(facts.boxes, sticks_out);
}

}  // namespace

Detection::Detection(LayoutFolder& folder)
    : folder_(folder),
      finder_(folder.files),
      images_(folder.files.size()),
      measures_(folder.files.size()) {
  for (size_t file = 0; file < images_.size(); ++file)
    images_[file].is_image = is_image_name(path(file));
  folder_.schema = {{{"data", Type::kBytes},
                     {"file_name", Type::kString},
                     {"split", Type::kString},
                     {"width", Type::kInt32},
                     {"height", Type::kInt32},
                     {"boxes", Type::kFloat32, {-1, 4}},
                     {"box_labels", Type::kInt32, {-1}},
                     {"box_count", Type::kInt32},
                     {"annotations", Type::kString}},
                    {"file_name", "split", "width", "height", "box_count"}};
}

void Detection::read(LayoutFolder& folder, std::string_view annotation, Unannotated unannotated,
                     const std::function<void(Detection&)>& reader) {
  Detection self(folder);
  parallel_for(2, core_count(), [&](size_t task) {
    if (task == 0) return reader(self);
    parallel_for(folder.files.size(), core_count(), [&](size_t file) {
      if (self.images_[file].is_image && !folder.files[file].is_stored) self.measure(file);
    });
  });
  self.hold_waiting();
  const auto count = folder.settings.defaults.find("box_count");
  if (count == folder.settings.defaults.end() || count->second != "0")
    self.hold_unannotated(annotation, unannotated);
  self.number_classes();
  self.keep_facts();
  for (size_t file = 0; file < folder.files.size(); ++file) {
    check_interrupt();
    const ImageState& image = self.images_[file];
    if (!image.is_image ||
        (!image.facts && (folder.files[file].is_stored || is_among_masks(self.path(file)))))
      continue;
    if (!folder.faults.contains(file))
      folder.attempt(file, [&] { folder.samples.push_back(self.make_sample(file)); });
    if (!image.facts || !folder.faults.contains(file)) continue;
    for (const size_t source : image.facts->sources) {
      folder.fault(source, fmt::format("its image {} is left out: {}", self.path(file),
                                       folder.faults.at(file)));
    }
  }
  for (const auto& [what, tally] : self.remarks_) {
    folder.notes.push_back(fmt::format("{} {}: {}{}", count_of(tally.first, "image"), what,
                                       self.path(tally.second),
                                       tally.first > 1 ? " and others" : ""));
  }
  if (!folder.settings.class_list) folder.refusal = self.class_conflict();
}

std::vector<size_t> Detection::files_with(
    std::initializer_list<std::string_view> extensions) const {
  std::vector<size_t> files;
  for (size_t file = 0; file < images_.size(); ++file) {
    if (folder_.files[file].is_stored || images_[file].is_image) continue;
    if (std::ranges::count(extensions, lower_case(extension_of(path(file)))) > 0)
      files.push_back(file);
  }
  return files;
}

uint32_t Detection::class_of(std::optional<int32_t> id, const std::string& name) {
  return classes_.try_emplace({name, id}, classes_.size()).first->second;
}

void Detection::put_in_split(size_t image, std::string_view name, bool is_fallback) {
  std::string& subset = images_[image].split;
  const std::string_view own = split_of_folders(path(image));
  if (name.empty() || (!subset.empty() && (is_fallback || is_same_split(subset, name)))) return;
  if (!subset.empty()) remark("listed in several splits, and stored in one", image);
  if (is_same_split(own, name)) {
    subset = own;
  } else if (subset.empty()) {
    subset = name;
  }
}

void Detection::list_in_split(size_t image, std::string_view name, bool is_fallback) {
  if (!listed_splits_.contains(name)) listed_splits_.emplace(name);
  images_[image].is_listed = true;
  put_in_split(image, name, is_fallback);
}

std::string_view Detection::split_of(size_t file) const {
  const ImageState& image = images_[file];
  const std::string_view own = image.split.empty() ? split_of_folders(path(file)) : image.split;
  const auto is_own = [&](const std::string& listed) { return is_same_split(listed, own); };
  return !image.is_listed && std::ranges::any_of(listed_splits_, is_own) ? "" : own;
}

void Detection::read_split_list(size_t file, std::string_view name, bool is_fallback) {
  needing(file, "", [&] {
    const TextFile text = folder_.text(file);
    const NamingFile origin{path(file), ""};
    const auto is_stored_elsewhere = [&](size_t image) {
      if (!folder_.files[image].is_stored) return false;
      const std::string stored = folder_.stored_split(image);
      return is_fallback ? stored.empty() : !is_same_split(stored, name);
    };
    uint64_t unknown = 0;
    std::string first_unknown;
    for (LineReader lines(text); auto line = lines.next_filled();) {
      const std::string_view written = *line;
      std::vector<size_t> found = finder_.find(*line, origin);
      if (found.size() > 1) found = finder_.find(*line, {path(file), name});
      if (found.empty()) found = finder_.find(take_word(*line), origin);
      if (found.size() != 1 || is_stored_elsewhere(found[0])) {
        if (unknown++ == 0)
          first_unknown = fmt::format("{} in line {}", quote(written), lines.number());
      } else {
        list_in_split(found[0], name, is_fallback);
      }
    }
    if (unknown == 0) return folder_.kept.push_back(file);
    folder_.fault(
        file,
        fmt::format(
            "it lists {} that cannot be found, or that the set has in another split, such as {}",
            count_of(unknown, "image"), first_unknown));
  });
}

void Detection::hold_image(size_t image, size_t for_file) {
  folder_.fault(image, fmt::format("it waits for {}", path(for_file)));
}

void Detection::needing(size_t file, std::string_view subset, const std::function<void()>& step) {
  if (!folder_.attempt(file, step)) needed_.emplace_back(file, subset);
}

void Detection::remark(const std::string& what, size_t file) {
  ++remarks_.try_emplace(what, 0, file).first->second.first;
}

void Detection::measure(size_t image) {
  measures_[image].fault = refusal_of([&] {
    measures_[image].header =
        read_image_header([&](size_t bytes) { return folder_.read_start(image, bytes); });
  });
}

// An image must not pass for one without objects while what describes it cannot be read.
void Detection::hold_waiting() {
  const auto closed = std::ranges::find_if(folder_.files, [](const LayoutFile& file) {
    const bool may_describe = is_unfinished_name(file.path)
                                  ? !is_image_name(without_extension(file.path))
                                  : extension_of(file.path).empty();
    return !file.obstacle.empty() && may_describe;
  });
  for (size_t file = 0; file < images_.size(); ++file) {
    const ImageState& image = images_[file];
    if (!image.is_image || (!image.facts && is_among_masks(path(file)))) continue;
    const std::string_view own = image.split.empty() ? split_of_folders(path(file)) : image.split;
    for (const auto& [needed, subset] : needed_) {
      if (subset.empty() || is_same_split(own, subset) || (!image.facts && image.split.empty()))
        hold_image(file, needed);
    }
    if (!image.facts && closed != folder_.files.end())
      hold_image(file, closed - folder_.files.begin());
  }
}

// A trainer would learn that there is nothing to see in an image whose annotation is only missing.
// Test splits are published without any, and YOLO's backgrounds lie among annotated images.
void Detection::hold_unannotated(std::string_view annotation, Unannotated unannotated) {
  const auto group_of = [&](size_t file) {
    const std::string_view folder = split_of_folders(path(file));
    return folder.empty() ? split_of(file) : folder;
  };
  std::set<std::string_view> annotated;
  for (size_t file = 0; file < images_.size(); ++file) {
    if (images_[file].facts) annotated.insert(group_of(file));
  }
  for (size_t file = 0; file < images_.size(); ++file) {
    if (!images_[file].is_image || images_[file].facts || is_among_masks(path(file))) continue;
    const bool is_known = annotated.contains(group_of(file))
                              ? unannotated == Unannotated::kBackground
                              : !annotated.empty() && is_same_split(group_of(file), "test");
    if (is_known) continue;
    folder_.fault(file,
                  fmt::format("no {} describes it; default=box_count=0 takes it without objects",
                              annotation));
  }
}

void Detection::number_classes() {
  // The labels of a list outrank the folder's, and no class may join them.
  const bool is_listed = folder_.settings.class_list.has_value();
  ClassList labels = folder_.labels;
  std::set<int64_t> taken;
  for (const auto& [name, label] : labels) taken.insert(label);
  // No new name gets the label of boxes that edits took away.
  for (const auto& [name, label] : is_listed ? ClassList() : former_box_classes(folder_.set)) {
    if (label >= 0 && label < INT32_MAX && taken.insert(label).second) labels.emplace(name, label);
  }
  int64_t next = 0;
  for (const auto& [name, label] : labels) next = std::max(next, label + 1);
  folder_.classes.resize(classes_.size());
  for (const auto& [key, position] : classes_) {
    const auto& [name, id] = key;
    if (id && !is_listed) {
      folder_.classes[position] = {*id, name};
      continue;
    }
    const auto [known, is_new] = labels.try_emplace(nfc(name), kNoLabel);
    if (is_new && !is_listed) known->second = next++;
    folder_.classes[position] = {known->second, name};
  }
}

void Detection::keep_facts() {
  if (folder_.settings.class_list) {
    facts_.classes.clear();
    for (const auto& [name, label] : *folder_.settings.class_list)
      facts_.classes.emplace(label, name);
  }
  // A class then keeps its name when its last box is dropped.
  for (const auto& [label, name] : folder_.classes) {
    if (label != kNoLabel && !is_unnamed_class(name, label)) facts_.classes[label] = name;
  }
  // It goes into each shard's header. The samples name their own classes all the same.
  constexpr size_t kLongestDescription = 4 << 20;
  folder_.schema.description = facts_.description();
  if (folder_.schema.description.size() <= kLongestDescription) return;
  folder_.schema.description.clear();
  folder_.notes.push_back(
      fmt::format("classes without a box, and all else that concerns no image, take more than {} "
                  "and are not kept",
                  size_text(kLongestDescription)));
}

// The size is the image's own. Its annotation decides only whether it was seen upright or as it is
// stored.
ImageHeader Detection::settle_size(size_t image, const ImageFacts& facts) {
  if (folder_.files[image].is_stored) measure(image);
  if (measures_[image].fault) refuse("{}", *measures_[image].fault);
  if (!measures_[image].header) {
    if (!facts.stated_size)
      refuse("its size cannot be read: it is no whole JPEG, PNG, WebP, BMP, GIF or PNM file");
    remark("whose size cannot be read, and is taken from the annotation", image);
    return {*facts.stated_size};
  }
  ImageHeader header = *measures_[image].header;
  if (header.orientation >= 5 && header.size.width != header.size.height &&
      facts.stated_size == header.size) {
    remark("annotated as stored and not as EXIF turns them, so decode without turning", image);
    return {header.size};
  }
  if (header.orientation >= 5) std::swap(header.size.width, header.size.height);
  if (header.orientation > 1)
    remark("that EXIF turns; sizes and boxes are of the upright picture", image);
  if (!facts.stated_size || facts.stated_size == header.size || facts.boxes.empty() ||
      folder_.settings.other_size)
    return header;
  if (may_be_resized(header.size, facts)) {
    refuse(
        "its size is {} by {}, but its boxes were drawn on {} by {}; other_size=scale fits them to "
        "it, and other_size=keep takes them as written",
        header.size.width, header.size.height, facts.stated_size->width, facts.stated_size->height);
  }
  remark("whose annotation states an unrelated size; the boxes fit, and are stored as written",
         image);
  return header;
}

LayoutSample Detection::make_sample(size_t image) {
  const ImageFacts none{.details = [] { return "\"objects\":[]"; }, .detail_bytes = 12};
  const ImageFacts& facts = images_[image].facts ? *images_[image].facts : none;
  const ImageHeader header = settle_size(image, facts);
  const ImageSize size = header.size;
  const int orientation = header.orientation;
  LayoutSample sample{image, facts.sources, {}};
  std::string boxes;
  std::string labels;
  Json names = Json::array();
  bool has_flat_box = false;
  // A fraction is a place on a picture of 1 by 1.
  ImageSize drawn = facts.is_in_fractions ? ImageSize{1, 1} : size;
  if (facts.stated_size && folder_.settings.other_size == OtherSize::kScale)
    drawn = *facts.stated_size;
  const auto ratio = [](int64_t own, int64_t other) {
    return static_cast<double>(own) / static_cast<double>(other);
  };
  const std::array scales = {ratio(size.width, drawn.width), ratio(size.height, drawn.height)};
  for (const Box& box : facts.boxes) {
    const BoxClass& box_class = folder_.classes[box.box_class];
    if (box_class.label == kNoLabel)
      refuse("its class {} is not among the classes given", quote(box_class.name));
    for (size_t i = 0; i < box.corners.size(); ++i) {
      append_element(boxes, Type::kFloat32,
                     convert_number(box.corners[i] * scales[i % 2], Type::kFloat32));
    }
    append_element(labels, Type::kInt32, box_class.label);
    names.push_back(box_class.name);
    sample.box_classes.push_back(box.box_class);
    has_flat_box |= box.corners[2] <= box.corners[0] || box.corners[3] <= box.corners[1];
  }
  if (has_flat_box) remark("with a box that has no area, which some trainers refuse", image);
  if (!images_[image].facts) remark("with no annotation, stored without objects", image);
  if (facts.boxes.empty()) append_no_box(boxes, labels);
  if (split_of(image).empty() && !split_of_folders(path(image)).empty())
    remark("that the split's list does not name, stored in no split", image);
  sample.values = {"",
                   std::string(path(image)),
                   std::string(split_of(image)),
                   size.width,
                   size.height,
                   std::move(boxes),
                   std::move(labels),
                   std::ssize(facts.boxes),
                   ""};

  std::string start = fmt::format("{{\"names\":{},", json_text(names));
  std::string end = orientation > 1 ? fmt::format(",\"exif_orientation\":{}}}", orientation) : "}";
  sample.late_bytes = start.size() + facts.detail_bytes + end.size();
  sample.late_text = [start = std::move(start), details = facts.details, end = std::move(end)] {
    return start + details() + end;
  };
  return sample;
}

// Classes of the set that disagree only with each other are no fault of the folder.
std::string Detection::class_conflict() const {
  ClassList by_name = folder_.labels;
  std::map<int64_t, std::string> by_label;
  for (const auto& [name, label] : by_name) {
    if (!is_unnamed_class(name, label)) by_label.emplace(label, name);
  }
  for (const auto& [label, written] : folder_.classes) {
    const std::string name = nfc(written);
    const auto [known, is_new] = by_name.emplace(name, label);
    if (is_unnamed_class(name, label) || (!is_new && known->second == label)) continue;
    const std::string& owner = by_label.emplace(label, name).first->second;
    if (is_new && owner == name) continue;
    return (is_new ? fmt::format("label {} is both {} and {}", label, quote(owner), quote(name))
                   : fmt::format("{} is both label {} and {}", quote(name), known->second, label)) +
           "; classes=FILE numbers the boxes by a list of their names";
  }
  return "";
}

// Of several files for one image, this reads the only one that lies where the image's own would.
void Detection::read_one_of(size_t image, const std::vector<size_t>& files,
                            const FactsReader& reader) {
  std::vector<size_t> chosen = files;
  if (files.size() > 1) {
    std::erase_if(chosen, [&](size_t file) {
      return !ImageFinder::correspond(without_extension(path(file)), path(image));
    });
  }
  for (const size_t file : files) {
    const bool is_chosen = chosen.size() == 1 && chosen[0] == file;
    const bool is_read = folder_.attempt(file, [&] {
      if (!is_chosen) {
        refuse("{} describes {} too", path(files[files[0] == file ? 1 : 0]), path(image));
      }
      ImageFacts facts = reader(file);
      facts.sources = {file};
      describe(image, std::move(facts));
      put_in_split(image, split_of_folders(path(file)), true);
      folder_.spent.push_back(file);
    });
    if (!is_read && (is_chosen || chosen.size() != 1)) hold_image(image, file);
  }
}

std::vector<size_t> Detection::images_named_like(size_t file) const {
  const std::string_view stem = without_extension(path(file));
  const NamingFile origin{path(file), split_of_folders(path(file))};
  // a.png.txt describes a.png.jpg if that is there, and otherwise a.png.
  std::vector<size_t> images = finder_.find(stem, origin, true);
  return images.empty() && is_image_name(stem) ? finder_.find(stem, origin) : images;
}

void Detection::read_paired_files(const std::vector<PairedFile>& files, const FactsReader& reader) {
  std::map<size_t, std::vector<size_t>> by_image;
  for (const auto& [file, images] : files) {
    if (images.empty()) {
      folder_.fault(file, "its image is missing");
    } else if (images.size() == 1) {
      by_image[images[0]].push_back(file);
    } else {
      folder_.fault(file,
                    fmt::format("it may describe {} or {}", path(images[0]), path(images[1])));
      for (const size_t image : images) hold_image(image, file);
    }
  }
  for (const auto& [image, rivals] : by_image) read_one_of(image, rivals, reader);
}

}  // namespace shardfs
