#pragma once

#include <csetjmp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "media/decode.h"
#include "media/image_header.h"

// What the image formats share. Private to this layer.
namespace shardfs {

struct FoundHeader : ImageHeader {
  bool may_turn_later = false;  // Only a start was read, and an orientation may follow it.
};

std::optional<FoundHeader> jpeg_header(std::string_view start);
std::optional<FoundHeader> png_header(std::string_view start);
std::optional<FoundHeader> webp_header(std::string_view start);
std::optional<FoundHeader> tiff_header(std::string_view start);
std::optional<FoundHeader> bitmap_header(std::string_view start);
std::optional<FoundHeader> pnm_header(std::string_view start);
Pixels decode_pnm(std::string_view file, Detail detail);
Pixels decode_jpeg(std::string_view file, Detail detail);
Pixels decode_png(std::string_view file, Detail detail);
Pixels decode_webp(std::string_view file, Detail detail);
Pixels decode_tiff(std::string_view file, Detail detail);
Pixels decode_bitmap(std::string_view file, Detail detail);
Pixels decode_gif(std::string_view file, Detail detail);

// A picture with the very values that its file holds, and the way back to such a file.
struct StoredPicture {
  Pixels pixels;
  std::function<std::string(const Pixels& changed)> encode;
  bool is_wide = false;      // Each level takes two bytes, in the machine's order.
  bool holds_codes = false;  // The values are indexes or keys, which have no average.
};

size_t pixel_bytes_of(const StoredPicture& picture);
// Whether it has so few that it may be a mask.
bool has_few_values(const StoredPicture& picture);

// As the least size, it keeps a JPEG from being scaled.
constexpr ImageSize kWholeSize = {INT32_MAX, INT32_MAX};

// A JPEG may come scaled down, but to no less than `least`, which is as it is stored. These are for
// files whose header says that they can shrink, and they overlook the flaws that Pillow does.
StoredPicture load_jpeg(std::string_view file, ImageSize least);
StoredPicture load_png(std::string_view file, ImageSize least);
StoredPicture load_webp(std::string_view file, ImageSize least);
StoredPicture load_tiff(std::string_view file, ImageSize least);
StoredPicture load_bmp(std::string_view file, ImageSize least);
StoredPicture load_pnm(std::string_view file, ImageSize least);
// Chooses among those, and throws a DataError where they fail.
StoredPicture load_picture(std::string_view file, ImageSize least);

std::string encode_rgba_png(const Pixels& image);

// Shrinks a JPEG's brightness and colours as they are stored, which is half the work of going by
// way of RGB. Empty for any file but a whole JPEG in YCbCr.
std::optional<std::string> shrunk_by_planes(std::string_view file, ImageSize size);

// Lossy pictures are written at this quality, on libjpeg's scale.
constexpr int kLossyQuality = 90;

// A decoder fails through these. Their text continues "the JPEG ".
[[noreturn]] void cut_off_image();
[[noreturn]] void broken_image(std::string_view reason);
[[noreturn]] void unsupported_image(const std::string& text);
void require_few_pixels(int64_t width, int64_t height);

// Empty unless both are lengths.
std::optional<FoundHeader> header_of(int64_t width, int64_t height, int orientation = 1,
                                     bool may_turn_later = false);
// The header, marked unless its picture is of a plain kind, which its format's `load` takes.
std::optional<FoundHeader> shrinkable_if(bool is_plain, std::optional<FoundHeader> header);

// As in Pillow, XMP's orientation counts where EXIF has none. `exif` starts at its TIFF header, or
// at the "Exif" that a JPEG has before that.
std::optional<int> exif_orientation(std::string_view exif);
std::optional<int> xmp_orientation(std::string_view xmp);

// False if a C library jumped out of `work`, which therefore must hold nothing with a destructor.
bool runs_through(std::jmp_buf& way_out, const std::function<void()>& work);

}  // namespace shardfs
