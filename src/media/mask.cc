#include "media/mask.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

// A lossless picture with no more colours than this is taken for a mask.
constexpr size_t kMostMaskValues = 64;

// The pixel's first channel.
uint16_t index_at(const StoredPicture& picture, size_t pixel) {
  const uint8_t* at = &picture.pixels.bytes[pixel * pixel_bytes_of(picture)];
  uint16_t wide = *at;
  if (picture.is_wide) std::memcpy(&wide, at, sizeof(wide));
  return wide;
}

// Steps of the golden ratio keep the hues of near values far apart.
std::array<uint8_t, 4> colour_of_index(uint16_t index) {
  if (index == 0) return {};
  const double sixths = 6 * std::fmod((index - 1) * 0.6180339887, 1);
  const auto level = [&](double offset) {
    const double away = std::abs(std::fmod(sixths + offset, 6) - 3);
    return static_cast<uint8_t>(255 * std::clamp(away - 1, 0.0, 1.0));
  };
  return {level(0), level(4), level(2), 255};
}

}  // namespace

size_t pixel_bytes_of(const StoredPicture& picture) {
  return picture.pixels.channels * (picture.is_wide ? 2 : 1);
}

bool has_few_values(const StoredPicture& picture) {
  const std::vector<uint8_t>& bytes = picture.pixels.bytes;
  const size_t width = pixel_bytes_of(picture);
  std::unordered_set<uint64_t> values;
  uint64_t last = 0;
  for (size_t at = 0; at < bytes.size() && values.size() <= kMostMaskValues; at += width) {
    uint64_t value = 0;
    std::memcpy(&value, &bytes[at], width);
    if (std::exchange(last, value) != value || at == 0) values.insert(value);
  }
  return values.size() <= kMostMaskValues;
}

bool is_index_mask(std::string_view file) try {
  const StoredPicture picture = load_picture(file, kWholeSize);
  const Pixels& image = picture.pixels;
  if (image.is_lossy || !has_few_values(picture)) return false;
  if (image.channels < 3) return true;
  // Many tools save grey as three equal channels.
  for (size_t at = 0; at < image.bytes.size() && !picture.is_wide; at += image.channels) {
    if (image.bytes[at] != image.bytes[at + 1] || image.bytes[at] != image.bytes[at + 2])
      return false;
  }
  return !picture.is_wide;
} catch (const DataError&) {
  return false;
}

std::string coloured_mask(std::string_view file) {
  constexpr size_t kLongestSide = 2048;
  const StoredPicture picture = load_picture(file, kWholeSize);
  const Pixels& mask = picture.pixels;
  const size_t step = (std::max(mask.columns, mask.rows) + kLongestSide - 1) / kLongestSide;
  Pixels shown{(mask.columns + step - 1) / step, (mask.rows + step - 1) / step, 4};
  shown.bytes.resize(shown.columns * shown.rows * shown.channels);
  uint8_t* out = shown.bytes.data();
  uint16_t last = 0;
  std::array<uint8_t, 4> colour = {};
  for (size_t row = 0; row < mask.rows; row += step) {
    for (size_t column = 0; column < mask.columns; column += step) {
      const uint16_t index = index_at(picture, row * mask.columns + column);
      if (index != last) colour = colour_of_index(last = index);
      out = std::ranges::copy(colour, out).out;
    }
  }
  return encode_rgba_png(shown);
}

}  // namespace shardfs
