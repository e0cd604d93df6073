#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/bytes.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  GreyImage decode() {
    png_ =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    run([&] {
      png_set_read_fn(png_, this, read);
      png_set_user_limits(png_, INT32_MAX, INT32_MAX);
      // Texts and colour profiles are compressed, and of no use here.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    const size_t columns = png_get_image_width(png_, info_);
    const size_t rows = png_get_image_height(png_, info_);
    require_few_pixels(static_cast<int64_t>(columns), static_cast<int64_t>(rows));
    int passes = 1;
    run([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });

    const size_t channels = png_get_channels(png_, info_);
    std::vector<uint8_t> pixels(columns * rows * channels);
    run([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (size_t row = 0; row < rows; ++row)
          png_read_row(png_, &pixels[row * columns * channels], nullptr);
      }
      png_read_end(png_, nullptr);
    });
    return grey_image(pixels.data(), columns, rows, channels);
  }

 private:
  static void leave(png_structp png, const char* reason) {
    auto& reader = *static_cast<PngReader*>(png_get_error_ptr(png));
    std::snprintf(reader.reason_.data(), reader.reason_.size(), "%s", reason);
    std::longjmp(reader.way_out_, 1);  // NOLINT(cert-err52-cpp): libpng's way to fail.
  }

  static void read(png_structp png, uint8_t* out, size_t length) {
    auto& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    reader.is_cut_off_ = length > reader.rest_.size();
    if (reader.is_cut_off_) png_error(png, "");
    std::memcpy(out, reader.rest_.data(), length);
    reader.rest_.remove_prefix(length);
  }

  void run(const std::function<void()>& work) {
    if (runs_through(way_out_, work)) return;
    if (is_cut_off_) cut_off_image();
    broken_image(reason_.data());
  }

  std::string_view rest_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  bool is_cut_off_ = false;
  std::array<char, 200> reason_{};
  std::jmp_buf way_out_{};
};

}  // namespace

std::optional<ImageHeader> png_header(std::string_view start) {
  // Apple's tools put a chunk of their own first.
  const size_t at = start.size() >= 16 && start.substr(12, 4) == "CgBI" ? 28 : 12;
  if (start.size() < at + 12 || start.substr(at, 4) != "IHDR") return std::nullopt;
  ByteReader fields(start.substr(at + 4));
  const auto width = fields.big<uint32_t>();
  return header_of(width, fields.big<uint32_t>());
}

GreyImage decode_png(std::string_view file) { return PngReader(file).decode(); }

}  // namespace shardfs
