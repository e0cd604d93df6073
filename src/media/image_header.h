#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace shardfs {

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const ImageSize&) const = default;
};

// Empty for what annotation tools write when they do not know, such as 0.
std::optional<ImageSize> stated_size(double width, double height);

struct ImageHeader {
  ImageSize size;       // As the pixels are stored.
  int orientation = 1;  // EXIF's: 1 is upright, and from 5 on the image lies on its side.
  // False for a kind that cannot be written again, such as a GIF, an animation or a deep TIFF.
  bool can_shrink = true;

  // As a viewer shows it.
  ImageSize upright() const { return orientation < 5 ? size : ImageSize{size.height, size.width}; }
};

// What makes a stored picture upright: first the mirrors, and then the swap of its axes.
struct Turn {
  bool swaps;
  bool mirrors_x;
  bool mirrors_y;
};
Turn turn_of(int orientation);

// For JPEG, PNG, WebP, TIFF, BMP, GIF and PNM. It asks for no more of the file's start than it
// needs. Throws an unavailable Error for a TIFF if libtiff is not installed.
std::optional<ImageHeader> read_image_header(
    const std::function<std::string(size_t most_bytes)>& read_start);

}  // namespace shardfs
