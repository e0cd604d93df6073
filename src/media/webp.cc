#include <webp/decode.h>

#include "base/bytes.h"
#include "media/codecs.h"

namespace shardfs {

std::optional<ImageHeader> webp_header(std::string_view start) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(reinterpret_cast<const uint8_t*>(start.data()), start.size(), &width, &height) ==
      0) {
    return std::nullopt;
  }
  return header_of(width, height);
}

GreyImage decode_webp(std::string_view file) {
  if (load_little<uint32_t>(&file[4]) > file.size() - 8) cut_off_image();
  const auto* bytes = reinterpret_cast<const uint8_t*>(file.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(bytes, file.size(), &features) != VP8_STATUS_OK)
    broken_image("its header is damaged");
  if (features.has_animation != 0) unsupported_image("is animated, which shardfs does not decode");
  require_few_pixels(features.width, features.height);
  std::vector<uint8_t> pixels(size_t{4} * features.width * features.height);
  if (WebPDecodeRGBAInto(bytes, file.size(), pixels.data(), pixels.size(), 4 * features.width) ==
      nullptr) {
    broken_image("its pixels are damaged");
  }
  return grey_image(pixels.data(), features.width, features.height, 4);
}

}  // namespace shardfs
