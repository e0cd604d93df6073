#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

// clang-format off: the first needs <cstdio>, and the second needs the first.
#include <jerror.h>
#include <jpeglib.h>
// clang-format on

#include "media/codecs.h"
#include "media/plane_scaler.h"

namespace shardfs {
namespace {

// Each scan of a progressive JPEG is a pass over all its pixels. Encoders write about ten.
constexpr int kMostScans = 500;
// Scaling down while decoding stops here, where it does not yet move a dhash.
constexpr ImageSize kLeastRoughSize = {128, 128};

struct JpegPlane {
  PlaneExtent extent;
  AlignedRows levels;   // They reach to the end of the last blocks.
  size_t rows_at_once;  // libjpeg takes or gives this many.
};

// Calls `transfer` with the rows of all planes, a row of blocks at a time.
template <typename Transfer>
void transfer_planes(const std::vector<JpegPlane>& planes, size_t turns, const Transfer& transfer) {
  std::array<std::array<JSAMPROW, size_t{MAX_SAMP_FACTOR} * DCTSIZE>, 3> rows{};
  std::array<JSAMPARRAY, 3> of_planes = {rows[0].data(), rows[1].data(), rows[2].data()};
  for (size_t turn = 0; turn < turns; ++turn) {
    for (size_t nth = 0; nth < planes.size(); ++nth) {
      for (size_t row = 0; row < planes[nth].rows_at_once; ++row)
        rows[nth][row] = planes[nth].levels.row(turn * planes[nth].rows_at_once + row);
    }
    transfer(of_planes.data());
  }
}

int scaled_block_side(const jpeg_component_info& component) {
#if JPEG_LIB_VERSION >= 70
  return component.DCT_h_scaled_size;
#else
  return component.DCT_scaled_size;
#endif
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) : bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = on_message;
    monitor_.progress_monitor = on_progress;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  // The size is known even if what follows it is cut off, or of a kind that libjpeg refuses.
  std::optional<FoundHeader> header() {
    const bool is_whole = runs_through(way_out_, [&] { read_header(); });
    if (jpeg_.num_components == 0) return std::nullopt;
    return shrinkable_if(is_whole, header_of(jpeg_.image_width, jpeg_.image_height, orientation(),
                                             !is_whole && errors_.msg_code == JWRN_JPEG_EOF));
  }

  void overlook_lost_pixels() { overlooks_lost_pixels_ = true; }

  // It scales down by up to 8, as long as that leaves the least size.
  Pixels decode(Detail detail, ImageSize least) {
    run([&] { read_header(); });
    require_few_pixels(jpeg_.image_width, jpeg_.image_height);
    const int turned = orientation();
    const bool is_rough = detail == Detail::kRough;
    const bool is_ink = jpeg_.num_components == 4;
    jpeg_.out_color_space = is_ink                                  ? JCS_CMYK
                            : is_rough || jpeg_.num_components == 1 ? JCS_GRAYSCALE
                                                                    : JCS_RGB;
    const unsigned scale = choose_scale(least);
    run([&] { jpeg_start_decompress(&jpeg_); });

    const size_t columns = jpeg_.output_width;
    const size_t rows = jpeg_.output_height;
    const size_t channels = jpeg_.output_components;
    std::vector<uint8_t> pixels(columns * rows * channels);
    run([&] {
      while (jpeg_.output_scanline < rows) {
        uint8_t* row = &pixels[jpeg_.output_scanline * columns * channels];
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    if (is_ink) ink_to_rgba(pixels);
    Pixels image{columns, rows, channels, std::move(pixels)};
    image.is_lossy = true;
    image.width = static_cast<double>(jpeg_.image_width) / scale;
    image.height = static_cast<double>(jpeg_.image_height) / scale;
    image.orientation = turned;
    return image;
  }

  // Empty unless it is whole, and in YCbCr. It scales down as decode() does.
  std::vector<JpegPlane> planes(ImageSize least) {
    if (!runs_through(way_out_, [&] { read_header(); }) || jpeg_.jpeg_color_space != JCS_YCbCr ||
        jpeg_.image_width > kMostPixels / jpeg_.image_height) {
      return {};
    }
    const unsigned scale = choose_scale(least);
    jpeg_.raw_data_out = TRUE;
    if (!runs_through(way_out_, [&] { jpeg_start_decompress(&jpeg_); })) return {};
    std::vector<JpegPlane> found;
    for (int nth = 0; nth < 3; ++nth) {
      const jpeg_component_info& part = jpeg_.comp_info[nth];
      const size_t side = scaled_block_side(part);
      const size_t rows = part.v_samp_factor * side;
      const auto across = static_cast<double>(part.h_samp_factor * side) / jpeg_.max_h_samp_factor;
      const auto down = static_cast<double>(rows) / jpeg_.max_v_samp_factor;
      found.push_back(
          {{part.downsampled_width, part.downsampled_height, jpeg_.image_width * across / DCTSIZE,
            jpeg_.image_height * down / DCTSIZE},
           {(part.width_in_blocks + MAX_SAMP_FACTOR) * side, jpeg_.total_iMCU_rows * rows},
           rows});
    }
    const bool is_whole = runs_through(way_out_, [&] {
      transfer_planes(found, jpeg_.total_iMCU_rows, [&](JSAMPIMAGE rows) {
        jpeg_read_raw_data(&jpeg_, rows, jpeg_.max_v_samp_factor * DCTSIZE / scale);
      });
      jpeg_finish_decompress(&jpeg_);
    });
    if (!is_whole) found.clear();
    return found;
  }

 private:
  unsigned choose_scale(ImageSize least) {
    unsigned scale = 8;
    while (scale > 1 &&
           (jpeg_.image_width / scale < least.width || jpeg_.image_height / scale < least.height)) {
      scale /= 2;
    }
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = scale;
    return scale;
  }

  static JpegReader& of(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  // NOLINTNEXTLINE(cert-err52-cpp): libjpeg's way to fail.
  static void leave(j_common_ptr jpeg) { std::longjmp(of(jpeg).way_out_, 1); }

  // libjpeg only warns of lost pixels, and paints them grey.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool loses_pixels =
        code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC;
    if (level < 0 && (code == JWRN_JPEG_EOF || (loses_pixels && !of(jpeg).overlooks_lost_pixels_)))
      leave(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    if (of(jpeg).jpeg_.input_scan_number > kMostScans) leave(jpeg);
  }

  // JPEG files hold CMYK inverted.
  static void ink_to_rgba(std::vector<uint8_t>& pixels) {
    for (size_t at = 0; at < pixels.size(); at += 4) {
      for (size_t colour = at; colour < at + 3; ++colour)
        pixels[colour] = static_cast<uint8_t>((pixels[colour] * pixels[at + 3] + 127) / 255);
      pixels[at + 3] = 255;
    }
  }

  void read_header() {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &monitor_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(bytes_.data()), bytes_.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg_, TRUE);
  }

  int orientation() const {
    std::optional<int> by_exif;
    std::optional<int> by_xmp;
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (!data.starts_with("Exif")) {
        if (!by_xmp) by_xmp = xmp_orientation(data);
      } else if (!by_exif) {
        by_exif = exif_orientation(data);
      }
    }
    return by_exif.value_or(by_xmp.value_or(1));
  }

  void run(const std::function<void()>& work) {
    if (runs_through(way_out_, work)) return;
    if (jpeg_.input_scan_number > kMostScans)
      unsupported_image("has more than " + std::to_string(kMostScans) + " scans");
    const int code = errors_.msg_code;
    if (code == JWRN_JPEG_EOF) cut_off_image();
    if (code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), text.data());
    if (code == JERR_SOF_UNSUPPORTED || (code == JERR_BAD_PRECISION && jpeg_.data_precision == 12))
      unsupported_image(std::string("is of a kind that shardfs does not decode: ") + text.data());
    broken_image(text.data());
  }

  std::string_view bytes_;
  bool overlooks_lost_pixels_ = false;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr monitor_{};
  std::jmp_buf way_out_{};
};

class JpegWriter {
 public:
  JpegWriter() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &way_out_;
    errors_.error_exit = [](j_common_ptr jpeg) {
      // NOLINTNEXTLINE(cert-err52-cpp): libjpeg's way to fail.
      std::longjmp(*static_cast<std::jmp_buf*>(jpeg->client_data), 1);
    };
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() {
    jpeg_destroy_compress(&jpeg_);
    std::free(buffer_);  // NOLINT(cppcoreguidelines-no-malloc): libjpeg has allocated it.
  }

  std::string encode(const Pixels& image) {
    const J_COLOR_SPACE space = image.channels == 1   ? JCS_GRAYSCALE
                                : image.channels == 3 ? JCS_RGB
                                                      : JCS_EXT_RGBX;
    return written(image.columns, image.rows, image.channels, space, [&] {
      while (jpeg_.next_scanline < image.rows) {
        auto* row = const_cast<uint8_t*>(
            &image.bytes[jpeg_.next_scanline * image.columns * image.channels]);
        jpeg_write_scanlines(&jpeg_, &row, 1);
      }
    });
  }

  // The colours have half the size, as is libjpeg's default.
  std::string encode(const std::vector<JpegPlane>& planes) {
    return written(planes[0].extent.columns, planes[0].extent.rows, 3, JCS_YCbCr, [&] {
      transfer_planes(planes, jpeg_.total_iMCU_rows, [&](JSAMPIMAGE rows) {
        jpeg_write_raw_data(&jpeg_, rows, planes[0].rows_at_once);
      });
    });
  }

 private:
  std::string written(size_t columns, size_t rows, size_t channels, J_COLOR_SPACE space,
                      const std::function<void()>& write) {
    const bool is_done = runs_through(way_out_, [&] {
      jpeg_create_compress(&jpeg_);
      jpeg_mem_dest(&jpeg_, &buffer_, &length_);
      jpeg_.image_width = columns;
      jpeg_.image_height = rows;
      jpeg_.input_components = static_cast<int>(channels);
      jpeg_.in_color_space = space;
      jpeg_set_defaults(&jpeg_);
      jpeg_set_quality(&jpeg_, kLossyQuality, TRUE);
      jpeg_.raw_data_in = space == JCS_YCbCr ? TRUE : FALSE;
      jpeg_start_compress(&jpeg_, TRUE);
      write();
      jpeg_finish_compress(&jpeg_);
    });
    // The size was a JPEG's before, so only memory can be short. libjpeg may have freed the buffer.
    if (!is_done) {
      buffer_ = nullptr;
      throw std::bad_alloc();
    }
    return {reinterpret_cast<const char*>(buffer_), length_};
  }

  jpeg_compress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf way_out_{};
  unsigned char* buffer_ = nullptr;
  unsigned long length_ = 0;
};

// A pixel of the result covers `span` of the picture's each way. Its edges fill the last blocks.
JpegPlane scaled_plane(const JpegPlane& from, ImageSize picture, int64_t span) {
  const auto divided = [](int64_t length, int64_t by) { return (length + by - 1) / by; };
  const ImageSize size = {divided(picture.width, span), divided(picture.height, span)};
  const int64_t side = int64_t{2} * DCTSIZE / span;
  const size_t columns = divided(size.width, side) * side;
  const size_t rows = divided(size.height, side) * side;
  PlaneExtent covered = from.extent;
  covered.width *= static_cast<double>(size.width * span) / static_cast<double>(picture.width);
  covered.height *= static_cast<double>(size.height * span) / static_cast<double>(picture.height);
  JpegPlane to{{static_cast<size_t>(size.width), static_cast<size_t>(size.height), 0, 0},
               {columns, rows},
               static_cast<size_t>(side)};
  PlaneScaler(covered, size).scale(from.levels, to.levels);
  for (size_t y = 0; y < rows; ++y) {
    uint8_t* row = to.levels.row(y);
    if (y >= to.extent.rows) std::memcpy(row, to.levels.row(y - 1), columns);
    std::fill(row + size.width, row + columns, row[size.width - 1]);
  }
  return to;
}

}  // namespace

std::optional<std::string> shrunk_by_planes(std::string_view file, ImageSize size) {
  std::vector<JpegPlane> planes = JpegReader(file).planes(size);
  if (planes.empty()) return std::nullopt;
  for (size_t nth = 0; nth < planes.size(); ++nth)
    planes[nth] = scaled_plane(planes[nth], size, nth == 0 ? 1 : 2);
  return JpegWriter().encode(planes);
}

std::optional<FoundHeader> jpeg_header(std::string_view start) {
  return JpegReader(start).header();
}

Pixels decode_jpeg(std::string_view file, Detail detail) {
  return JpegReader(file).decode(detail, detail == Detail::kRough ? kLeastRoughSize : kWholeSize);
}

StoredPicture load_jpeg(std::string_view file, ImageSize least) {
  JpegReader reader(file);
  reader.overlook_lost_pixels();
  return {reader.decode(Detail::kFull, least),
          [](const Pixels& image) { return JpegWriter().encode(image); }};
}

}  // namespace shardfs
