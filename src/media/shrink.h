#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "media/image_header.h"

namespace shardfs {

enum class Sampling : uint8_t {
  kSmooth,
  kNearest,
  // The next two take the nearest pixel for a lossless picture that may be a mask, and are
  // otherwise smooth.
  kNearestIfFewValues,
  kNearestIfLossless,
};

// The size whose shorter side is at most `side`. The longer is rounded down, as torchvision does.
ImageSize shrunk_size(ImageSize size, int64_t side);

// The picture of this header, turned upright and shrunk to that size, in its own format and without
// metadata. Indexes into a palette are never averaged. Throws a DataError if it is broken, or if
// the header says that it cannot shrink.
std::string shrunk_image(std::string_view file, const ImageHeader& header, ImageSize upright,
                         Sampling sampling);

}  // namespace shardfs
