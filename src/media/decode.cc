#include "media/decode.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/fail.h"
#include "media/codecs.h"
#include "media/content_type.h"

namespace shardfs {
namespace {

constexpr size_t kMostImageBytes = 1 << 30;

struct ImageCodec {
  std::string_view extension;
  const char* title;
  std::optional<FoundHeader> (*header)(std::string_view start) = nullptr;
  Pixels (*decode)(std::string_view file, Detail detail) = nullptr;         // Throws ImageFault.
  StoredPicture (*load)(std::string_view file, ImageSize least) = nullptr;  // Likewise.
  bool may_have_late_header = false;
};

constexpr auto kCodecs = std::to_array<ImageCodec>({
    {".jpg", "JPEG", jpeg_header, decode_jpeg, load_jpeg, true},
    {".png", "PNG", png_header, decode_png, load_png},
    {".webp", "WebP", webp_header, decode_webp, load_webp, true},
    {".tif", "TIFF", tiff_header, decode_tiff, load_tiff, true},
    {".gif", "GIF", bitmap_header, decode_gif},
    {".bmp", "BMP", bitmap_header, decode_bitmap, load_bmp},
    {".pgm", "PNM", pnm_header, decode_pnm, load_pnm},
    {".ppm", "PNM", pnm_header, decode_pnm, load_pnm},
    {".pbm", "PBM"},
    {".jp2", "JPEG 2000"},
    {".avif", "AVIF"},
    {".heic", "HEIC"},
});

// The table of extensions knows only those whose first line ends after the magic number.
bool is_pnm_on_one_line(std::string_view head) {
  return head.size() > 3 && (head.starts_with("P5") || head.starts_with("P6")) &&
         (head[2] == ' ' || head[2] == '\r' || head[2] == '\t') && pnm_header(head);
}

// Null for what is no image.
const ImageCodec* codec_for(std::string_view head) {
  head = head.substr(0, kContentProbe);
  const std::string_view extension = is_pnm_on_one_line(head) ? ".pgm" : extension_for(head);
  const auto* codec = std::ranges::find(kCodecs, extension, &ImageCodec::extension);
  return codec != kCodecs.end() ? codec : nullptr;
}

struct ImageFault : std::runtime_error {
  ImageFault(Decoding kind, const std::string& text) : std::runtime_error(text), outcome(kind) {}

  Decoding outcome;
};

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

bool runs_through(std::jmp_buf& way_out, const std::function<void()>& work) {
  // NOLINTNEXTLINE(cert-err52-cpp): an exception must not pass through C.
  if (setjmp(way_out) != 0) return false;
  work();
  return true;
}

std::vector<uint8_t> Pixels::brightness() const {
  std::vector<uint8_t> levels(columns * rows);
  constexpr std::array kFillers = {fill_levels<1>, fill_levels<2>, fill_levels<3>, fill_levels<4>};
  kFillers.at(channels - 1)(bytes.data(), levels);
  return levels;
}

bool looks_like_image(std::string_view head) { return codec_for(head) != nullptr; }

std::optional<ImageHeader> read_image_header(
    const std::function<std::string(size_t most_bytes)>& read_start) {
  // Thumbnails come before a JPEG's size. All pixels may come before a TIFF's size, and before the
  // orientation of a PNG or WebP.
  for (size_t wanted = 4 << 10;; wanted *= 16) {
    const std::string start = read_start(wanted);
    const ImageCodec* codec = codec_for(start);
    if (codec == nullptr || codec->header == nullptr) return std::nullopt;
    const std::optional<FoundHeader> header = codec->header(start);
    const bool wants_more = header ? header->may_turn_later : codec->may_have_late_header;
    if (!wants_more || start.size() < wanted || wanted > kMostImageBytes / 16) return header;
  }
}

DecodedImage decode_image(std::string_view file, Detail detail) {
  const ImageCodec* codec = codec_for(file);
  if (codec == nullptr)
    return {Decoding::kNoImage, file.empty() ? "it is empty" : "it is no image"};
  try {
    if (codec->decode == nullptr) unsupported_image("is of a format that shardfs does not decode");
    if (file.size() > kMostImageBytes) unsupported_image("is larger than 1 GiB");
    return {.image = codec->decode(file, detail)};
  } catch (const ImageFault& fault) {
    return {fault.outcome, fmt::format("the {} {}", codec->title, fault.what())};
  }
}

StoredPicture load_picture(std::string_view file, ImageSize least) {
  const ImageCodec* codec = codec_for(file);
  if (codec == nullptr) refuse("it is no image");
  try {
    if (codec->load == nullptr) unsupported_image("is of a format that shardfs does not write");
    if (file.size() > kMostImageBytes) unsupported_image("is larger than 1 GiB");
    return codec->load(file, least);
  } catch (const ImageFault& fault) {
    if (fault.outcome == Decoding::kBroken) damaged("the {} {}", codec->title, fault.what());
    refuse("the {} {}", codec->title, fault.what());
  }
}

}  // namespace shardfs
