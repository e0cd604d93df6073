// The boxes of detection samples, and their names.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "media/content_type.h"
#include "query/boxes/annotated_image.h"
#include "tree/gallery/gallery_data.h"
#include "tree/layouts/view_parts.h"

namespace shardfs::gallery {
namespace {

constexpr size_t kMostBoxes = 1000;
constexpr size_t kLongestBoxName = 80;

Json drawn_boxes(Cursor& cursor, uint32_t sample, const BoxColumns& columns) {
  AnnotatedImage image(cursor, sample, columns);
  // A browser obeys the EXIF of a JPEG.
  if (columns.image && cursor.has(sample, *columns.image) &&
      std::string_view(extension_for(cursor.peek(sample, *columns.image, kContentProbe))) == ".jpg")
    image.turn_upright();
  Json drawn = Json::array();
  for (const ImageObject& object : image.objects()) {
    if (drawn.size() == kMostBoxes) break;
    const auto [x1, y1, x2, y2] = image.stored_corners(object);
    const std::string name =
        object.name.empty() && columns.labels ? std::to_string(object.label) : object.name;
    drawn.push_back({x1, y1, x2, y2, text_data(name, kLongestBoxName)["text"]});
  }
  return drawn;
}

// Empty if the annotation is absent, damaged or of another make.
std::optional<std::set<std::string>> names_in(Cursor& cursor, uint32_t sample, size_t column) try {
  if (!cursor.has(sample, column)) return std::nullopt;
  const auto names = box_names_in(std::get<std::string_view>(cursor.value(sample, column)));
  if (!names) return std::nullopt;
  return std::set(names->begin(), names->end());
} catch (const DataError&) {
  return std::nullopt;
}

Json step_to_name(const std::string& name) {
  return step_data("box_names=" + (name.empty() ? "%" : percent_encode(name, "%/\\,*")));
}

}  // namespace

Json boxes_data(const Scope& scope, Cursor& cursor, uint32_t sample) {
  BoxColumns columns(scope.set().schema());
  // What is damaged or does not fit is given up in turn. Its own cell on the page shows the damage.
  for (auto* given_up : {&columns.image, &columns.labels, &columns.annotations, &columns.boxes}) {
    try {
      if (columns.boxes && scope.view->has_column(*columns.boxes))
        return drawn_boxes(cursor, sample, columns);
    } catch (const DataError&) {
      given_up->reset();
    }
  }
  return Json::array();
}

std::optional<size_t> box_names_column(const Scope& scope) {
  if (!shown_column(scope, "boxes")) return std::nullopt;
  return find_string_column(scope.set().schema(), "annotations");
}

Json box_names_data(const Scope& scope, size_t column) {
  const auto members = scope.view->selection();
  const auto cursor = scope.set().cursor();
  std::map<std::string, uint64_t> counts;
  uint64_t absent = 0;
  for (const Member member : *members) {
    if (const auto names = names_in(*cursor, member.sample, column)) {
      for (const std::string& name : *names) ++counts[name];
    } else {
      ++absent;
    }
  }
  std::vector<std::pair<std::string, uint64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked,
                           [](const auto& a, const auto& b) { return a.second > b.second; });
  ranked.resize(std::min(ranked.size(), kMostBars));
  Json bars = Json::array();
  for (const auto& [name, count] : ranked)
    bars.push_back(bar_data(name, count, step_to_name(name)));
  return {{"distinct", counts.size()}, {"absent", absent}, {"bars", std::move(bars)}};
}

}  // namespace shardfs::gallery
