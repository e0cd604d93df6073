#pragma once

#include <csetjmp>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "media/decode.h"
#include "media/image_header.h"

// What the image formats share. Private to this layer.
namespace shardfs {

constexpr size_t kMostImageBytes = 1 << 30;

struct ImageCodec {
  const char* title;
  std::optional<ImageHeader> (*header)(std::string_view start) = nullptr;
  GreyImage (*decode)(std::string_view file) = nullptr;  // Throws ImageFault.
  bool may_have_late_header = false;
};

// Null for what is no image.
const ImageCodec* codec_for(std::string_view head);

std::optional<ImageHeader> jpeg_header(std::string_view start);
std::optional<ImageHeader> png_header(std::string_view start);
std::optional<ImageHeader> webp_header(std::string_view start);
std::optional<ImageHeader> tiff_header(std::string_view start);
std::optional<ImageHeader> bitmap_header(std::string_view start);
std::optional<ImageHeader> pnm_header(std::string_view start);
GreyImage decode_pnm(std::string_view file);
GreyImage decode_jpeg(std::string_view file);
GreyImage decode_png(std::string_view file);
GreyImage decode_webp(std::string_view file);
GreyImage decode_tiff(std::string_view file);
GreyImage decode_bitmap(std::string_view file);
GreyImage decode_gif(std::string_view file);

// Its text continues "the JPEG ".
struct ImageFault : std::runtime_error {
  ImageFault(Decoding kind, const std::string& text) : std::runtime_error(text), outcome(kind) {}

  Decoding outcome;
};

[[noreturn]] void cut_off_image();
[[noreturn]] void broken_image(std::string_view reason);
[[noreturn]] void unsupported_image(const std::string& text);
void require_few_pixels(int64_t width, int64_t height);

// Empty unless both are lengths.
std::optional<ImageHeader> header_of(int64_t width, int64_t height, int orientation = 1);
// From rows without padding, of grey, grey and alpha, RGB or RGBA.
GreyImage grey_image(const uint8_t* pixels, size_t columns, size_t rows, size_t channels);

// False if a C library jumped out of `work`, which therefore must hold nothing with a destructor.
bool runs_through(std::jmp_buf& way_out, const std::function<void()>& work);

}  // namespace shardfs
