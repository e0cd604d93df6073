#include "media/codecs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "media/content_type.h"

namespace shardfs {
namespace {

constexpr ImageCodec kPnmCodec = {"PNM", pnm_header, decode_pnm};

struct CodecEntry {
  std::string_view extension;
  ImageCodec codec;
};

constexpr auto kCodecs = std::to_array<CodecEntry>({
    {".jpg", {"JPEG", jpeg_header, decode_jpeg, true}},
    {".png", {"PNG", png_header, decode_png}},
    {".webp", {"WebP", webp_header, decode_webp, true}},
    {".tif", {"TIFF", tiff_header, decode_tiff, true}},
    {".gif", {"GIF", bitmap_header, decode_gif}},
    {".bmp", {"BMP", bitmap_header, decode_bitmap}},
    {".pgm", kPnmCodec},
    {".ppm", kPnmCodec},
    {".pbm", {"PBM"}},
    {".jp2", {"JPEG 2000"}},
    {".avif", {"AVIF"}},
    {".heic", {"HEIC"}},
});

// The table of extensions knows only those whose first line ends after the magic number.
bool is_pnm_on_one_line(std::string_view head) {
  return head.size() > 3 && (head.starts_with("P5") || head.starts_with("P6")) &&
         (head[2] == ' ' || head[2] == '\r' || head[2] == '\t') && pnm_header(head);
}

template <size_t kChannels>
void fill_levels(const uint8_t* pixel, std::vector<uint8_t>& levels) {
  for (uint8_t& level : levels) {
    unsigned grey = pixel[0];
    // JPEG's weights, so that its brightness serves as it is stored.
    if constexpr (kChannels >= 3)
      grey = (19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 32768) >> 16;
    if constexpr (kChannels % 2 == 0) {
      const unsigned alpha = pixel[kChannels - 1];
      grey = (grey * alpha + 128 * (255 - alpha) + 127) / 255;
    }
    level = static_cast<uint8_t>(grey);
    pixel += kChannels;
  }
}

}  // namespace

const ImageCodec* codec_for(std::string_view head) {
  head = head.substr(0, kContentProbe);
  const auto* entry =
      std::ranges::find(kCodecs, std::string_view(extension_for(head)), &CodecEntry::extension);
  if (entry != kCodecs.end()) return &entry->codec;
  return is_pnm_on_one_line(head) ? &kPnmCodec : nullptr;
}

void cut_off_image() { throw ImageFault(Decoding::kBroken, "is cut off"); }

void broken_image(std::string_view reason) {
  throw ImageFault(Decoding::kBroken, fmt::format("does not decode: {}", reason));
}

void unsupported_image(const std::string& text) { throw ImageFault(Decoding::kUnsupported, text); }

void require_few_pixels(int64_t width, int64_t height) {
  if (width <= 0 || height <= 0) broken_image("it has no pixels");
  if (width > kMostPixels / height) {
    unsupported_image(fmt::format("has {} by {} pixels, more than the limit of {} million", width,
                                  height, kMostPixels / 1'000'000));
  }
}

std::optional<ImageHeader> header_of(int64_t width, int64_t height, int orientation) {
  const auto size = stated_size(static_cast<double>(width), static_cast<double>(height));
  if (!size) return std::nullopt;
  return ImageHeader{*size, orientation >= 1 && orientation <= 8 ? orientation : 1};
}

GreyImage grey_image(const uint8_t* pixels, size_t columns, size_t rows, size_t channels) {
  GreyImage image{columns, rows, std::vector<uint8_t>(columns * rows), static_cast<double>(columns),
                  static_cast<double>(rows)};
  constexpr std::array kFillers = {fill_levels<1>, fill_levels<2>, fill_levels<3>, fill_levels<4>};
  kFillers.at(channels - 1)(pixels, image.levels);
  return image;
}

bool runs_through(std::jmp_buf& way_out, const std::function<void()>& work) {
  // NOLINTNEXTLINE(cert-err52-cpp): an exception must not pass through C.
  if (setjmp(way_out) != 0) return false;
  work();
  return true;
}

}  // namespace shardfs
