#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "base/bytes.h"
#include "base/system/late_library.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

// libtiff has one error handler for the process, and the first error says the most.
thread_local std::array<char, 200> first_tiff_error;

void keep_tiff_error(const char* /*module*/, const char* format, va_list values) {
  if (first_tiff_error[0] == 0)
    std::vsnprintf(first_tiff_error.data(), first_tiff_error.size(), format, values);
}

struct Libtiff {
  Libtiff() {
    TIFFSetErrorHandler(keep_tiff_error);
    TIFFSetWarningHandler(nullptr);
  }

  LateLibrary library{{"libtiff.so.6", "libtiff.so.5"}, "reading a TIFF image"};
  SHARDFS_LATE_FUNCTION(TIFFSetErrorHandler);
  SHARDFS_LATE_FUNCTION(TIFFSetWarningHandler);
  SHARDFS_LATE_FUNCTION(TIFFClientOpen);
  SHARDFS_LATE_FUNCTION(TIFFClose);
  SHARDFS_LATE_FUNCTION(TIFFGetField);
  SHARDFS_LATE_FUNCTION(TIFFLastDirectory);
  SHARDFS_LATE_FUNCTION(TIFFRGBAImageOK);
  SHARDFS_LATE_FUNCTION(TIFFReadRGBAImageOriented);
};

const Libtiff& libtiff() {
  static const Libtiff loaded;
  return loaded;
}

// A baseline file: the header, one uncompressed strip, and then the directory.
std::string encode_tiff(const Pixels& image, uint32_t channels) {
  constexpr uint32_t kStripAt = 14;  // After the header, and three depths of 8 bits.
  const auto length = static_cast<uint32_t>(image.columns * image.rows * channels);
  std::string out("II*\0", 4);
  append_little<uint32_t>(out, kStripAt + length + length % 2);
  for (int colour = 0; colour < 3; ++colour) append_little<uint16_t>(out, 8);
  for (size_t at = 0; at < image.bytes.size(); at += image.channels)
    out.append(reinterpret_cast<const char*>(&image.bytes[at]), channels);
  out.append(length % 2, '\0');
  const std::array<std::array<size_t, 4>, 9> tags = {{
      {TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, image.columns},
      {TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, image.rows},
      {TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, channels, 8},  // The depth, or where the three are.
      {TIFFTAG_COMPRESSION, TIFF_SHORT, 1, COMPRESSION_NONE},
      {TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1,
       static_cast<size_t>(channels == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB)},
      {TIFFTAG_STRIPOFFSETS, TIFF_LONG, 1, kStripAt},
      {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1, channels},
      {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, 1, image.rows},
      {TIFFTAG_STRIPBYTECOUNTS, TIFF_LONG, 1, length},
  }};
  append_little<uint16_t>(out, tags.size());
  for (const auto& [tag, type, count, value] : tags) {
    for (const size_t word : {tag | type << 16, count, value})
      append_little(out, static_cast<uint32_t>(word));
  }
  return out.append(4, '\0');
}

class TiffReader {
 public:
  explicit TiffReader(std::string_view bytes) : bytes_(bytes) {
    first_tiff_error[0] = 0;
    tiff_.reset(libtiff().TIFFClientOpen(
        "image", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return of(self).bytes_.size(); }, nullptr, nullptr));
  }
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;

  std::optional<FoundHeader> header() const {
    if (!tiff_) return std::nullopt;
    return shrinkable_if(is_plain(), header_of(field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                                               field<uint32_t>(TIFFTAG_IMAGELENGTH),
                                               field<uint16_t>(TIFFTAG_ORIENTATION)));
  }

  Pixels decode() {
    const auto stated = header();
    if (!stated) fail_as_told();
    const auto [width, height] = stated->size;
    require_few_pixels(width, height);
    if (const auto tile_width = field<uint32_t>(TIFFTAG_TILEWIDTH))
      require_few_pixels(tile_width, field<uint32_t>(TIFFTAG_TILELENGTH));
    std::array<char, 1024> reason{};
    if (field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > 5) unsupported_image("has more than 5 channels");
    if (libtiff().TIFFRGBAImageOK(tiff_.get(), reason.data()) == 0) {
      if (is_cut_off_) cut_off_image();
      unsupported_image(std::string("is of a kind that shardfs does not decode: ") + reason.data());
    }
    std::vector<uint32_t> pixels(width * height);
    first_tiff_error[0] = 0;
    // Asking for the file's own orientation leaves the pixels as they are stored.
    if (libtiff().TIFFReadRGBAImageOriented(tiff_.get(), width, height, pixels.data(),
                                            stated->orientation, 1) == 0 ||
        is_cut_off_) {
      fail_as_told();
    }
    for (uint32_t& pixel : pixels) pixel = over_grey(pixel);
    const auto* bytes = reinterpret_cast<const uint8_t*>(pixels.data());
    Pixels image{static_cast<size_t>(width),
                 static_cast<size_t>(height),
                 4,
                 {bytes, bytes + 4 * pixels.size()}};
    image.is_lossy = is_lossy();
    image.is_partial = is_partial();
    image.orientation = stated->orientation;
    return image;
  }

  StoredPicture load() {
    Pixels image = decode();
    const bool is_grey = field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISBLACK;
    return {std::move(image),
            [is_grey](const Pixels& made) { return encode_tiff(made, is_grey ? 1 : 3); }};
  }

 private:
  bool is_lossy() const { return field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG; }

  bool is_partial() const {
    // Channels past the colours may be bands of a satellite, and not alpha.
    const int colours =
        field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB || is_lossy() ? 3 : 1;
    return field<uint16_t>(TIFFTAG_BITSPERSAMPLE) > 8 ||
           field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > colours ||
           libtiff().TIFFLastDirectory(tiff_.get()) == 0;
  }

  // libtiff's colours are the stored values only for one page of 8-bit grey or colour.
  bool is_plain() const {
    const auto kind = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    return !is_partial() && field<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 8 &&
           field<uint16_t>(TIFFTAG_SAMPLEFORMAT) <= SAMPLEFORMAT_UINT &&
           (kind == PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_RGB || kind == PHOTOMETRIC_YCBCR);
  }

  static TiffReader& of(thandle_t self) { return *static_cast<TiffReader*>(self); }

  static tmsize_t read(thandle_t self, void* out, tmsize_t wanted) {
    TiffReader& reader = of(self);
    const size_t length = reader.bytes_.copy(static_cast<char*>(out), wanted,
                                             std::min<uint64_t>(reader.at_, reader.bytes_.size()));
    reader.at_ += length;
    reader.is_cut_off_ |= length < static_cast<size_t>(wanted);
    return static_cast<tmsize_t>(length);
  }

  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    TiffReader& reader = of(self);
    if (whence == SEEK_CUR) offset += reader.at_;
    if (whence == SEEK_END) offset += reader.bytes_.size();
    return reader.at_ = offset;
  }

  // libtiff has multiplied the colours by alpha already.
  static uint32_t over_grey(uint32_t pixel) {
    const uint32_t showing = (256 - TIFFGetA(pixel)) / 2;
    const auto over = [&](uint32_t colour) { return std::min(colour + showing, 255U); };
    return over(TIFFGetR(pixel)) | over(TIFFGetG(pixel)) << 8 | over(TIFFGetB(pixel)) << 16 |
           0xFF000000;
  }

  template <typename Number>
  Number field(uint32_t tag) const {
    Number value = 0;
    libtiff().TIFFGetField(tiff_.get(), tag, &value);
    return value;
  }

  [[noreturn]] void fail_as_told() const {
    if (is_cut_off_) cut_off_image();
    broken_image(first_tiff_error[0] == 0 ? "it has no pixels" : first_tiff_error.data());
  }

  std::string_view bytes_;
  uint64_t at_ = 0;
  bool is_cut_off_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, libtiff().TIFFClose};
};

}  // namespace

std::optional<FoundHeader> tiff_header(std::string_view start) {
  return TiffReader(start).header();
}

Pixels decode_tiff(std::string_view file, Detail /*detail*/) { return TiffReader(file).decode(); }

StoredPicture load_tiff(std::string_view file, ImageSize /*least*/) {
  return TiffReader(file).load();
}

}  // namespace shardfs
