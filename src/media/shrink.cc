#include "media/shrink.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "media/codecs.h"
#include "media/plane_scaler.h"

namespace shardfs {
namespace {

bool takes_nearest(const StoredPicture& picture, Sampling sampling) {
  if (picture.holds_codes || sampling == Sampling::kNearest) return true;
  if (picture.pixels.is_lossy || sampling == Sampling::kSmooth) return false;
  return sampling == Sampling::kNearestIfLossless || has_few_values(picture);
}

// Where each of `count` pixels lies in a line of `length`. Summing the steps breaks ties as Pillow
// does.
std::vector<size_t> nearest_offsets(size_t count, size_t length, bool is_mirrored, size_t stride) {
  const double step = static_cast<double>(length) / static_cast<double>(count);
  std::vector<size_t> offsets(count);
  double centre = step / 2;
  for (size_t& offset : offsets) {
    const size_t at = std::min(static_cast<size_t>(centre), length - 1);
    offset = (is_mirrored ? length - 1 - at : at) * stride;
    centre += step;
  }
  return offsets;
}

// Turns the picture upright, and gives it this size by taking the nearest pixels.
void pick_upright(StoredPicture& picture, ImageSize upright) {
  Pixels& image = picture.pixels;
  const size_t width = pixel_bytes_of(picture);
  const auto [swaps, mirrors_x, mirrors_y] = turn_of(image.orientation);
  auto across =
      nearest_offsets(swaps ? upright.height : upright.width, image.columns, mirrors_x, width);
  auto down = nearest_offsets(swaps ? upright.width : upright.height, image.rows, mirrors_y,
                              width * image.columns);
  if (swaps) across.swap(down);
  std::vector<uint8_t> picked(across.size() * down.size() * width);
  uint8_t* out = picked.data();
  for (const size_t row : down) {
    for (const size_t column : across) out = std::copy_n(&image.bytes[row + column], width, out);
  }
  image.bytes = std::move(picked);
  image.columns = across.size();
  image.rows = down.size();
}

// Colours are averaged by their opacity, so that those of hidden pixels do not bleed.
template <typename Level>
void weigh_by_alpha(Pixels& image, bool is_undone) {
  constexpr uint64_t kOpaque = std::numeric_limits<Level>::max();
  auto* pixel = reinterpret_cast<Level*>(image.bytes.data());
  for (size_t left = image.columns * image.rows; left > 0; --left, pixel += image.channels) {
    const uint64_t alpha = pixel[image.channels - 1];
    if (alpha == kOpaque) continue;
    const uint64_t times = is_undone ? kOpaque : alpha;
    const uint64_t over = is_undone ? std::max<uint64_t>(alpha, 1) : kOpaque;
    for (size_t colour = 0; colour + 1 < image.channels; ++colour)
      pixel[colour] = std::min((pixel[colour] * times + over / 2) / over, kOpaque);
  }
}

template <typename Level>
void scale_smoothly(Pixels& image, ImageSize size) {
  const size_t channels = image.channels;
  const size_t columns = size.width;
  const size_t rows = size.height;
  if (channels % 2 == 0) weigh_by_alpha<Level>(image, false);
  const PlaneScaler scaler({image.columns, image.rows, image.width, image.height}, size,
                           sizeof(Level) == 2);
  const AlignedRows large(image.columns * sizeof(Level), image.rows);
  const AlignedRows small(columns * sizeof(Level), rows);
  std::vector<uint8_t> scaled(columns * rows * channels * sizeof(Level));
  for (size_t channel = 0; channel < channels; ++channel) {
    const auto* in = reinterpret_cast<const Level*>(image.bytes.data()) + channel;
    for (size_t y = 0, length = image.columns; y < image.rows; ++y) {
      auto* row = large.row<Level>(y);
      for (size_t x = 0; x < length; ++x, in += channels) row[x] = *in;
    }
    scaler.scale(large, small);
    auto* out = reinterpret_cast<Level*>(scaled.data()) + channel;
    for (size_t y = 0; y < rows; ++y) {
      const auto* row = small.row<Level>(y);
      for (size_t x = 0; x < columns; ++x, out += channels) *out = row[x];
    }
  }
  image.bytes = std::move(scaled);
  image.columns = columns;
  image.rows = rows;
  if (channels % 2 == 0) weigh_by_alpha<Level>(image, true);
}

}  // namespace

ImageSize shrunk_size(ImageSize size, int64_t side) {
  const int64_t shorter = std::min(size.width, size.height);
  if (shorter <= side) return size;
  return {size.width * side / shorter, size.height * side / shorter};
}

std::string shrunk_image(std::string_view file, const ImageHeader& header, ImageSize upright,
                         Sampling sampling) {
  if (!header.can_shrink) refuse("it is of a kind that shardfs does not write");
  const int orientation = header.orientation;
  if (orientation == 1 && sampling != Sampling::kNearest) {
    if (auto made = shrunk_by_planes(file, upright)) return std::move(*made);
  }
  const ImageSize stored = ImageHeader{upright, orientation}.upright();
  StoredPicture picture = load_picture(file, sampling == Sampling::kNearest ? kWholeSize : stored);
  picture.pixels.orientation = orientation;
  const bool is_nearest = takes_nearest(picture, sampling);
  if (!is_nearest)
    (picture.is_wide ? scale_smoothly<uint16_t> : scale_smoothly<uint8_t>)(picture.pixels, stored);
  if (is_nearest || orientation != 1) pick_upright(picture, upright);
  return picture.encode(picture.pixels);
}

}  // namespace shardfs
