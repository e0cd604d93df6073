#include "query/boxes/annotated_image.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "query/fields/computed_field.h"

namespace shardfs {
namespace {

double distance_between(const Corners& a, const Corners& b) {
  double most = 0;
  for (size_t i = 0; i < a.size(); ++i) most = std::max(most, std::abs(a[i] - b[i]));
  return most;
}

// `boxes` holds them rounded to float32.
bool is_stored_as(const Corners& written, const Corners& stored) {
  return distance_between(written, stored) <= 1e-3 + 1e-6 * std::max(stored[2], stored[3]);
}

std::optional<ImageSize> size_stated_in(const AnnotationParts& parts) {
  const std::string_view record =
      parts.is_of_voc() ? json_member_text(parts.image, "size") : parts.image;
  const auto side = [&](std::string_view key) {
    return json_number_in(json_member_text(record, key)).value_or(0);
  };
  return stated_size(side("width"), side("height"));
}

}  // namespace

AnnotatedImage::AnnotatedImage(Cursor& cursor, uint32_t sample, const BoxColumns& columns) try
    : cursor_(cursor),
      sample_(sample),
      columns_(columns),
      text_(value_of(columns.annotations)),
      names_(box_names_in(text_)) {
  const auto side = [&](std::optional<size_t> column) {
    return column && cursor.has(sample, *column) ? as_double(cursor.value(sample, *column)) : 0;
  };
  size_ = stated_size(side(columns.width), side(columns.height));
  if (names_) parts_ = AnnotationParts(text_);
  read_objects();
  follow_scaled_boxes();
  attach_records();
} catch (const DataError& error) {
  if (error.kind() == Error::Kind::kRefused)
    reword(error, "sample {:08}: {}", cursor.set().name_of(sample), error.what());
}

std::string_view AnnotatedImage::value_of(std::optional<size_t> column) const {
  if (!column || !cursor_.has(sample_, *column)) return {};
  return std::get<std::string_view>(cursor_.value(sample_, *column));
}

const std::optional<ImageHeader>& AnnotatedImage::header() {
  if (header_) return *header_;
  if (!columns_.image) return header_.emplace();
  return header_.emplace(MeasuredFile(cursor_, sample_, *columns_.image).header());
}

ImageSize AnnotatedImage::size() {
  if (size_) return *size_;
  if (!header()) {
    refuse("sample {:08} has no width and height, and its image does not tell them",
           cursor_.set().name_of(sample_));
  }
  return size_.emplace(header()->upright());
}

void AnnotatedImage::read_objects() {
  const auto type_of = [&](size_t column) { return cursor_.set().schema().columns[column].type; };
  const std::string_view boxes = value_of(columns_.boxes);
  const Type type = boxes.empty() ? Type::kFloat32 : type_of(*columns_.boxes);
  objects_.resize(boxes.size() / element_size(type) / 4);
  for (size_t i = 0; i < objects_.size() * 4; ++i) {
    const double corner = objects_[i / 4].corners[i % 4] = as_double(element_at(type, boxes, i));
    if (!std::isfinite(corner)) refuse("box {} has {} for a corner", i / 4 + 1, corner);
  }
  const std::vector<int64_t> labels =
      columns_.labels ? box_labels_in(type_of(*columns_.labels), value_of(columns_.labels))
                      : std::vector<int64_t>();
  if (labels.empty() && objects_.size() == 1 && objects_[0].corners == Corners{}) objects_.clear();
  if (columns_.labels && labels.size() != objects_.size()) {
    refuse("boxes has {} and box_labels {}", count_of(objects_.size(), "row"),
           count_of(labels.size(), "label"));
  }
  for (size_t i = 0; i < labels.size(); ++i) objects_[i].label = labels[i];
}

// Under other_size=scale the boxes were fitted to the image, and the records kept as written.
void AnnotatedImage::follow_scaled_boxes() {
  const auto stated = objects_.empty() ? std::nullopt : size_stated_in(parts_);
  if (!stated || !size_ || stated == size_) return;
  const PictureMap map{*stated, *size_};
  double as_written = HUGE_VAL;
  double as_scaled = HUGE_VAL;
  for (const std::string_view record : json_items(parts_.objects)) {
    const auto corners = ObjectRecord(record).corners(*size_);
    if (!corners) continue;
    as_written = std::min(as_written, distance_between(*corners, objects_[0].corners));
    as_scaled = std::min(as_scaled, distance_between(map.moved(*corners), objects_[0].corners));
  }
  if (as_scaled >= as_written) return;
  text_ = map.moved_annotations(text_);
  parts_ = AnnotationParts(text_);
}

// Pending edits change the boxes alone, so a record need not be in its box's place.
void AnnotatedImage::attach_records() {
  if (objects_.empty()) return;
  std::vector<ObjectRecord> records;
  std::vector<std::optional<Corners>> written;
  for (const std::string_view text : json_items(parts_.objects)) {
    const ObjectRecord& record = records.emplace_back(text);
    written.push_back(record.corners(record.is_of_yolo() ? size() : ImageSize()));
  }
  const auto are_equal = [&](size_t object, size_t record) {
    return written[record] && is_stored_as(*written[record], objects_[object].corners);
  };
  const auto sources = match_boxes(objects_.size(), records.size(), are_equal);
  for (size_t i = 0; i < objects_.size(); ++i) {
    ImageObject& object = objects_[i];
    const size_t named = sources[i].value_or(i);
    if (names_ && named < names_->size() && (sources[i] || names_->size() == objects_.size()))
      object.name = (*names_)[named];
    object.record = sources[i] ? records[*sources[i]] : ObjectRecord();
    object.is_as_written = sources[i] && are_equal(i, *sources[i]);
    if (object.is_as_written) object.corners = *written[*sources[i]];
    if (parts_.is_of_voc()) object.corners = from_voc_origin(object.corners);
  }
}

void AnnotatedImage::move(const PictureMap& map) {
  for (ImageObject& object : objects_) object.corners = map.moved(object.corners);
  size_ = map.to;
  if (names_) replace_text(map.moved_annotations(text_));
}

void AnnotatedImage::replace_text(std::string text) {
  for (ImageObject& object : objects_) object.corners = stored_corners(object);
  text_ = std::move(text);
  parts_ = AnnotationParts(text_);
  attach_records();
}

void AnnotatedImage::turn_upright() {
  if (std::exchange(is_upright_, true) || !parts_.exif_orientation.empty()) return;
  // COCO's and VOC's samples say if they are upright. Of others, only the size can tell.
  const bool would_say = !parts_.image.empty();
  const bool has_shape = size_ && size_->width != size_->height;
  if ((!would_say && !has_shape) || !header()) return;
  const ImageHeader image = *header();
  const bool is_on_side = image.orientation >= 5 && has_shape;
  if (image.orientation > 1 && size_.value_or(image.size) == image.size &&
      (would_say || is_on_side)) {
    // YOLO's fractions are of the upright picture, whatever size was stored with them.
    const auto is_of_yolo = [](const ImageObject& object) { return object.record.is_of_yolo(); };
    move({image.size, image.upright(),
          turn_of(std::ranges::any_of(objects_, is_of_yolo) ? 1 : image.orientation)});
  }
}

void AnnotatedImage::fit(const ImageHeader& picture, ImageSize upright) {
  header_ = picture;
  turn_upright();
  if (size() != upright) move({size(), upright});
  if (parts_.exif_orientation.empty()) return;
  std::string rest = "{";
  for (JsonParts members(text_); const auto each = members.next();) {
    if (each->key != "exif_orientation") begin_json_member(rest, each->key) += each->value;
  }
  replace_text(rest + '}');
}

Corners AnnotatedImage::stored_corners(const ImageObject& object) const {
  return parts_.is_of_voc() ? to_voc_origin(object.corners) : object.corners;
}

std::string AnnotatedImage::stored_boxes() const {
  if (objects_.empty()) return std::string(value_of(columns_.boxes));
  const Column& column = cursor_.set().schema().columns[*columns_.boxes];
  std::string elements;
  for (const ImageObject& object : objects_) {
    for (const double corner : stored_corners(object)) {
      const ValueView number = column.is_integer() ? std::round(corner) : corner;
      append_element(elements, column.type, convert_number(number, column.type));
    }
  }
  return elements;
}

}  // namespace shardfs
