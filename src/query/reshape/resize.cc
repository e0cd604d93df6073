#include "query/reshape/resize.h"

#include <re2/re2.h>

#include <algorithm>
#include <atomic>
#include <initializer_list>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/boxes/box_columns.h"
#include "media/content_type.h"
#include "media/decode.h"
#include "media/shrink.h"
#include "query/boxes/annotated_image.h"
#include "query/boxes/converted_boxes.h"
#include "query/fields/computed_field.h"
#include "query/reshape/kept_pictures.h"

namespace shardfs {
namespace {

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(split(lower, '_'), [&](std::string_view word) {
    return std::ranges::count(words, word) > 0;
  });
}

bool is_named_as_mask(const Column& column) {
  return has_word(column.name, {"mask", "masks", "seg", "segmentation", "label", "labels",
                                "annotation", "trimap", "instance", "semantic", "panoptic"});
}

bool is_named_as_positions(const Column& column) {
  if (column.type == Type::kBytes) return has_word(column.name, {"xml"});
  if (column.is_array() && has_word(column.name, {"mask", "masks", "box"})) return true;
  return has_word(column.name, {"bbox", "bboxes", "boxes", "keypoints", "landmarks", "polygon",
                                "polygons", "segmentation", "xmin", "xmax", "ymin", "ymax"}) ||
         (column.is_number() && has_word(column.name, {"x1", "x2", "y1", "y2"})) ||
         (column.type == Type::kString && column.name == "objects");
}

// Whether one of the first samples has JSON or XML there, with a key such as "bbox".
bool has_positions_in_text(Cursor& cursor, size_t column) try {
  constexpr uint64_t kProbedSamples = 16;
  constexpr uint64_t kProbedBytes = 64 << 10;
  static const RE2 kPositions(
      R"re("(b?box(es)?|keypoints|landmarks|points|polygons?|segmentation)"\s*:\s*[\[{]|<bndbox>)re");
  const Column& probed = cursor.set().schema().columns[column];
  if (probed.is_number()) return false;
  for (uint64_t sample = 0; sample < std::min(kProbedSamples, cursor.set().size()); ++sample) {
    if (!cursor.has(sample, column)) continue;
    const std::string_view text = probed.is_blob()
                                      ? cursor.peek(sample, column, kProbedBytes)
                                      : std::get<std::string_view>(cursor.value(sample, column));
    const size_t start = text.find_first_of("{[<");
    if (start > 8) continue;  // Past spaces and a byte order mark, it is something else.
    if (RE2::PartialMatch({text.data(), text.size()}, kPositions)) return true;
  }
  return false;
} catch (const DataError&) {
  return false;  // Whoever reads that value gets the error.
}

// The column that sizes and boxes are about, and whose pictures are no masks.
std::optional<size_t> main_picture_column(const Schema& schema) {
  std::optional<size_t> best;
  int best_rank = -1;
  for (size_t nth = 0; nth < schema.columns.size(); ++nth) {
    const Column& column = schema.columns[nth];
    if (column.type != Type::kBytes) continue;
    const int rank = is_named_as_mask(column)                                         ? 0
                     : has_word(column.name, {"data", "image", "img", "jpg", "jpeg"}) ? 3
                     : has_word(column.name, {"png", "webp", "photo", "picture"})     ? 2
                                                                                      : 1;
    if (rank > std::exchange(best_rank, std::max(rank, best_rank))) best = nth;
  }
  return best;
}

// Which columns change, and how.
struct ResizePlan {
  ResizePlan(const Schema& schema, const Resizing& wanted);

  bool has_boxes() const { return geometry.boxes && geometry.labels; }

  Resizing resizing;
  BoxColumns geometry;  // Its `image` is empty if that column stays as it is.
  std::map<size_t, Sampling> pictures;
  std::vector<size_t> changed;  // Those of `pictures`, and the ones that follow them.
};

ResizePlan::ResizePlan(const Schema& schema, const Resizing& wanted)
    : resizing(wanted), geometry(schema) {
  if (!has_boxes()) geometry.image = main_picture_column(schema);
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    if (schema.columns[column].type != Type::kBytes || wanted.column.value_or(column) != column)
      continue;
    const bool is_main = column == geometry.image && !is_named_as_mask(schema.columns[column]);
    pictures[column] = wanted.takes_nearest ? Sampling::kNearest
                       : !is_main && (!wanted.column || is_named_as_mask(schema.columns[column]))
                           ? Sampling::kNearestIfLossless
                       : wanted.column ? Sampling::kSmooth
                                       : Sampling::kNearestIfFewValues;
    changed.push_back(column);
  }
  if (pictures.empty()) refuse("pictures are in columns of bytes, and this is none");
  if (geometry.image && !pictures.contains(*geometry.image)) geometry.image.reset();
  if (!geometry.image) return;
  if (geometry.width && geometry.height)
    changed.insert(changed.end(), {*geometry.width, *geometry.height});
  if (has_boxes()) changed.push_back(*geometry.boxes);
  if (has_boxes() && geometry.annotations) changed.push_back(*geometry.annotations);
}

void require_all_to_follow(const Dataset& set, const ResizePlan& plan,
                           std::span<const size_t> shown) {
  if (!plan.geometry.image) return;
  const Schema& schema = set.schema();
  const auto cursor = set.cursor();
  for (const size_t nth : shown) {
    const Column& column = schema.columns[nth];
    const bool follows = column.type != Type::kBytes && std::ranges::count(plan.changed, nth) > 0;
    if (follows || nth == plan.geometry.labels || nth == plan.geometry.image) continue;
    if (!is_named_as_positions(column) && !has_positions_in_text(*cursor, nth)) continue;
    if (std::ranges::count(foreign_box_columns(schema), nth) > 0)
      refuse("for the boxes in {} to follow, it needs before it {}", column.name, kBoxesStepAdvice);
    refuse(
        "column {} seems to hold positions in pixels, which would no longer fit; leave it out with "
        "@columns first",
        column.name);
  }
}

class ResizedValues;

class ResizedSet final : public Wrapper {
 public:
  ResizedSet(const DatasetPtr& set, ResizePlan plan)
      : Wrapper(set, std::nullopt, plan.changed), plan_(std::move(plan)) {
    for (const auto& [column, sampling] : plan_.pictures)
      kept_.try_emplace(column, *set, recipe_of(column));
  }

  bool is_costly(size_t column) const override { return kept_.contains(column); }

  std::string fingerprint() const override {
    std::string text = base().fingerprint();
    for (const auto& [column, sampling] : plan_.pictures) {
      if (!text.empty()) (text += '\n') += recipe_of(column);
    }
    return text;
  }

  DatasetPtr at_commit(uint64_t /*commit*/) const override { refuse("put @commit before @resize"); }

  // The base is not asked for pictures that were kept, as it may lie on a server.
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override {
    std::vector<WantedColumn> own;
    std::vector<WantedColumn> others;
    for (const WantedColumn& each : columns)
      (may_change(each.column) ? own : others).push_back(each);
    if (!others.empty()) Wrapper::read_values(samples, others, on_damage);
    const auto reader = cursor();
    for (size_t nth = 0; nth < samples.size() && !own.empty(); ++nth)
      reader->read_values(samples.subspan(nth, 1), own, on_damage);
  }

  std::function<void()> will_read(std::span<const Cell> cells) const override {
    std::vector<Cell> unmade;
    std::ranges::copy_if(cells, std::back_inserter(unmade), [&](Cell cell) {
      return !is_costly(cell.column) || !kept_.at(cell.column).has(cell.sample);
    });
    return Wrapper::will_read(unmade);
  }

 private:
  friend class ResizedValues;

  std::unique_ptr<OwnValues> own_values(Cursor& base) const override;

  std::string recipe_of(size_t column) const {
    return fmt::format("resized {} {} {} of {}", schema().columns[column].name, plan_.resizing.side,
                       static_cast<int>(plan_.pictures.at(column)), plan_.pictures.size());
  }

  // Only the first is logged, as a set may hold nothing else.
  void note_unchanged(uint32_t sample, size_t column, std::string_view cause) const {
    if (has_noted_.exchange(true)) return;
    log_line(fmt::format("{}: @resize leaves sample {:08} as it is, and any like it: column {}: {}",
                         path(), name_of(sample), schema().columns[column].name, cause));
  }

  ResizePlan plan_;
  mutable std::map<size_t, KeptPictures> kept_;
  mutable std::atomic<bool> has_noted_ = false;
};

class ResizedValues final : public OwnValues {
 public:
  ResizedValues(const ResizedSet& set, Cursor& base) : set_(set), plan_(set.plan_), base_(base) {}

  bool has(uint32_t sample, size_t column) override { return base_.has(sample, column); }

  ValueView value(uint32_t sample, size_t column) override {
    if (!set_.is_costly(column)) return geometry_value(sample, column);
    const std::string& made = picture(sample, column);
    return made.empty() ? base_.value(sample, column) : ValueView(made);
  }

  uint64_t size(uint32_t sample, size_t column) override {
    return stays(sample, column) ? base_.stored_size(sample, column)
                                 : OwnValues::size(sample, column);
  }

  std::string_view read(uint32_t sample, size_t column, uint64_t offset, uint64_t length) override {
    return stays(sample, column) ? base_.read_bytes(sample, column, offset, length)
                                 : OwnValues::read(sample, column, offset, length);
  }

  // A picture keeps its format, so its extension is known without making it.
  std::string_view peek(uint32_t sample, size_t column, uint64_t length) override {
    const bool tells_type = set_.is_costly(column) && length <= kContentProbe;
    return tells_type || stays(sample, column) ? base_.peek(sample, column, length)
                                               : read(sample, column, 0, length);
  }

 private:
  bool stays(uint32_t sample, size_t column) {
    return set_.is_costly(column) && picture(sample, column).empty();
  }

  // Empty for a value that stays as it is.
  const std::string& picture(uint32_t sample, size_t column) {
    const Cell cell{sample, static_cast<uint32_t>(column)};
    if (picture_ && cell == picture_cell_) return *picture_;
    const std::string key =
        fmt::format("{} {} {}", set_.recipe_of(column), set_.base().serial(), sample);
    picture_ = set_.context().memory().whole_value(key, [&] {
      KeptPictures& kept = set_.kept_.at(column);
      if (auto known = kept.load(sample)) return std::move(*known);
      std::string made = make(sample, column);
      if (!made.empty()) kept.save(sample, made);
      return made;
    });
    picture_cell_ = cell;
    return *picture_;
  }

  bool is_fit(const ImageHeader& header) const {
    return header.orientation == 1 && shrunk_size(header.size, plan_.resizing.side) == header.size;
  }

  // Whether the value is a picture that may need shrinking, but is of a kind that cannot shrink.
  bool is_fixed(uint32_t sample, size_t column, const std::optional<ImageHeader>& header) {
    const bool cannot_shrink =
        header ? !header->can_shrink && !is_fit(*header)
               : base_.has(sample, column) &&
                     looks_like_image(base_.peek(sample, column, kContentProbe));
    if (cannot_shrink)
      set_.note_unchanged(sample, column, "shardfs cannot write its kind of picture");
    return cannot_shrink;
  }

  // The column's header, or nothing if it stays as it is. A sample with one fixed picture stays
  // whole, so that its masks and boxes still fit.
  std::optional<ImageHeader> header_to_follow(uint32_t sample, size_t column) {
    const auto header = MeasuredFile(base_, sample, column).header();
    if (is_fixed(sample, column, header) || !header) return std::nullopt;
    const auto holds_back = [&](const auto& other) {
      try {
        return other.first != column &&
               is_fixed(sample, other.first, MeasuredFile(base_, sample, other.first).header());
      } catch (const DataError&) {
        return false;  // Whoever reads that value gets the error.
      }
    };
    return std::ranges::any_of(plan_.pictures, holds_back) ? std::nullopt : header;
  }

  // Whether other values of the sample change on the strength of this picture's header.
  bool has_followers(uint32_t sample, size_t column) {
    return std::ranges::any_of(plan_.changed, [&](size_t other) {
      if (other == column || !base_.has(sample, other)) return false;
      return !set_.is_costly(other) || looks_like_image(base_.peek(sample, other, kContentProbe));
    });
  }

  std::string make(uint32_t sample, size_t column) {
    const auto header = header_to_follow(sample, column);
    if (!header || is_fit(*header)) return "";
    const ImageSize size = shrunk_size(header->upright(), plan_.resizing.side);
    const auto file = std::get<std::string_view>(base_.value(sample, column));
    try {
      return shrunk_image(file, *header, size, plan_.pictures.at(column));
    } catch (const DataError& error) {
      if (has_followers(sample, column)) {
        reword(error, "{}: sample {:08}, column {} cannot be resized: {}", set_.path(),
               set_.name_of(sample), set_.schema().columns[column].name, error.what());
      }
      set_.note_unchanged(sample, column, error.what());
      return "";
    }
  }

  ValueView geometry_value(uint32_t sample, size_t column) {
    if (geometry_sample_ != sample) {
      geometry_ = geometry_of(sample);
      geometry_sample_ = sample;
    }
    return view_of(geometry_.at(column));
  }

  // The values are copied, since the base's last only until it reads the picture.
  std::map<size_t, Value> geometry_of(uint32_t sample) {
    const BoxColumns& columns = plan_.geometry;
    std::map<size_t, Value> values;
    for (const size_t column : plan_.changed) {
      if (!set_.is_costly(column) && base_.has(sample, column))
        values[column] = copy_of(base_.value(sample, column));
    }
    const auto header = header_to_follow(sample, columns.image.value_or(0));
    if (!header) return values;
    const ImageSize size = shrunk_size(header->upright(), plan_.resizing.side);
    const auto number = [&](std::optional<size_t> column) {
      const auto found = column ? values.find(*column) : values.end();
      return found != values.end() ? std::get_if<int64_t>(&found->second) : nullptr;
    };
    int64_t* width = number(columns.width);
    int64_t* height = number(columns.height);
    // Without boxes, these may be about something else, such as the picture before a download.
    if (width != nullptr && height != nullptr &&
        (plan_.has_boxes() || ImageSize{*width, *height} == header->size ||
         ImageSize{*width, *height} == header->upright())) {
      *width = size.width;
      *height = size.height;
    }
    if (!plan_.has_boxes()) return values;
    AnnotatedImage image(base_, sample, columns);
    image.fit(*header, size);
    values[columns.boxes.value_or(0)] = image.stored_boxes();
    if (columns.annotations) values[*columns.annotations] = image.annotations();
    return values;
  }

  const ResizedSet& set_;
  const ResizePlan& plan_;
  Cursor& base_;
  std::shared_ptr<const std::string> picture_;
  Cell picture_cell_;
  std::optional<uint32_t> geometry_sample_;
  std::map<size_t, Value> geometry_;
};

std::unique_ptr<OwnValues> ResizedSet::own_values(Cursor& base) const {
  return std::make_unique<ResizedValues>(*this, base);
}

}  // namespace

std::shared_ptr<const Wrapper> with_resized_pictures(const DatasetPtr& set, Resizing resizing,
                                                     std::span<const size_t> shown) {
  ResizePlan plan(set->schema(), resizing);
  require_all_to_follow(*set, plan, shown);
  return std::make_shared<ResizedSet>(set, std::move(plan));
}

}  // namespace shardfs
