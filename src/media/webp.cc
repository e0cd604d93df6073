#include <webp/decode.h>
#include <webp/encode.h>

#include <new>

#include "base/bytes.h"
#include "base/scope_exit.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

bool has_webp_flag(std::string_view start, unsigned flags) {
  constexpr size_t kFlagsAt = 20;
  return start.size() > kFlagsAt && start.substr(12, 4) == "VP8X" &&
         (static_cast<uint8_t>(start[kFlagsAt]) & flags) != 0;
}

// EXIF and XMP follow the pixels, and flags at the start announce them. Empty if the file's start
// ends before they do.
std::optional<int> webp_orientation(std::string_view start) {
  constexpr size_t kChunkHead = 8;
  constexpr unsigned kExifOrXmp = 0x0C;
  if (!has_webp_flag(start, kExifOrXmp)) return 1;
  std::optional<int> by_xmp;
  for (size_t at = 12; at + kChunkHead <= start.size();) {
    const size_t length = load_little<uint32_t>(&start[at + 4]);
    const std::string_view kind = start.substr(at, 4);
    const std::string_view data = start.substr(at + kChunkHead, length);
    if (data.size() < length) break;
    if (const auto by_exif = kind == "EXIF" ? exif_orientation(data) : std::nullopt) return by_exif;
    if (kind == "XMP ") by_xmp = xmp_orientation(data);
    at += kChunkHead + length + length % 2;
  }
  if (load_little<uint32_t>(&start[4]) > start.size() - kChunkHead) return std::nullopt;
  return by_xmp.value_or(1);
}

std::string encode_webp(const Pixels& image) {
  WebPConfig config;
  WebPPicture picture;
  if (WebPConfigInit(&config) == 0 || WebPPictureInit(&picture) == 0) throw std::bad_alloc();
  config.lossless = image.is_lossy ? 0 : 1;
  config.quality = image.is_lossy ? kLossyQuality : 20;  // For a lossless file, it is the effort.
  config.method = 1;
  config.exact = 1;
  WebPMemoryWriter out;
  WebPMemoryWriterInit(&out);
  const ScopeExit release([&] {
    WebPPictureFree(&picture);
    WebPMemoryWriterClear(&out);
  });
  picture.use_argb = config.lossless;
  picture.width = static_cast<int>(image.columns);
  picture.height = static_cast<int>(image.rows);
  picture.writer = WebPMemoryWrite;
  picture.custom_ptr = &out;
  if (WebPPictureImportRGBA(&picture, image.bytes.data(), 4 * picture.width) == 0 ||
      WebPEncode(&config, &picture) == 0) {
    throw std::bad_alloc();
  }
  return {reinterpret_cast<const char*>(out.mem), out.size};
}

}  // namespace

std::optional<FoundHeader> webp_header(std::string_view start) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(reinterpret_cast<const uint8_t*>(start.data()), start.size(), &width, &height) ==
      0) {
    return std::nullopt;
  }
  const std::optional<int> orientation = webp_orientation(start);
  constexpr unsigned kAnimated = 0x02;
  return shrinkable_if(!has_webp_flag(start, kAnimated),
                       header_of(width, height, orientation.value_or(1), !orientation));
}

Pixels decode_webp(std::string_view file, Detail /*detail*/) {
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
  constexpr int kLossless = 2;
  Pixels image{static_cast<size_t>(features.width), static_cast<size_t>(features.height), 4,
               std::move(pixels)};
  image.orientation = webp_orientation(file).value_or(1);
  image.is_lossy = features.format != kLossless;
  return image;
}

StoredPicture load_webp(std::string_view file, ImageSize /*least*/) {
  return {decode_webp(file, Detail::kFull), encode_webp};
}

}  // namespace shardfs
