#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

// Images with more are not decoded.
constexpr int64_t kMostPixels = 100'000'000;

// An image's brightness, as it is stored, and perhaps scaled down. What is transparent is grey.
struct GreyImage {
  size_t columns = 0;
  size_t rows = 0;
  std::vector<uint8_t> levels = {};
  // The last column and row of a scaled JPEG reach past the picture. These say where that ends.
  double width = 0;
  double height = 0;
  int orientation = 1;
};

enum class Decoding : uint8_t {
  kDone,
  kNoImage,
  kUnsupported,  // Such as AVIF, a TIFF of floats, or one past kMostPixels. It may well be whole.
  kBroken,
};

struct DecodedImage {
  Decoding outcome = Decoding::kDone;
  std::string why = {};  // Unless it is done: "the JPEG is cut off".
  GreyImage image = {};
};

// Whether a file that starts with these kContentProbe bytes claims to be an image of any format.
bool looks_like_image(std::string_view head);
// Takes JPEG, PNG, WebP, TIFF, BMP, GIF and PNM; of several frames or pages, the first. Throws an
// unavailable Error for a TIFF if libtiff is not installed.
DecodedImage decode_image(std::string_view file);

}  // namespace shardfs
