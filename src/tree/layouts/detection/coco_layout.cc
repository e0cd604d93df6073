// as/coco: annotations/instances_<split>.json, and the images in <split>/.

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/detection/coco_plan.h"

namespace shardfs {
namespace {

// Goes on with the object that `out` ends in.
void append_members_except(std::string& out, std::string_view record,
                           std::initializer_list<std::string_view> replaced) {
  for (JsonParts members(record); const auto each = members.next();) {
    if (std::ranges::find(replaced, each->key) == replaced.end() && record.starts_with('{'))
      begin_json_member(out, each->key) += each->value;
  }
}

// pycocotools opens its file in the locale's encoding, so the text from `start` on becomes ASCII.
void escape_beyond_ascii(std::string& json, size_t start = 0) {
  const auto is_wide = [](char c) { return static_cast<unsigned char>(c) > 0x7f; };
  char all_bits = 0;
  for (const char c : std::string_view(json).substr(start)) all_bits |= c;
  if (!is_wide(all_bits)) return;
  const std::string rest = json.substr(start);
  json.resize(start);
  for (auto at = rest.begin(); at != rest.end();) {
    const auto first = std::find_if(at, rest.end(), is_wide);
    json.append(at, first);
    at = std::find_if_not(first, rest.end(), is_wide);
    const std::string quoted =
        Json(std::string(first, at)).dump(-1, ' ', true, Json::error_handler_t::replace);
    json.append(quoted, 1, quoted.size() - 2);
  }
}

double area_of(const ImageObject& object, const std::vector<std::vector<double>>& polygons) {
  const auto [x1, y1, x2, y2] = object.corners;
  double area = polygons.empty() ? (x2 - x1) * (y2 - y1) : 0;
  for (const std::vector<double>& at : polygons) {
    double twice = 0;
    for (size_t i = 0; i < at.size(); i += 2)
      twice += at[i] * at[(i + 3) % at.size()] - at[(i + 2) % at.size()] * at[i + 1];
    area += std::abs(twice) / 2;
  }
  return area;
}

void append_yolo_shapes(std::string& out, const ObjectRecord& record, ImageSize size,
                        const BoxClasses& classes) {
  for (const std::vector<double>& polygon : record.polygons(size)) {
    append_pixel_list(begin_json_member(out, "segmentation") += '[', polygon);
    out += ']';
  }
  const std::vector<double> points = record.points(size, classes.numbers_per_point);
  if (points.empty()) return;
  append_pixel_list(begin_json_member(out, "keypoints"), points);
  int64_t labelled = 0;
  for (size_t i = 2; i < points.size(); i += 3) labelled += points[i] > 0 ? 1 : 0;
  append_number(begin_json_member(out, "num_keypoints"), labelled);
}

// All members but the ids. pycocotools needs bbox, area and iscrowd, so those are never missing.
void append_object(std::string& out, const ImageObject& object, ImageSize size,
                   const BoxClasses& classes) {
  const ObjectRecord& record = object.record;
  const bool is_of_coco = !record.is_of_yolo() && record.bndbox.empty();
  const bool has_outline = record.has_polygons() || record.has_mask();
  if (is_of_coco) {
    append_members_except(out, record.text,
                          {"id", "image_id", "category_id", "bbox", "area", "iscrowd"});
  }
  if (record.is_of_yolo()) append_yolo_shapes(out, record, size, classes);
  if (!is_of_coco && record.is_difficult && !record.is_crowd)
    begin_json_member(out, "difficult") += '1';

  const auto is_plain = [](std::string_view numbers) {
    return !numbers.empty() && numbers.find_first_of("\"nN") == std::string_view::npos &&
           numbers != "[]";
  };
  begin_json_member(out, "bbox");
  object.is_as_written&& is_plain(record.bbox) ? void(out += record.bbox)
                                               : append_coco_bbox(out, object.corners);
  begin_json_member(out, "area");
  if (is_of_coco && is_plain(record.area) && (object.is_as_written || has_outline)) {
    out += record.area;
  } else {
    append_pixels(out, area_of(object, record.polygons(size)));
  }
  begin_json_member(out, "iscrowd") += record.is_crowd ? '1' : '0';
}

// One JSON file of one split.
class CocoJson {
 public:
  CocoJson(DetectionView view, ViewSplit part, CocoKind kind)
      : view_(std::move(view)), split_(std::move(part)), kind_(std::move(kind)) {}

  std::shared_ptr<const CocoPlan> plan() const {
    return split_.scope.view->cached<CocoPlan>(
        "coco plan " + kind_.name, [&] { return CocoPlan(view_, split_.scope, kind_); });
  }

  FilePtr file() const {
    const auto rows = [&](std::string_view list, std::string start,
                          LineRenderer (CocoJson::*of)(Cursor&) const) {
      return rendered_file(
          split_.scope, fmt::format("coco {} {}", kind_.name, list),
          fmt::format("{}\"{}\":[", start, list),
          [*this, of](const Scope&, Cursor& cursor) {
            return
                [write = (this->*of)(cursor)](std::string& out, uint64_t position, Member member) {
                  const size_t before = out.size();
                  write(out, position, member);
                  escape_beyond_ascii(out, before);
                };
          },
          view_.row_traits());
    };
    const FilePtr whole =
        joined_file({rows("images", head() + ",\n", &CocoJson::images),
                     rows("annotations", "\n],\n", &CocoJson::annotations), text_file(tail())});
    return naming_files(whole, split_.scope, view_.image_column());
  }

 private:
  // The members of the file that this one stands for: its split's, or else any of its kind.
  std::string_view members_from(const DetectionFacts& facts) const {
    std::string_view members;
    int best = 0;
    for (const DetectionFacts::CocoHead& each : facts.coco_files) {
      const std::string path = json_text(each.path);
      const auto is_in = [&](const std::vector<std::string>& paths) {
        return std::ranges::count(paths, path.substr(1, path.size() - 2)) > 0;
      };
      if (!kind_.has_boxes() && !is_in(kind_.paths)) continue;
      const bool is_own = equal_ignoring_case(each.split, split_.name);
      const bool is_alike = use_of_split(each.split) == use_of_split(split_.name);
      const int rank = 1 + (each.has_boxes ? 8 : 0) + (is_own ? 4 : 0) + (is_alike ? 2 : 0) +
                       (each.path.find("instances") != std::string::npos ? 1 : 0);
      if (rank <= best) continue;
      best = rank;
      members = each.members;
    }
    return members;
  }

  // The file's own list, and then the records that it lacks.
  static void append_records(std::string& out, std::string_view key, std::string_view list,
                             std::map<std::string, std::string> by_id) {
    begin_json_member(out, key) += '[';
    for (const std::string_view record : json_items(list)) {
      begin_json_item(out) += record;
      by_id.erase(std::string(json_member_text(record, "id")));
    }
    for (const auto& [id, record] : by_id) begin_json_item(out) += record;
    out += ']';
  }

  // Every class of the set, so that a trainer which counts them numbers them alike in each view.
  static void append_classes(std::string& out, std::string_view list, const BoxClasses& classes) {
    std::multimap<std::string, std::string_view> listed;
    for (const std::string_view record : json_items(list))
      listed.emplace(json_string_in(json_member_text(record, "name")).value_or(""), record);
    for (const auto& [name, record] : classes.categories) listed.emplace(name, record);
    begin_json_member(out, "categories") += '[';
    for (const auto& [label, each] : classes.by_label) {
      const std::string id = std::to_string(classes.category_id(label));
      const auto [first, end] = listed.equal_range(each.name);
      auto own = std::find_if(first, end, [&](const auto& named) {
        return json_member_text(named.second, "id") == id;
      });
      if (own == end) own = first;
      append_json_string(begin_json_item(out) += "\n{\"id\":" + id + ",\"name\":", each.name);
      if (own != end) append_members_except(out, own->second, {"id", "name"});
      if (own == end && classes.point_count > 0) append_point_names(out, label, classes);
      out += '}';
    }
    out += ']';
  }

  static void append_point_names(std::string& out, int64_t label, const BoxClasses& classes) {
    const auto names = json_items(
        json_member_text(json_member_text(classes.facts.yolo, "kpt_names"), std::to_string(label)));
    begin_json_member(out, "keypoints") += '[';
    for (size_t i = 0; i < classes.point_count; ++i) {
      const auto name = i < names.size() ? json_string_in(names[i]) : std::nullopt;
      append_json_string(begin_json_item(out), name.value_or(std::to_string(i)));
    }
    out += "],\"skeleton\":[]";
  }

  std::string head() const {
    const auto classes = view_.classes();
    const std::string_view members = members_from(classes->facts);
    std::string out = json_member_text(members, "info").empty() ? "{\"info\":{}" : "{";
    append_members_except(out, members, {"licenses", "categories", "images", "annotations"});
    append_records(out, "licenses", json_member_text(members, "licenses"), plan()->licenses);
    escape_beyond_ascii(out);
    return out;
  }

  // The categories may be many, and a COCO file is recognised by the images near its start.
  std::string tail() const {
    const auto classes = view_.classes();
    const std::string_view categories =
        json_member_text(members_from(classes->facts), "categories");
    std::string out = "\n]";
    if (kind_.has_boxes()) append_classes(out, categories, *classes);
    if (!kind_.has_boxes()) append_records(out, "categories", categories, plan()->categories);
    escape_beyond_ascii(out);
    return out + "}\n";
  }

  LineRenderer images(Cursor& cursor) const {
    BoxColumns columns = view_.columns();
    columns.boxes = columns.labels = std::nullopt;
    return [&cursor, columns, planned = plan(), names = view_.names_among(split_.scope).table()](
               std::string& out, uint64_t position, Member member) {
      AnnotatedImage image(cursor, member.sample, columns);
      out += position == 0 ? "\n{\"id\":" : ",\n{\"id\":";
      out += planned->image_id(position, image.parts(), cursor.set().name_of(member.sample));
      append_json_string(begin_json_member(out, "file_name"), names->name(member));
      append_number(begin_json_member(out, "width"), image.size().width);
      append_number(begin_json_member(out, "height"), image.size().height);
      if (image.parts().is_of_coco())
        append_members_except(out, image.parts().image, {"id", "file_name", "width", "height"});
      out += '}';
    };
  }

  // The id of a class for an annotation without a box, which may have come under another.
  static std::string category_for(std::string_view id, const CocoEntries& entries,
                                  const BoxClasses& classes) {
    for (const std::string_view record :
         classes.has_category_ids ? std::vector<std::string_view>() : entries.categories) {
      if (json_member_text(record, "id") != id) continue;
      const auto name = json_string_in(json_member_text(record, "name"));
      for (const auto& [label, each] : classes.by_label) {
        if (each.name == name) return std::to_string(classes.category_id(label));
      }
      return "null";
    }
    return std::string(id);
  }

  LineRenderer annotations(Cursor& cursor) const {
    return [this, &cursor, planned = plan(), classes = view_.classes()](
               std::string& out, uint64_t position, Member member) {
      AnnotatedImage image(cursor, member.sample, view_.columns());
      const CocoEntries entries(image, kind_);
      const std::vector<int64_t> ids = planned->annotation_ids(position, entries);
      const std::string image_id =
          planned->image_id(position, image.parts(), cursor.set().name_of(member.sample));
      for (size_t nth = 0; nth < ids.size(); ++nth) {
        out += position == planned->first_annotated && nth == 0 ? "\n{\"id\":" : ",\n{\"id\":";
        append_number(out, ids[nth]);
        begin_json_member(out, "image_id") += image_id;
        if (nth < entries.objects.size()) {
          const ImageObject& object = entries.objects[nth];
          append_number(begin_json_member(out, "category_id"), classes->category_id(object.label));
          append_object(out, object, image.size(), *classes);
        } else {
          const std::string_view record = entries.records[nth - entries.objects.size()];
          if (const auto own = json_member_text(record, "category_id"); !own.empty()) {
            begin_json_member(out, "category_id") +=
                kind_.has_boxes() ? category_for(own, entries, *classes) : std::string(own);
          }
          append_members_except(out, record, {"id", "image_id", "category_id"});
        }
        out += '}';
      }
    };
  }

  DetectionView view_;
  ViewSplit split_;
  CocoKind kind_;
};

void fill_coco(const Scope& scope, const std::string& /*place*/, ToolFolder& top) {
  const DetectionView view(scope);
  top.add_folder("annotations", [view](ToolFolder& folder) {
    for (const CocoKind& kind : CocoKind::all_of(*view.classes())) {
      for (const ViewSplit& each : view.splits()) {
        folder.add_file(fmt::format("{}_{}.json", kind.name, each.name),
                        [json = CocoJson(view, each, kind)] { return json.file(); });
      }
    }
  });
  for (const ViewSplit& each : view.splits()) {
    top.add_folder(each.name, [view, part = each.scope](ToolFolder& folder) {
      folder.add_samples({part, view.names_among(part), {{.column = view.image_column()}}});
    });
  }
}

void count_coco_losses(AnnotatedImage& image, const BoxClasses& /*classes*/,
                       std::string_view /*extension*/, Losses& losses) {
  losses.add_turned(image.parts());
  for (const ImageObject& object : image.objects()) {
    const ObjectRecord& record = object.record;
    if (!record.is_of_yolo() && record.bndbox.empty()) continue;
    losses.add_details(record);
    if (record.is_difficult && !record.is_crowd)
      losses.add("difficult object",
                 "with the member `difficult`, which pycocotools does not heed.");
  }
}

std::vector<std::string> coco_left_out(const Scope& scope) {
  const DetectionView view(scope);
  std::vector<std::string> notes = view.count_losses("coco", count_coco_losses);
  const auto classes = view.classes();
  uint64_t renumbered = 0;
  for (const ViewSplit& each : view.splits())
    renumbered += CocoJson(view, each, CocoKind::all_of(*classes)[0]).plan()->renumbered;
  if (renumbered > 0) {
    notes.push_back(
        count_of(renumbered, "record") +
        " with a new id: its own was taken, or is one that pycocotools cannot use, as 0 is.");
  }
  if (!classes->has_category_ids)
    notes.emplace_back("Each category_id is 1 more than the class's number in as/yolo.");
  return notes;
}

}  // namespace

const ToolLayout kCocoLayout = {
    "coco",
    "The images in <split>/, and their annotations in annotations/instances_<split>.json, for\n"
    "pycocotools, torchvision's CocoDetection and Detectron2.",
    detection_lacks, fill_coco, coco_left_out};

}  // namespace shardfs
