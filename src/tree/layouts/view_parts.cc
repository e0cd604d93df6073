#include "tree/layouts/view_parts.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/spread.h"
#include "media/content_type.h"
#include "query/rising_samples.h"
#include "query/sampling.h"
#include "tree/layouts/file_names.h"

namespace shardfs {
namespace {

constexpr std::string_view kOnlySplit = "train";
constexpr std::string_view kWithoutSplit = "unsplit";

struct SurveyedKind {
  MediaKind kind = MediaKind::kOther;

  static uint64_t weight() { return 0; }
};

// By the bytes, or by the stored name where they say nothing, as those of DICOM do.
MediaKind media_kind_at(const Scope& scope, Cursor& cursor, Cell cell) {
  const std::string_view extension = scope.snapshot->extensions.of(cursor, cell);
  const auto name = name_column_of(scope, cell.column);
  if (extension != kUnknownExtension || !name || !cursor.has(cell.sample, *name))
    return media_kind_of(extension);
  return media_kind_of(extension_of(std::get<std::string_view>(cursor.value(cell.sample, *name))));
}

MediaKind survey_media(const Scope& scope, uint32_t column) {
  const Dataset& set = scope.set();
  const auto cursor = set.cursor();
  std::map<MediaKind, int> votes;
  for (const uint32_t sample : spread_evenly(set.size(), set.is_remote() ? 4 : 16)) {
    try {
      if (cursor->has(sample, column)) ++votes[media_kind_at(scope, *cursor, {sample, column})];
    } catch (const DataError&) {
      // The damage is reported when the sample's file is used.
    }
  }
  if (votes.empty()) return MediaKind::kOther;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

bool is_named_like_mask(std::string_view column) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"mask", "masks", "seg", "segmentation", "label", "labels",
                                       "annotation", "annotations", "gt", "depth", "conditioning"});
  const std::string name = lower_case(column);
  return std::ranges::any_of(split(name, '_'), [&](std::string_view word) {
    return std::ranges::count(kWords, word) > 0;
  });
}

// Tools put a split's name into patterns and URLs.
std::string split_folder_name(std::string_view value) {
  std::string name = safe_name(percent_encode(value, "%*?[]{}:#\\"));
  if (name == kWithoutSplit || name.starts_with("README")) name += '_';
  return name;
}

}  // namespace

std::optional<size_t> shown_column(const Scope& scope, std::string_view name) {
  const auto column = scope.set().schema().find(name);
  return column && scope.view->has_column(*column) ? column : std::nullopt;
}

std::optional<size_t> shown_string_column(const Scope& scope, std::string_view name) {
  const auto column = shown_column(scope, name);
  return column && scope.column(*column).type == Type::kString ? column : std::nullopt;
}

MediaKind media_kind_of(std::string_view extension) {
  const std::string_view kind = media_kind(std::string("file").append(extension));
  if (kind == "image") return MediaKind::kImage;
  if (kind == "audio") return MediaKind::kAudio;
  return kind == "video" ? MediaKind::kVideo : MediaKind::kOther;
}

MediaKind media_kind_in(const Scope& scope, size_t column) {
  if (scope.column(column).type != Type::kBytes) return MediaKind::kOther;
  const auto survey = [&] { return SurveyedKind{survey_media(scope, column)}; };
  return scope.catalog().cached<SurveyedKind>(fmt::format("media {}", column), survey)->kind;
}

std::optional<size_t> media_column(const Scope& scope, MediaKind kind) {
  std::optional<size_t> mask;
  const auto chosen = shown_column(scope, scope.snapshot->options.content_column);
  if (chosen && media_kind_in(scope, *chosen) == kind) return chosen;
  for (const size_t column : scope.view->columns()) {
    if (media_kind_in(scope, column) != kind) continue;
    if (!is_named_like_mask(scope.column(column).name)) return column;
    if (!mask) mask = column;
  }
  return mask;
}

// It goes by the set's column, so that @columns never mixes a test split into `train`.
std::vector<ViewSplit> splits_of(const Scope& scope) {
  const auto column = find_string_column(scope.set().schema(), "split");
  if (!column) return {{std::string(kOnlySplit), scope}};
  // Bucket 0 has the samples without a split, and each value's is its code + 1.
  const auto partition = [scope, column = *column] {
    return scope.view->cached<Partition>("splits", [&] {
      const auto members = scope.view->selection();
      const auto field = scope.catalog().field_of(column, *members);
      const auto blank = field->find(std::string_view());
      return Partition(*members, field->value_count() + 1, [&](uint32_t sample) {
        const uint32_t code = field->code(sample);
        return code == blank || code == CodedColumn::kNoCode ? 0 : code + 1;
      });
    });
  };
  const auto field = scope.catalog().field(*column);
  if (field->value_count() == (field->find(std::string_view()) ? 1U : 0U))
    return {{std::string(kOnlySplit), scope}};
  const auto buckets = partition();
  std::vector<ViewSplit> splits;
  for (uint32_t bucket = 0; bucket <= field->value_count(); ++bucket) {
    if (buckets->positions(bucket).empty()) continue;
    splits.push_back({bucket == 0
                          ? std::string(kWithoutSplit)
                          : split_folder_name(std::get<std::string_view>(field->value(bucket - 1))),
                      part_in(scope, "split", partition, bucket)});
  }
  if (splits.empty()) return {{std::string(kOnlySplit), scope}};
  std::ranges::sort(splits, {}, &ViewSplit::name);
  return splits;
}

std::vector<std::string> splits_not_held(const Scope& scope) {
  std::vector<std::string> names;
  for (ViewSplit& each : splits_of(scope)) names.push_back(std::move(each.name));
  if (names.size() < 2) return {};
  return {fmt::format("The splits {} lie together here. The step split=NAME chooses one.",
                      some_of(names))};
}

Scope part_where(const Scope& scope, std::string_view key,
                 std::function<bool(Cursor&, uint32_t sample)> passes) {
  const auto select = [scope, passes = std::move(passes)](const Selection& all) {
    // In the set's order, each page is decoded once.
    const RisingSamples samples(all, scope.set());
    std::vector<uint8_t> kept(samples.size());
    visit_in_tasks(samples, [&](size_t /*task*/, uint64_t first, const auto& own) {
      const auto cursor = scope.catalog().cursor();
      for (const auto [sample, nth] : own) kept[first + nth] = passes(*cursor, sample) ? 1 : 0;
    });
    return samples.members_with(all, kept);
  };
  return {scope.snapshot, scope.view->part(key, select)};
}

Scope part_in(const Scope& scope, std::string_view key,
              std::function<std::shared_ptr<const Partition>()> partition, uint32_t bucket) {
  auto select = [partition = std::move(partition), bucket](const Selection& all) {
    const auto buckets = partition();
    Selection members;
    for (const uint32_t position : buckets->positions(bucket)) members.add(all.at(position));
    return members;
  };
  return {scope.snapshot, scope.view->part(fmt::format("{} {}", key, bucket), std::move(select))};
}

Scope part_between(const Scope& scope, uint64_t first, uint64_t end) {
  return {scope.snapshot,
          scope.view->part(fmt::format("rows {} {}", first, end),
                           [=](const Selection& all) { return take_range(all, first, end); })};
}

}  // namespace shardfs
