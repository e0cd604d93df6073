// as/voc: Annotations/, JPEGImages/ and ImageSets/Main/.

#include <pugixml.hpp>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/detection/detection_view.h"

namespace shardfs {
namespace {

// Tools add it to each name in a list, and then go by the bytes.
constexpr std::string_view kVocImageEnding = ".jpg";

bool is_xml_name(std::string_view name) {
  const auto is_start = [](char c) {
    return (is_name_character(c) && !is_digit(c)) || static_cast<unsigned char>(c) > 0x7f;
  };
  return !name.empty() && is_start(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_start(c) || is_digit(c) || c == '-' || c == '.' || c == ':';
  });
}

// Writes one image's XML file. What came from VOC goes back as its reader turned it into JSON.
class VocAnnotation {
 public:
  VocAnnotation(AnnotatedImage& image, const BoxClasses& classes, std::string_view stem,
                Losses& losses)
      : losses_(losses) {
    pugi::xml_node top = document_.append_child("annotation");
    if (image.parts().is_of_voc()) add_members(top, image.parts().image, 0);
    set_text(top, "filename", std::string(stem).append(kVocImageEnding));
    const pugi::xml_node size = child_of(top, "size");
    set_text(size, "width", std::to_string(image.size().width));
    set_text(size, "height", std::to_string(image.size().height));
    // Readers expect a depth, and decode every image to three channels.
    if (!image.parts().is_of_voc()) set_text(size, "depth", "3");
    for (const ImageObject& object : image.objects())
      add_object(top.append_child("object"), object, classes.at(object.label).name);
  }

  std::string text() const {
    std::ostringstream out;
    document_.save(out, "\t", pugi::format_indent | pugi::format_no_declaration,
                   pugi::encoding_utf8);
    return std::move(out).str();
  }

 private:
  static pugi::xml_node child_of(pugi::xml_node parent, const char* name) {
    const pugi::xml_node found = parent.child(name);
    return found.empty() ? parent.append_child(name) : found;
  }

  // XML has no way to write most control characters, and its readers change the others.
  std::string as_xml_text(std::string_view text) {
    std::string held;
    for (size_t at = 0; at < text.size(); ++at) {
      const std::string_view rest = text.substr(at);
      if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {
        held += rest[2] == '\xBE' ? "%EF%BF%BE" : "%EF%BF%BF";
        at += 2;
      } else if (is_control(rest[0]) && rest[0] != '\n' && rest[0] != '\t' && rest[0] != 0x7f) {
        held += percent_encode(rest.substr(0, 1));
      } else {
        held += rest[0];
      }
    }
    if (held.size() != text.size())
      losses_.add("text", "with a character that XML cannot hold: written as %XX.");
    return held;
  }

  void set_text(pugi::xml_node parent, const char* name, std::string_view text) {
    child_of(parent, name).text().set(as_xml_text(text).c_str());
  }

  std::string scalar_text(std::string_view value) {
    return as_xml_text(json_string_in(value).value_or(std::string(value)));
  }

  void add_members(pugi::xml_node element, std::string_view object, size_t depth) {
    if (depth > kMaxJsonDepth) refuse("JSON nested past the limit of {} levels", kMaxJsonDepth);
    for (JsonParts members(object); const auto each = members.next();) {
      const std::string key = *json_string_in(fmt::format("\"{}\"", each->key));
      if (key == "#text") {
        element.text().set(scalar_text(each->value).c_str());
      } else if (key.starts_with('@') && is_xml_name(std::string_view(key).substr(1))) {
        element.append_attribute(key.c_str() + 1) = scalar_text(each->value).c_str();
      } else if (!is_xml_name(key)) {
        losses_.add("key", "of `annotations` that is no name in XML: left out.");
      } else {
        const bool is_list = each->value.starts_with('[');
        for (const auto value : is_list ? json_items(each->value) : std::vector{each->value})
          add_value(element.append_child(key.c_str()), value, depth);
      }
    }
  }

  void add_value(pugi::xml_node element, std::string_view value, size_t depth) {
    if (value.starts_with('{')) return add_members(element, value, depth + 1);
    if (value != "\"\"") element.text().set(scalar_text(value).c_str());
  }

  void add_object(pugi::xml_node element, const ImageObject& object, const std::string& name) {
    const ObjectRecord& record = object.record;
    const bool is_of_voc = !record.bndbox.empty();
    if (is_of_voc) add_members(element, record.text, 0);
    set_text(element, "name", name);
    if (is_of_voc && object.is_as_written) return;
    if (!is_of_voc) add_flags(element, record);
    const Corners corners = to_voc_origin(object.corners);
    for (size_t i = 0; i < corners.size(); ++i) {
      std::string number;
      append_pixels(number, corners[i]);
      set_text(child_of(element, "bndbox"), kVocCorners[i], number);
    }
  }

  // VOC's own evaluation reads the first three, and passes over what is difficult.
  void add_flags(pugi::xml_node element, const ObjectRecord& record) {
    set_text(element, "pose", "Unspecified");
    set_text(element, "truncated", "0");
    set_text(element, "difficult", record.is_difficult || record.is_crowd ? "1" : "0");
    if (record.is_crowd) {
      set_text(element, "iscrowd", "1");
      losses_.add("crowd", "here as a difficult object, with <iscrowd>.");
    }
    if (record.has_polygons()) losses_.add("polygon", "here as a box.");
    if (record.has_mask()) losses_.add("mask", "here as a box.");
    if (!record.keypoints.empty()) losses_.add("object", "with keypoints: here without them.");
    losses_.add_details(record);
  }

  Losses& losses_;
  pugi::xml_document document_;
};

FilePtr stem_list(const FileNames& names, const std::vector<Scope>& parts) {
  std::vector<FilePtr> files;
  files.reserve(parts.size());
  for (const Scope& part : parts) {
    files.push_back(rendered_file(part, "voc stems", "", [names](const Scope&, Cursor&) {
      return [table = names.table()](std::string& out, uint64_t, Member member) {
        out.append(table->stem(member)) += '\n';
      };
    }));
  }
  return naming_files(joined_file(std::move(files)), parts.front(), names.column);
}

// Each split has its own list. torchvision knows only four names, so those are there as well.
void fill_image_sets(const DetectionView& view, ToolFolder& folder) {
  std::map<std::string, std::vector<Scope>> lists;
  const std::vector<ViewSplit> splits = view.splits();
  for (const auto& [name, part] : splits) {
    const SplitUse use = use_of_split(name);
    if (use == SplitUse::kTraining || use == SplitUse::kValidation)
      lists["trainval"].push_back(part);
    if (name == "trainval") continue;
    lists[name].push_back(part);
    const std::string usual = use == SplitUse::kTraining ? "train"
                              : use == SplitUse::kTest   ? "test"
                                                         : "val";
    if (use != SplitUse::kUnknown && std::ranges::count(splits, usual, &ViewSplit::name) == 0)
      lists[usual].push_back(part);
  }
  for (const auto& [name, parts] : lists) {
    folder.add_file(name + ".txt", [names = view.names_among(view.scope()), parts = parts] {
      return stem_list(names, parts);
    });
  }
}

void fill_voc_year(const DetectionView& view, ToolFolder& top) {
  const FileNames names = view.names_among(view.scope());
  const auto xml = [view, names](Cursor& cursor, Member member) {
    AnnotatedImage image(cursor, member.sample, view.columns());
    Losses uncounted;
    return VocAnnotation(image, *view.classes(), names.table()->stem(member), uncounted).text();
  };
  const auto add_files = [&](std::string name, SampleFile kind) {
    top.add_folder(std::move(name), [names, kind = std::move(kind)](ToolFolder& folder) {
      folder.add_samples({names.among, names, {kind}});
    });
  };
  add_files("Annotations", {.text = xml, .ending = ".xml"});
  top.add_folder("ImageSets", [view](ToolFolder& sets) {
    sets.add_folder("Main", [view](ToolFolder& main) { fill_image_sets(view, main); });
  });
  add_files("JPEGImages", {.column = view.image_column(),
                           .ending = std::string(kVocImageEnding),
                           .is_whole_ending = true});
}

void fill_voc(const Scope& scope, const std::string& /*place*/, ToolFolder& top) {
  const DetectionView view(scope);
  fill_voc_year(view, top);
  top.add_unlisted_folder("VOCdevkit", [view](ToolFolder& kit) {
    for (const char* year : {"VOC2007", "VOC2012"})
      kit.add_folder(year, [view](ToolFolder& own) { fill_voc_year(view, own); });
  });
}

void count_voc_losses(AnnotatedImage& image, const BoxClasses& classes, std::string_view extension,
                      Losses& losses) {
  const VocAnnotation counted(image, classes, "", losses);
  losses.add_coco_extras(image.parts());
  losses.add_turned(image.parts());
  if (!equal_ignoring_case(extension, ".jpg") && !equal_ignoring_case(extension, ".jpeg"))
    losses.add("image", "of another format, named .jpg as tools expect, with its bytes unchanged.");
}

}  // namespace

const ToolLayout kVocLayout = {
    "voc",
    "The images and their boxes as Pascal VOC, which counts pixels from 1. In a mount, this "
    "folder\n"
    "is a root for torchvision's VOCDetection. A copy must lie in ROOT/VOCdevkit/VOC2012.",
    detection_lacks, fill_voc,
    [](const Scope& scope) { return DetectionView(scope).count_losses("voc", count_voc_losses); }};

}  // namespace shardfs
