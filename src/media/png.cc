#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>

#include "base/bytes.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

// What the chunks say beside the pixels, before them or after.
struct PngNotes {
  std::optional<int> by_exif;
  std::optional<int> by_profile;
  std::optional<int> by_xmp;
  bool is_animated = false;
  bool has_end = false;

  int orientation() const { return by_exif.value_or(by_profile.value_or(by_xmp.value_or(1))); }
};

// The start of the text in a chunk tEXt, zTXt or iTXt.
std::string chunk_text(std::string_view kind, std::string_view data) {
  const auto take_word = [&] {
    data.remove_prefix(std::min(data.find('\0'), data.size() - 1) + 1);
  };
  const bool is_international = kind == "iTXt";
  take_word();
  if (data.size() < 4) return "";
  const bool is_packed = kind == "zTXt" || (is_international && data[0] != 0);
  if (kind != "tEXt") data.remove_prefix(is_international ? 2 : 1);
  for (int word = 0; is_international && word < 2 && !data.empty(); ++word) take_word();
  constexpr size_t kMostText = 128 << 10;
  if (!is_packed) return std::string(data.substr(0, kMostText));
  std::string text(kMostText, '\0');
  uLongf length = text.size();
  ::uncompress(reinterpret_cast<Bytef*>(text.data()), &length,
               reinterpret_cast<const Bytef*>(data.data()), data.size());
  text.resize(length);
  return text;
}

// ImageMagick writes three lines of heading, and then lines of hex.
std::string raw_profile(std::string text) {
  for (int line = 0; line < 3; ++line) text.erase(0, text.find('\n') + 1);
  std::erase(text, '\n');
  std::string bytes;
  for (size_t at = 0; at + 1 < text.size(); at += 2) {
    uint8_t byte = 0;
    std::from_chars(&text[at], &text[at + 2], byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

PngNotes png_notes(std::string_view start) {
  using namespace std::string_view_literals;
  constexpr size_t kChunkFrame = 12;
  constexpr int kMostTexts = 4;  // Each may have to be unpacked.
  PngNotes notes;
  int texts = 0;
  for (start.remove_prefix(8); start.size() >= kChunkFrame && !notes.has_end;) {
    const size_t length = ByteReader(start).big<uint32_t>();
    if (length > start.size() - kChunkFrame) break;
    const std::string_view kind = start.substr(4, 4);
    const std::string_view data = start.substr(8, length);
    start.remove_prefix(length + kChunkFrame);
    notes.has_end = kind == "IEND";
    notes.is_animated |= kind == "acTL";
    if (kind == "eXIf" && !notes.by_exif) notes.by_exif = exif_orientation(data);
    if (kind != "tEXt" && kind != "zTXt" && kind != "iTXt") continue;
    if (data.starts_with("Raw profile type exif\0"sv) && ++texts <= kMostTexts)
      notes.by_profile = exif_orientation(raw_profile(chunk_text(kind, data)));
    if (data.starts_with("XML:com.adobe.xmp\0"sv) && ++texts <= kMostTexts)
      notes.by_xmp = xmp_orientation(chunk_text(kind, data));
  }
  return notes;
}

// How a file holds its pixels.
struct PngForm {
  int depth = 8;
  int colour_type = PNG_COLOR_TYPE_RGB;
  std::vector<png_color> palette;
  std::vector<uint8_t> palette_alpha;
  std::optional<png_color_16> transparent;
};

class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // With a `form` to fill, the values stay as they are stored, each in one byte or two. Wrong
  // checksums and a missing end then pass.
  Pixels decode(PngForm* form = nullptr) {
    png_ =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    run([&] {
      png_set_read_fn(png_, this, read);
      png_set_user_limits(png_, INT32_MAX, INT32_MAX);
      // Texts and colour profiles are compressed, and of no use here.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      if (form != nullptr) png_set_crc_action(png_, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
      png_read_info(png_, info_);
    });
    const size_t columns = png_get_image_width(png_, info_);
    const size_t rows = png_get_image_height(png_, info_);
    require_few_pixels(static_cast<int64_t>(columns), static_cast<int64_t>(rows));
    const bool is_deep = png_get_bit_depth(png_, info_) > 8;
    int passes = 1;
    if (form != nullptr) *form = stored_form();
    run([&] {
      if (form != nullptr) {
        png_set_packing(png_);
        png_set_swap(png_);
      } else {
        png_set_expand(png_);
        png_set_scale_16(png_);
      }
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });

    const size_t channels = png_get_channels(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_);
    std::vector<uint8_t> pixels(rows * row_bytes);
    run([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (size_t row = 0; row < rows; ++row)
          png_read_row(png_, &pixels[row * row_bytes], nullptr);
      }
      if (form == nullptr) png_read_end(png_, nullptr);
    });
    Pixels image{columns, rows, channels, std::move(pixels)};
    image.is_partial = is_deep;
    return image;
  }

 private:
  PngForm stored_form() const {
    PngForm form;
    form.depth = png_get_bit_depth(png_, info_);
    form.colour_type = png_get_color_type(png_, info_);
    const bool has_palette = form.colour_type == PNG_COLOR_TYPE_PALETTE;
    png_color* colours = nullptr;
    int count = 0;
    if (has_palette && png_get_PLTE(png_, info_, &colours, &count) != 0)
      form.palette.assign(colours, colours + count);
    uint8_t* alpha = nullptr;
    png_color_16* key = nullptr;
    if (png_get_tRNS(png_, info_, &alpha, &count, &key) != 0) {
      if (has_palette) form.palette_alpha.assign(alpha, alpha + count);
      if (!has_palette) form.transparent = *key;
    }
    return form;
  }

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

class PngWriter {
 public:
  PngWriter() = default;
  PngWriter(const PngWriter&) = delete;
  PngWriter& operator=(const PngWriter&) = delete;
  ~PngWriter() { png_destroy_write_struct(&png_, &info_); }

  std::string encode(const Pixels& image, const PngForm& form) {
    png_ = png_create_write_struct(PNG_LIBPNG_VER_STRING, this, leave,
                                   [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    // It has room for all, so that nothing throws inside libpng.
    out_.reserve(2 * (image.bytes.size() + image.rows) + (4 << 10));
    if (info_ == nullptr || !runs_through(way_out_, [&] { write(image, form); }))
      throw std::bad_alloc();
    return out_;
  }

 private:
  static void leave(png_structp png, const char* /*reason*/) {
    // NOLINTNEXTLINE(cert-err52-cpp): libpng's way to fail.
    std::longjmp(static_cast<PngWriter*>(png_get_error_ptr(png))->way_out_, 1);
  }

  static void append(png_structp png, uint8_t* bytes, size_t length) {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), length);
  }

  void write(const Pixels& image, const PngForm& form) {
    png_set_write_fn(png_, &out_, append, [](png_structp) {});
    png_set_user_limits(png_, INT32_MAX, INT32_MAX);
    png_set_check_for_invalid_index(png_, 0);  // Some masks have a palette that is too short.
    png_set_compression_level(png_, 1);
    png_set_filter(png_, 0, form.palette.empty() ? PNG_FILTER_UP : PNG_FILTER_NONE);
    png_set_IHDR(png_, info_, image.columns, image.rows, form.depth, form.colour_type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!form.palette.empty())
      png_set_PLTE(png_, info_, form.palette.data(), static_cast<int>(form.palette.size()));
    if (form.transparent) png_set_tRNS(png_, info_, nullptr, 1, &*form.transparent);
    if (const auto& alpha = form.palette_alpha; !alpha.empty())
      png_set_tRNS(png_, info_, alpha.data(), static_cast<int>(alpha.size()), nullptr);
    png_write_info(png_, info_);
    png_set_packing(png_);
    png_set_swap(png_);
    const size_t row_bytes = image.bytes.size() / image.rows;
    for (size_t row = 0; row < image.rows; ++row)
      png_write_row(png_, &image.bytes[row * row_bytes]);
    png_write_end(png_, nullptr);
  }

  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::string out_;
  std::jmp_buf way_out_{};
};

}  // namespace

std::optional<FoundHeader> png_header(std::string_view start) {
  // Apple's tools put a chunk of their own first.
  const size_t at = start.size() >= 16 && start.substr(12, 4) == "CgBI" ? 28 : 12;
  if (start.size() < at + 12 || start.substr(at, 4) != "IHDR") return std::nullopt;
  ByteReader fields(start.substr(at + 4));
  const auto width = fields.big<uint32_t>();
  const PngNotes notes = png_notes(start);
  return shrinkable_if(!notes.is_animated,
                       header_of(width, fields.big<uint32_t>(), notes.orientation(),
                                 !notes.has_end && !notes.by_exif));
}

Pixels decode_png(std::string_view file, Detail /*detail*/) {
  Pixels image = PngReader(file).decode();
  const PngNotes notes = png_notes(file);
  image.orientation = notes.orientation();
  image.is_partial |= notes.is_animated;
  return image;
}

std::string encode_rgba_png(const Pixels& image) {
  PngForm form;
  form.colour_type = PNG_COLOR_TYPE_RGBA;
  return PngWriter().encode(image, form);
}

StoredPicture load_png(std::string_view file, ImageSize /*least*/) {
  PngForm form;
  StoredPicture picture{PngReader(file).decode(&form), {}};
  picture.is_wide = form.depth > 8;
  picture.holds_codes = form.depth < 8 || !form.palette.empty() || form.transparent;
  picture.encode = [form](const Pixels& image) { return PngWriter().encode(image, form); };
  return picture;
}

}  // namespace shardfs
