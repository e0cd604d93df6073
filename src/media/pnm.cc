// Binary PGM and PPM. stb's reader overflows on a long number, and ignores the largest level.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

struct PnmLayout {
  int64_t width;
  int64_t height;
  unsigned white;
  std::string_view pixels;
};

std::optional<PnmLayout> pnm_layout(std::string_view file) {
  std::array<int32_t, 3> numbers{};
  size_t at = 2;
  for (int32_t& number : numbers) {
    at = file.find_first_not_of(" \t\r\n", at);
    while (at < file.size() && file[at] == '#')
      at = file.find_first_not_of(" \t\r\n", file.find_first_of("\r\n", at));
    const size_t end = file.find_first_not_of("0123456789", at);
    if (end == std::string_view::npos) return std::nullopt;
    number = parse_integer<int32_t>(file.substr(at, end - at)).value_or(0);
    if (number == 0) return std::nullopt;
    at = end;
  }
  if (numbers[2] > UINT16_MAX) return std::nullopt;
  return PnmLayout{numbers[0], numbers[1], static_cast<unsigned>(numbers[2]), file.substr(at + 1)};
}

}  // namespace

std::optional<FoundHeader> pnm_header(std::string_view start) {
  const auto layout = pnm_layout(start);
  if (!layout) return std::nullopt;
  return shrinkable_if(layout->white == UINT8_MAX, header_of(layout->width, layout->height));
}

Pixels decode_pnm(std::string_view file, Detail /*detail*/) {
  const auto layout = pnm_layout(file);
  if (!layout) broken_image("its header is damaged or cut off");
  require_few_pixels(layout->width, layout->height);
  const size_t channels = file[1] == '6' ? 3 : 1;
  const size_t count = layout->width * layout->height * channels;
  const bool is_wide = layout->white > UINT8_MAX;
  if (layout->pixels.size() < count * (is_wide ? 2 : 1)) cut_off_image();
  const auto* stored = reinterpret_cast<const uint8_t*>(layout->pixels.data());
  Pixels image{static_cast<size_t>(layout->width),
               static_cast<size_t>(layout->height),
               channels,
               {stored, stored + count}};
  image.is_partial = is_wide;
  for (size_t i = 0; layout->white != UINT8_MAX && i < count; ++i) {
    const unsigned level = is_wide ? stored[2 * i] * 256U + stored[2 * i + 1] : stored[i];
    image.bytes[i] = static_cast<uint8_t>(
        (std::min(level, layout->white) * 255 + layout->white / 2) / layout->white);
  }
  return image;
}

StoredPicture load_pnm(std::string_view file, ImageSize /*least*/) {
  return {decode_pnm(file, Detail::kFull), [](const Pixels& image) {
            return fmt::format("P{}\n{} {}\n255\n", image.channels == 3 ? 6 : 5, image.columns,
                               image.rows)
                .append(image.bytes.begin(), image.bytes.end());
          }};
}

}  // namespace shardfs
