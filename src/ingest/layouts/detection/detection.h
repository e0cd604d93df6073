#pragma once

#include <array>
#include <optional>
#include <set>

#include "dataset/boxes/box_columns.h"
#include "ingest/layouts/detection/image_finder.h"
#include "media/image_header.h"

namespace shardfs {

constexpr std::string_view kUnnamedClass =
    "with a class for which no name was found, so it goes by its number";

struct Box {
  Corners corners;
  uint32_t box_class;  // From Detection::class_of.
};

// What the annotation files say of one image.
struct ImageFacts {
  std::vector<Box> boxes = {};
  bool is_in_fractions = false;  // Of the image's size, and not in pixels.
  std::optional<ImageSize> stated_size = {};
  // The members of `annotations` from "objects" on, without braces. Thread-safe.
  std::function<std::string()> details = {};
  uint64_t detail_bytes = 0;
  std::vector<size_t> sources = {};
};

// A file that describes one image, as VOC and YOLO have them.
struct PairedFile {
  size_t file;
  std::vector<size_t> images;  // That it may mean.
};

// What the detection layouts share: a reader says what it finds, and this makes the samples.
// Files, images among them, go by their position in the folder.
class Detection {
 public:
  // What an image without an annotation is, among images that have one.
  enum class Unannotated : uint8_t { kUnknown, kBackground };

  // Measures the images while `reader` runs. `annotation` names what it looks for.
  static void read(LayoutFolder& folder, std::string_view annotation, Unannotated unannotated,
                   const std::function<void(Detection&)>& reader);

  LayoutFolder& folder() const { return folder_; }
  const ImageFinder& finder() const { return finder_; }
  std::string_view path(size_t file) const { return folder_.files[file].path; }
  // What the files say besides their images. A label keeps the first name that it is given.
  DetectionFacts& facts() { return facts_; }
  // Those that are in the folder, and have one of these extensions in any case.
  std::vector<size_t> files_with(std::initializer_list<std::string_view> extensions) const;

  // Without an id, the class gets a number by its name.
  uint32_t class_of(std::optional<int32_t> id, const std::string& name);
  void describe(size_t image, ImageFacts facts) { images_[image].facts = std::move(facts); }
  // A split's own folder outranks other lists, and an earlier list a later one. A fallback
  // is for images that no list has named.
  void put_in_split(size_t image, std::string_view name, bool is_fallback = false);
  // The same for an image that a list or a YAML file names. From then on, the split's folder no
  // longer puts the other images in it.
  void list_in_split(size_t image, std::string_view name, bool is_fallback = false);
  // Does so for the images that a file names, one a line.
  void read_split_list(size_t file, std::string_view name, bool is_fallback = false);

  // The images that have the file's own name.
  std::vector<size_t> images_named_like(size_t file) const;
  // Describes each file's image with what the reader gives. A file is faulty, and its image waits,
  // if the reader throws or if it is not clear which belongs to which.
  using FactsReader = std::function<ImageFacts(size_t file)>;
  void read_paired_files(const std::vector<PairedFile>& files, const FactsReader& reader);

  void hold_image(size_t image, size_t for_file);
  // Runs `step`. If it throws, the file is faulty and the images of that split, or all, wait for
  // it.
  void needing(size_t file, std::string_view subset, const std::function<void()>& step);
  // Counts a file towards a note: "3 <what>, such as <file>".
  void remark(const std::string& what, size_t file);

 private:
  struct ImageState {
    bool is_image = false;
    bool is_listed = false;
    std::string split;
    std::optional<ImageFacts> facts;
  };
  struct MeasuredImage {
    std::optional<ImageHeader> header;
    std::optional<std::string> fault;
  };

  explicit Detection(LayoutFolder& folder);

  void read_one_of(size_t image, const std::vector<size_t>& files, const FactsReader& reader);
  void measure(size_t image);
  std::string_view split_of(size_t image) const;
  void hold_waiting();
  void hold_unannotated(std::string_view annotation, Unannotated unannotated);
  void number_classes();
  void keep_facts();
  ImageHeader settle_size(size_t image, const ImageFacts& facts);
  LayoutSample make_sample(size_t image);
  std::string class_conflict() const;

  LayoutFolder& folder_;
  ImageFinder finder_;
  DetectionFacts facts_;
  std::vector<ImageState> images_;  // For each file.
  std::vector<MeasuredImage>
      measures_;  // The same. Only measure() touches them while the reader runs.
  std::map<std::pair<std::string, std::optional<int32_t>>, uint32_t> classes_;
  std::map<std::string, std::pair<uint64_t, size_t>> remarks_;  // A count and the first file.
  std::vector<std::pair<size_t, std::string_view>> needed_;     // Faulty files, with their splits.
  std::set<std::string, std::less<>> listed_splits_;
};

}  // namespace shardfs
