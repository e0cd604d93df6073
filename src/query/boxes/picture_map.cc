#include "query/boxes/picture_map.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "query/boxes/object_record.h"

namespace shardfs {
namespace {

// COCO's masks are the lengths of runs down the columns, which start with a run of background. As
// text, each is in groups of five bits, and from the fourth on is relative to the last but one.
std::vector<int64_t> runs_in_text(std::string_view text) {
  std::vector<int64_t> runs;
  for (size_t at = 0; at < text.size();) {
    int64_t run = 0;
    for (int shift = 0;; shift += 5) {
      if (at == text.size() || shift > 35) return {};
      const int group = text[at++] - '0';
      run |= int64_t{group & 0x1f} << shift;
      if ((group & 0x20) != 0) continue;
      if ((group & 0x10) != 0) run -= int64_t{1} << (shift + 5);
      break;
    }
    runs.push_back(run + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    if (runs.back() < 0 || runs.back() > UINT32_MAX) return {};
  }
  return runs;
}

std::string text_of_runs(const std::vector<int64_t>& runs) {
  std::string text;
  for (size_t i = 0; i < runs.size(); ++i) {
    int64_t rest = runs[i] - (i > 2 ? runs[i - 2] : 0);
    for (bool has_more = true; has_more;) {
      const auto group = static_cast<int>(rest & 0x1f);
      rest >>= 5;
      has_more = rest != ((group & 0x10) != 0 ? -1 : 0);
      text += static_cast<char>('0' + (group | (has_more ? 0x20 : 0)));
    }
  }
  return text;
}

// Each new pixel takes the old one under its centre. `ends` are where the old runs end.
std::vector<int64_t> moved_runs(const std::vector<int64_t>& ends, ImageSize own,
                                const PictureMap& map) {
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  if (map.to.width > kMostPixels / map.to.height)
    refuse("a mask of {} by {} is past the limit", map.to.width, map.to.height);
  const auto source = [](int64_t at, int64_t of, int64_t side, bool mirrors) {
    const int64_t under = (2 * at + 1) * side / (2 * of);
    return mirrors ? side - 1 - under : under;
  };
  const bool swaps = map.turn.swaps;
  std::vector<int64_t> runs = {0};
  for (int64_t x = 0; x < map.to.width; ++x) {
    for (int64_t y = 0; y < map.to.height; ++y) {
      const int64_t old_x = source(swaps ? y : x, swaps ? map.to.height : map.to.width, own.width,
                                   map.turn.mirrors_x);
      const int64_t old_y = source(swaps ? x : y, swaps ? map.to.width : map.to.height, own.height,
                                   map.turn.mirrors_y);
      const size_t run = std::ranges::upper_bound(ends, old_x * own.height + old_y) - ends.begin();
      if (run % 2 == runs.size() % 2) runs.push_back(0);
      ++runs.back();
    }
  }
  return runs;
}

class AnnotationMover {
 public:
  explicit AnnotationMover(const PictureMap& map) : map_(map) {}

  std::string take() { return std::move(out_); }

  // The annotations of an image, or those from one of its other COCO files.
  void add_annotations(std::string_view text, bool is_other = false) {
    each_part(text, [&](std::string_view key, std::string_view value) {
      if (key == "objects" || key == "annotations") {
        each_part(value, [&](auto, std::string_view record) { add_record(record); });
      } else if (key == "other" && !is_other) {
        each_part(value, [&](auto, std::string_view file) { add_annotations(file, true); });
      } else if (key == "image") {
        add_image(value);
      } else {
        out_ += value;
      }
    });
  }

 private:
  // Writes an object or a list again, with what `add` appends for each value.
  template <typename Add>
  void each_part(std::string_view text, const Add& add) {
    const bool is_object = text.starts_with('{');
    if (!is_object && !text.starts_with('[')) return void(out_ += text);
    if (++depth_ > kMaxJsonDepth) refuse("JSON nested past the limit of {} levels", kMaxJsonDepth);
    out_ += text.front();
    for (JsonParts parts(text); const auto part = parts.next();) {
      is_object ? begin_json_member(out_, part->key) : begin_json_item(out_);
      add(part->key, part->value);
    }
    out_ += is_object ? '}' : ']';
    --depth_;
  }

  void add_image(std::string_view text) {
    each_part(text, [&](std::string_view key, std::string_view value) {
      if (key == "size") return add_image(value);
      if (key != "width" && key != "height") return void(out_ += value);
      append_number(out_, key == "width" ? map_.to.width : map_.to.height);
    });
  }

  void add_record(std::string_view text) {
    if (ObjectRecord(text).is_of_yolo()) return void(out_ += text);
    each_part(text, [&](std::string_view key, std::string_view value) {
      if (key == "bbox") return add_bbox(value);
      if (key == "bndbox") return add_bndbox(value);
      if (key == "area") return add_area(value);
      if (key == "keypoints") return add_points(value, 3);
      if (key == "point") return add_voc_point(value);
      if (key == "segmentation" && value.starts_with('{')) return add_mask(value);
      if (key == "segmentation") return add_points(value, 2);
      // VOC's parts are records too: one, or a list of them.
      if (key == "part" || key.empty()) return add_record(value);
      out_ += value;
    });
  }

  void add_bbox(std::string_view text) {
    const std::vector<double> at = json_numbers_in(text);
    if (at.size() != 4) return void(out_ += text);
    append_coco_bbox(out_, map_.moved({at[0], at[1], at[0] + at[2], at[1] + at[3]}));
  }

  void add_bndbox(std::string_view text) {
    const auto old = voc_corners_in(text);
    if (!old) return void(out_ += text);
    const Corners corners = to_voc_origin(map_.moved(from_voc_origin(*old)));
    each_part(text, [&](std::string_view key, std::string_view value) {
      const size_t corner = std::ranges::find(kVocCorners, key) - kVocCorners.begin();
      corner < corners.size() ? append_pixels(out_, corners[corner]) : void(out_ += value);
    });
  }

  void add_voc_point(std::string_view text) {
    auto x = json_number_in(json_member_text(text, "x"));
    auto y = json_number_in(json_member_text(text, "y"));
    if (!x || !y) return void(out_ += text);
    map_.move(*x, *y);
    each_part(text, [&](std::string_view key, std::string_view value) {
      key == "x" || key == "y" ? append_pixels(out_, key == "x" ? *x : *y) : void(out_ += value);
    });
  }

  void add_area(std::string_view text) {
    const auto pixels = [](ImageSize size) {
      return static_cast<double>(size.width) * static_cast<double>(size.height);
    };
    const auto area = json_number_in(text);
    area ? append_pixels(out_, *area * pixels(map_.to) / pixels(map_.from)) : void(out_ += text);
  }

  // A list of points, or a list of such lists. A keypoint that is not there stays three zeros.
  void add_points(std::string_view text, size_t numbers_each) {
    std::vector<double> at = json_numbers_in(text);
    if (at.empty())
      return each_part(text, [&](auto, std::string_view part) { add_points(part, numbers_each); });
    for (size_t i = 0; i + numbers_each <= at.size(); i += numbers_each) {
      if (numbers_each == 2 || at[i] != 0 || at[i + 1] != 0 || at[i + 2] != 0)
        map_.move(at[i], at[i + 1]);
    }
    append_pixel_list(out_, at);
  }

  // A mask whose runs do not fill its size is one that no tool reads, and stays as it is.
  void add_mask(std::string_view text) {
    const std::string_view counts = json_member_text(text, "counts");
    const auto packed = json_string_in(counts);
    std::vector<int64_t> ends = runs_in_text(packed.value_or(""));
    for (const double run : json_numbers_in(counts))
      ends.push_back(static_cast<int64_t>(std::clamp<double>(run, 0, UINT32_MAX)));
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    const std::vector<double> sides = json_numbers_in(json_member_text(text, "size"));
    const auto own = sides.size() == 2 ? stated_size(sides[1], sides[0]) : std::nullopt;
    if (!own || ends.empty() || ends.back() != own->width * own->height) return void(out_ += text);
    const std::vector<int64_t> runs = moved_runs(ends, *own, map_);
    out_ += fmt::format(R"({{"size":[{},{}],"counts":{}}})", map_.to.height, map_.to.width,
                        packed ? json_text(text_of_runs(runs)) : json_text(runs));
  }

  const PictureMap& map_;
  std::string out_;
  size_t depth_ = 0;
};

}  // namespace

void PictureMap::move(double& x, double& y) const {
  auto width = static_cast<double>(from.width);
  auto height = static_cast<double>(from.height);
  if (turn.mirrors_x) x = width - x;
  if (turn.mirrors_y) y = height - y;
  if (turn.swaps) {
    std::swap(x, y);
    std::swap(width, height);
  }
  x *= static_cast<double>(to.width) / width;
  y *= static_cast<double>(to.height) / height;
}

Corners PictureMap::moved(Corners corners) const {
  // A mirror makes a box's end its start.
  if (turn.mirrors_x) std::swap(corners[0], corners[2]);
  if (turn.mirrors_y) std::swap(corners[1], corners[3]);
  move(corners[0], corners[1]);
  move(corners[2], corners[3]);
  return corners;
}

std::string PictureMap::moved_annotations(std::string_view text) const {
  AnnotationMover mover(*this);
  mover.add_annotations(trim(text));
  return mover.take();
}

}  // namespace shardfs
