// JSON files that list images and annotations, anywhere in the folder. Several may describe one
// image: one gives its boxes, and the others are kept in `annotations`.

#include <algorithm>
#include <memory>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/text.h"
#include "ingest/folders/path_rules.h"
#include "ingest/layouts/coco_file.h"

namespace shardfs {
namespace {

// One file's record of an image.
struct CocoMention {
  size_t file;
  std::shared_ptr<const CocoFile> coco;
  const CocoImage* image;
};

// Writes an image's details, or only measures them if the files need not be read for that.
class CocoDetails {
 public:
  CocoDetails(const LayoutFolder& folder, const std::vector<CocoMention>& mentions,
              bool only_measures)
      : folder_(folder), only_measures_(only_measures) {
    add_mention(mentions[0], true);
    for (size_t i = 1; i < mentions.size(); ++i) {
      text_ += fmt::format("{}{}:{{", i == 1 ? ",\"other\":{" : ",",
                           json_text(folder.path(mentions[i].file)));
      add_mention(mentions[i], false);
      text_ += i + 1 == mentions.size() ? "}}" : "}";
    }
  }

  uint64_t size() const { return text_.size() + unread_; }
  std::string take() { return std::move(text_); }

 private:
  void add_mention(const CocoMention& mention, bool gives_boxes) {
    const CocoFile& coco = *mention.coco;
    const auto file = only_measures_ && !coco.is_indented ? nullptr : folder_.open(mention.file);
    const auto add_span = [&](const JsonSpan& span) {
      if (file) text_ += coco.text_of(*file, span);
      if (!file) unread_ += span.length;
    };
    std::set<int32_t> used;
    const auto add_list = [&](std::string_view start, bool of_boxes) {
      text_ += start;
      std::string_view comma;
      for (const CocoAnnotation& annotation : mention.image->annotations) {
        if (of_boxes != (gives_boxes && annotation.corners)) continue;
        text_ += std::exchange(comma, ",");
        add_span(annotation.span);
        if (annotation.category && coco.categories.contains(*annotation.category))
          used.insert(*annotation.category);
      }
      text_ += "],";
    };
    if (gives_boxes) add_list("\"objects\":[", true);
    add_list("\"annotations\":[", false);
    text_ += "\"categories\":[";
    for (const int32_t id : used)
      text_.append(id == *used.begin() ? "" : ",").append(coco.categories.at(id).text);
    text_ += "],\"image\":";
    add_span(*mention.image->span);
    if (const auto license = coco.licenses.find(mention.image->license);
        license != coco.licenses.end()) {
      text_.append(",\"license\":").append(license->second);
    }
  }

  const LayoutFolder& folder_;
  bool only_measures_;
  std::string text_;
  uint64_t unread_ = 0;
};

class CocoFolder {
 public:
  explicit CocoFolder(Detection& detection) : detection_(detection), folder_(detection.folder()) {}

  void read() {
    for (const size_t file : detection_.files_with({".json"})) {
      detection_.needing(file, split_of(file), [&] {
        const auto coco = std::make_shared<const CocoFile>(read_coco_file(*folder_.open(file)));
        if (!coco->is_coco) return;
        keep_head(file, *coco);
        place_images(file, coco);
      });
    }
    for (auto& entry : mentions_) {
      check_interrupt();
      const auto fault = refusal_of([&] { describe(entry.first, entry.second); });
      if (!fault) continue;
      folder_.fault(entry.first, *fault);
      for (const CocoMention& mention : entry.second) folder_.fault(mention.file, *fault);
    }
    for (const auto& [file, names] : missing_) {
      folder_.fault(file, fmt::format("it describes {} that cannot be found, such as {}",
                                      count_of(names.size(), "image"), quote(names[0])));
    }
  }

 private:
  std::string_view split_of(size_t file) const { return split_of_annotations(folder_.path(file)); }

  void keep_head(size_t file, const CocoFile& coco) {
    DetectionFacts& facts = detection_.facts();
    facts.coco_files.push_back(
        {std::string(folder_.path(file)), std::string(split_of(file)), coco.has_boxes, coco.head});
    for (const auto& [id, category] : coco.categories) {
      if (coco.has_boxes && id >= 0 && !category.name.empty())
        facts.classes.emplace(id, category.name);
    }
  }

  // A file's images usually share a folder, which `start` remembers.
  std::vector<size_t> find_image(size_t file, const std::string& name,
                                 std::optional<std::string>& start) const {
    if (start) {
      const std::string path = *start + name;
      const size_t at = folder_.lower_bound(path);
      if (at < folder_.files.size() && folder_.path(at) == path && is_image_name(path)) return {at};
    }
    std::vector<size_t> found =
        detection_.finder().find(name, {folder_.path(file), split_of(file)});
    const std::string_view path = found.size() == 1 ? folder_.path(found[0]) : "";
    const bool is_own_split =
        is_same_split(split_of_folders(path), split_of(file)) || split_of_folders(path).empty();
    if (path.ends_with(name) && is_own_split) start = path.substr(0, path.size() - name.size());
    return found;
  }

  void place_images(size_t file, const std::shared_ptr<const CocoFile>& coco) {
    folder_.kept.push_back(file);
    std::optional<std::string> start;
    for (const CocoImage& image : coco->images) {
      check_interrupt();
      if (!image.span) {
        folder_.fault(file, fmt::format("annotations have the image_id {}, which no image has",
                                        quote(image.id)));
        continue;
      }
      const std::vector<size_t> found = find_image(file, image.file_name, start);
      std::string fault = image.fault;
      if (found.empty()) missing_[file].push_back(image.file_name);
      if (found.size() > 1) {
        fault = fmt::format("{} may be {} or {}", quote(image.file_name), folder_.path(found[0]),
                            folder_.path(found[1]));
      }
      if (found.size() == 1) {
        std::vector<CocoMention>& mentions = mentions_[found[0]];
        if (!mentions.empty() && mentions.back().file == file)
          fault = fmt::format("it lists {} twice", folder_.path(found[0]));
        mentions.push_back({file, coco, &image});
      }
      if (fault.empty()) continue;
      folder_.fault(file, fault);
      for (const size_t meant : found) detection_.hold_image(meant, file);
    }
  }

  // Puts first the one that gives the boxes, and drops those that mean a namesake or say nothing.
  void order(size_t image, std::vector<CocoMention>& mentions) {
    const std::string_view own = split_of_folders(folder_.path(image));
    const auto is_foreign = [&](const CocoMention& mention) {
      const std::string_view subset = split_of(mention.file);
      return !own.empty() && !subset.empty() && !is_same_split(own, subset);
    };
    std::ranges::stable_sort(mentions, {}, [&](const CocoMention& mention) {
      return std::tuple(is_foreign(mention), !mention.coco->has_boxes,
                        !base_name(folder_.path(mention.file)).starts_with("instances"));
    });
    std::vector<CocoMention> kept = {mentions[0]};
    for (const CocoMention& mention : std::span(mentions).subspan(1)) {
      if (is_foreign(mention) && !is_foreign(kept[0]) &&
          split_of_folders(mention.image->file_name).empty()) {
        missing_[mention.file].push_back(mention.image->file_name);
        continue;
      }
      detection_.put_in_split(image, split_of(kept[0].file));
      detection_.put_in_split(image, split_of(mention.file));
      if (!mention.image->annotations.empty()) kept.push_back(mention);
    }
    mentions = std::move(kept);
  }

  void describe(size_t image, std::vector<CocoMention>& mentions) {
    if (mentions.size() > 1) order(image, mentions);
    const CocoMention& first = mentions[0];
    detection_.put_in_split(image, split_of(first.file), true);
    ImageFacts facts;
    facts.stated_size = first.image->size;
    bool has_unnamed = false;
    bool has_bare_mask = false;
    for (const CocoAnnotation& annotation : first.image->annotations) {
      has_bare_mask |= annotation.has_mask && !annotation.corners;
      if (!annotation.corners || !annotation.category) continue;
      const auto category = first.coco->categories.find(*annotation.category);
      const bool is_named =
          category != first.coco->categories.end() && !category->second.name.empty();
      has_unnamed |= !is_named;
      facts.boxes.push_back({*annotation.corners,
                             detection_.class_of(annotation.category,
                                                 is_named ? category->second.name
                                                          : std::to_string(*annotation.category))});
    }
    if (has_unnamed) detection_.remark(std::string(kUnnamedClass), image);
    if (has_bare_mask) detection_.remark("with a mask but no bbox, which gives no box", image);
    for (const CocoMention& mention : mentions) {
      facts.sources.push_back(mention.file);
      if (mention.file == first.file || !mention.coco->has_boxes) continue;
      detection_.remark(
          fmt::format("with boxes from {}, while those of {} are only in `annotations`",
                      folder_.path(first.file), folder_.path(mention.file)),
          image);
    }
    facts.detail_bytes = CocoDetails(folder_, mentions, true).size();
    facts.details = [&folder = folder_, mentions] {
      return CocoDetails(folder, mentions, false).take();
    };
    detection_.describe(image, std::move(facts));
  }

  Detection& detection_;
  LayoutFolder& folder_;
  std::map<size_t, std::vector<CocoMention>> mentions_;  // By image.
  std::map<size_t, std::vector<std::string>> missing_;   // By file.
};

}  // namespace

void read_coco(LayoutFolder& folder) {
  Detection::read(folder, "JSON file of COCO", Detection::Unannotated::kUnknown,
                  [](Detection& detection) { CocoFolder(detection).read(); });
}

}  // namespace shardfs
