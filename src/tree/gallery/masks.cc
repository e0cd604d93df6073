// Index masks, which are drawn in colour over their image.

#include <algorithm>

#include "base/fail.h"
#include "media/mask.h"
#include "tree/gallery/gallery_data.h"
#include "tree/layouts/view_parts.h"

namespace shardfs::gallery {
namespace {

// It goes by the view's first few values, so that a page decodes no others.
bool holds_masks(const Scope& scope, size_t column) {
  constexpr uint64_t kMostSamples = 16;
  constexpr int kMasksToSee = 2;
  constexpr uint64_t kLargestMask = 32 << 20;
  const auto members = scope.view->selection();
  const auto cursor = scope.set().cursor();
  int seen = 0;
  for (uint64_t at = 0; at < std::min(members->size(), kMostSamples) && seen < kMasksToSee; ++at) {
    const uint32_t sample = members->at(at).sample;
    try {
      if (!cursor->has(sample, column)) continue;
      if (cursor->stored_size(sample, column) > kLargestMask ||
          !is_index_mask(std::get<std::string_view>(cursor->value(sample, column))))
        return false;
      ++seen;
    } catch (const DataError&) {
      // The sample's own cell shows the damage.
    }
  }
  return seen > 0;
}

}  // namespace

Json masks_data(const Scope& scope) {
  std::vector<size_t> files = page_columns(scope);
  std::erase_if(files, [&](size_t column) { return scope.column(column).type != Type::kBytes; });
  const auto image = files.size() > 1 ? media_column(scope, MediaKind::kImage) : std::nullopt;
  if (!image) return nullptr;
  Json masks = Json::array();
  for (const size_t column : files) {
    if (column != image && media_kind_in(scope, column) == MediaKind::kImage &&
        holds_masks(scope, column))
      masks.push_back(scope.column(column).name);
  }
  return {{"image", scope.column(*image).name}, {"columns", std::move(masks)}};
}

}  // namespace shardfs::gallery
