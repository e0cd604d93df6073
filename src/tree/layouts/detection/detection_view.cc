#include "tree/layouts/detection/detection_view.h"

#include <algorithm>
#include <iterator>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/json_parts.h"
#include "base/parallel.h"
#include "base/text.h"
#include "query/boxes/converted_boxes.h"

namespace shardfs {
namespace {

constexpr uint64_t kMembersPerTask = 2048;

BoxColumns box_columns_of(const Scope& scope) {
  BoxColumns columns(scope.set().schema());
  const auto is_shown = [&](std::optional<size_t> column) {
    return column && scope.view->has_column(*column);
  };
  // The boxes of `data` are not those of any other picture.
  if (!is_shown(columns.image) || scope.column(*columns.image).name != "data")
    columns.image = media_column(scope, MediaKind::kImage);
  if (!is_shown(columns.boxes)) columns.boxes.reset();
  if (!is_shown(columns.labels)) columns.labels.reset();
  return columns;
}

}  // namespace

std::string detection_lacks(const Scope& scope) {
  const BoxColumns stored(scope.set().schema());
  if (!stored.boxes && !foreign_box_columns(scope.set().schema()).empty())
    return std::string(kBoxesStepAdvice);
  if (!stored.boxes || !scope.view->has_column(*stored.boxes))
    return "a column `boxes`, with four numbers for each box";
  const BoxColumns columns = box_columns_of(scope);
  if (!columns.labels) return "a column `box_labels`, with a whole number for each box";
  if (columns.annotations && !scope.view->has_column(*columns.annotations))
    return "the column `annotations`, which says what the boxes mean";
  return columns.image ? "" : "a column of images";
}

void Losses::add(const Losses& other) {
  for (const auto& [what, count] : other.counts_) counts_[what] += count;
}

void Losses::add_details(const ObjectRecord& record) {
  if (record.has_more || !record.yolo_extra.empty())
    add("object", "with parts, attributes or other details: here without those.");
}

void Losses::add_coco_extras(const AnnotationParts& parts) {
  add("annotation", "without a box: left out.", json_items(parts.annotations).size());
  for (JsonParts files(parts.other); const auto file = files.next();) {
    add("annotation", "of further COCO files, such as captions: left out.",
        json_items(AnnotationParts(file->value).annotations).size());
  }
}

void Losses::add_turned(const AnnotationParts& parts) {
  if (parts.exif_orientation.empty()) return;
  add("image",
      "that EXIF turns, with the size and the boxes of the upright picture. torchvision does not "
      "turn images, so put the step @resize=N before as/, which does.");
}

std::vector<std::string> Losses::sentences() const {
  std::vector<std::string> all;
  all.reserve(counts_.size());
  for (const auto& [what, count] : counts_)
    all.push_back(fmt::format("{} {}", count_of(count, what.first), what.second));
  return all;
}

SplitUse use_of_split(std::string_view name) {
  const std::string word = lower_case(name);
  if (word.starts_with("train")) return SplitUse::kTraining;
  if (word.starts_with("test")) return SplitUse::kTest;
  const std::string start = word.substr(0, word.find_first_of("0123456789_-. "));
  for (const char* known : {"val", "valid", "validation", "dev", "eval", "evaluation"}) {
    if (start == known) return SplitUse::kValidation;
  }
  return SplitUse::kUnknown;
}

// A sample that lacks the value `boxes` was never annotated, and must not pass for a background.
DetectionView::DetectionView(const Scope& whole)
    : whole_(whole),
      columns_(box_columns_of(whole)),
      image_(columns_.image.value_or(0)),
      scope_(part_where(whole, "annotated", [columns = columns_](Cursor& cursor, uint32_t sample) {
        return cursor.has(sample, *columns.image) && cursor.has(sample, *columns.boxes);
      })) {
  // Such pictures are upright, so their headers are not worth making them for.
  if (whole.catalog().is_costly(image_) && columns_.width && columns_.height)
    columns_.image.reset();
}

RowTraits DetectionView::row_traits() const {
  RowTraits traits;
  for (const auto column :
       {columns_.boxes, columns_.labels, columns_.annotations, columns_.width, columns_.height}) {
    if (column) traits.columns.push_back(*column);
  }
  return traits;
}

std::vector<ViewSplit> DetectionView::splits() const {
  std::vector<ViewSplit> all = splits_of(scope_);
  for (ViewSplit& each : all) {
    if (each.name == "images" || each.name == "annotations") each.name += '%';
  }
  return all;
}

std::shared_ptr<const BoxClasses> DetectionView::classes() const {
  auto classes = BoxClasses::of(scope_.catalog());
  if (!classes->conflict.empty()) {
    refuse("{}: among its boxes, {}; pack its parts with one list of --classes",
           scope_.set().path(), classes->conflict);
  }
  return classes;
}

size_t DetectionView::task_count(const Scope& part) {
  return (part.view->selection()->size() + kMembersPerTask - 1) / kMembersPerTask;
}

void DetectionView::visit_members(const Scope& part, const TaskVisitor& visit) {
  const auto members = part.view->selection();
  std::vector<std::pair<Member, uint64_t>> sorted;
  for (uint64_t position = 0; !part.view->is_in_order() && position < members->size(); ++position)
    sorted.emplace_back(members->at(position), position);
  std::ranges::sort(sorted);
  parallel_for(task_count(part), core_count(), [&](size_t task) {
    const auto cursor = part.set().cursor();
    const uint64_t end = std::min(members->size(), (task + 1) * kMembersPerTask);
    for (uint64_t nth = task * kMembersPerTask; nth < end; ++nth) {
      check_interrupt();
      const uint64_t position = sorted.empty() ? nth : sorted[nth].second;
      visit(task, *cursor, position, members->at(position));
    }
  });
}

std::vector<std::string> DetectionView::count_losses(std::string_view layout,
                                                     const LossCounter& write) const {
  const auto counted = whole_.view->cached<Losses>(fmt::format("losses {}", layout), [&] {
    const auto known = classes();
    Losses all;
    all.add("sample", "without an image, or without a value of `boxes`: left out.",
            whole_.view->selection()->size() - scope_.view->selection()->size());
    for (const ViewSplit& each : splits()) {
      const auto names = names_among(each.scope).table();
      std::vector<Losses> parts(task_count(each.scope));
      visit_members(each.scope, [&](size_t task, Cursor& cursor, uint64_t, Member member) {
        AnnotatedImage image(cursor, member.sample, columns_);
        write(image, *known, names->extension(member), parts[task]);
      });
      for (const Losses& part : parts) all.add(part);
    }
    return all;
  });
  std::vector<size_t> held = row_traits().columns;
  held.push_back(image_);
  for (const auto column :
       {columns_.count, name_column_of(whole_, image_), shown_column(whole_, "split")}) {
    if (column) held.push_back(*column);
  }
  std::vector<std::string> sentences = counted->sentences();
  std::ranges::move(columns_not_held(whole_, held), std::back_inserter(sentences));
  return sentences;
}

}  // namespace shardfs
