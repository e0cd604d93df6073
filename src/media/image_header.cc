#include "media/image_header.h"

#include <libexif/exif-data.h>

#include <memory>
#include <string>

#include "media/codecs.h"

namespace shardfs {
namespace {

int known_orientation(int number) { return number >= 1 && number <= 8 ? number : 1; }

}  // namespace

std::optional<int> exif_orientation(std::string_view exif) {
  constexpr std::string_view kMark("Exif\0\0", 6);
  constexpr size_t kMostRead = 64 << 10;  // libexif looks no further.
  if (exif.starts_with(kMark)) exif.remove_prefix(kMark.size());
  const std::string marked = std::string(kMark).append(exif.substr(0, kMostRead));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(marked.data()), marked.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2)
    return std::nullopt;
  return known_orientation(exif_get_short(entry->data, exif_data_get_byte_order(data.get())));
}

std::optional<int> xmp_orientation(std::string_view xmp) {
  for (const std::string_view name : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(name);
    if (at != std::string_view::npos && at + name.size() < xmp.size())
      return known_orientation(xmp[at + name.size()] - '0');
  }
  return std::nullopt;
}

Turn turn_of(int orientation) {
  return {orientation >= 5, orientation == 2 || orientation == 3 || orientation >= 7,
          orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7};
}

std::optional<ImageSize> stated_size(double width, double height) {
  const auto is_length = [](double length) { return length >= 1 && length <= INT32_MAX; };
  if (!is_length(width) || !is_length(height)) return std::nullopt;
  return ImageSize{static_cast<int64_t>(width), static_cast<int64_t>(height)};
}

std::optional<FoundHeader> header_of(int64_t width, int64_t height, int orientation,
                                     bool may_turn_later) {
  const auto size = stated_size(static_cast<double>(width), static_cast<double>(height));
  if (!size) return std::nullopt;
  return FoundHeader{{*size, known_orientation(orientation), width <= kMostPixels / height},
                     may_turn_later};
}

std::optional<FoundHeader> shrinkable_if(bool is_plain, std::optional<FoundHeader> header) {
  if (header && !is_plain) header->can_shrink = false;
  return header;
}

}  // namespace shardfs
