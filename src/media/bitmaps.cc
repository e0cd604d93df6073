// BMP and GIF, through stb.

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF

#include <stb/stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/bytes.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

// stb takes zeros for what a file lacks, so its reads are watched.
struct WatchedInput {
  std::string_view rest;
  const char* buffer = nullptr;  // stb's own, which it fills first and need not fill whole.
  bool is_cut_off = false;

  static int read(void* self, char* out, int wanted) {
    auto& input = *static_cast<WatchedInput*>(self);
    if (input.buffer == nullptr) input.buffer = out;
    const auto length = static_cast<int>(input.rest.copy(out, wanted));
    input.rest.remove_prefix(length);
    input.is_cut_off |= length < (out == input.buffer ? 1 : wanted);
    return length;
  }

  static void skip(void* self, int length) {
    auto& input = *static_cast<WatchedInput*>(self);
    input.rest.remove_prefix(std::min<size_t>(length, input.rest.size()));
  }

  static int is_at_end(void* self) {
    return static_cast<WatchedInput*>(self)->rest.empty() ? 1 : 0;
  }
};

constexpr stbi_io_callbacks kWatchedCalls = {WatchedInput::read, WatchedInput::skip,
                                             WatchedInput::is_at_end};

bool is_compressed_bmp(std::string_view file) {
  if (!file.starts_with("BM") || file.size() < 34 || load_little<uint32_t>(&file[14]) < 40)
    return false;
  const auto method = load_little<uint32_t>(&file[30]);
  return method == 1 || method == 2 || method == 4 || method == 5;
}

// Walks the blocks of all frames, of which stb reads only the first.
size_t count_gif_frames(std::string_view rest) {
  const auto take = [&](size_t length) {
    if (length > rest.size()) cut_off_image();
    const auto last = static_cast<uint8_t>(rest[length - 1]);
    rest.remove_prefix(length);
    return last;
  };
  const auto take_palette = [&](uint8_t flags) {
    if ((flags & 0x80) != 0) take(size_t{6} << (flags & 7));
  };
  const uint8_t screen_flags = take(11);
  take(2);
  take_palette(screen_flags);
  size_t frames = 0;
  for (uint8_t kind = take(1); kind != ';'; kind = take(1)) {
    if (kind == 0) continue;  // Some encoders pad.
    if (kind != ',' && kind != '!') broken_image("it has a block of no known kind");
    if (kind == ',') take_palette(take(9));
    if (kind == ',') ++frames;
    take(1);
    while (const uint8_t length = take(1)) take(length);
  }
  return frames;
}

constexpr size_t kBmpHeads = 54;

// It has neither OS/2's header nor a mask of alpha. Without that mask, a fourth byte is padding.
bool is_plain_bmp(std::string_view start) {
  constexpr uint32_t kBitFields = 3;
  constexpr size_t kAlphaMaskAt = 66;
  if (!start.starts_with("BM") || start.size() < kBmpHeads) return false;
  const size_t head_end = 14 + size_t{load_little<uint32_t>(&start[14])};
  return head_end >= kBmpHeads && head_end <= start.size() &&
         (head_end < kAlphaMaskAt + 4 || load_little<uint32_t>(&start[30]) != kBitFields ||
          load_little<uint32_t>(&start[kAlphaMaskAt]) == 0);
}

// With a palette, of four bytes an entry, a pixel is an index. Otherwise it is three colours.
std::string encode_bmp(const Pixels& image, const std::string& palette) {
  const size_t pixel_bytes = palette.empty() ? 3 : 1;
  const size_t row_bytes = (image.columns * pixel_bytes + 3) / 4 * 4;
  const size_t start = kBmpHeads + palette.size();
  std::string out = "BM";
  for (const size_t word :
       {start + row_bytes * image.rows, size_t{0}, start, kBmpHeads - 14, image.columns, image.rows,
        pixel_bytes * 8 << 16 | 1, size_t{0}, row_bytes * image.rows, size_t{0}, size_t{0},
        palette.size() / 4, size_t{0}}) {
    append_little(out, static_cast<uint32_t>(word));
  }
  out += palette;
  for (size_t row = image.rows; row-- > 0;) {
    const size_t end = out.size() + row_bytes;
    for (size_t at = row * image.columns; at < (row + 1) * image.columns; ++at) {
      for (size_t colour = pixel_bytes; colour-- > 0;)
        out += static_cast<char>(image.bytes[at * image.channels + colour]);
    }
    out.resize(end);
  }
  return out;
}

}  // namespace

std::optional<FoundHeader> bitmap_header(std::string_view start) {
  if (is_compressed_bmp(start)) {
    return shrinkable_if(
        false, header_of(load_little<int32_t>(&start[18]), load_little<int32_t>(&start[22])));
  }
  WatchedInput input{start};
  int width = 0;
  int height = 0;
  if (stbi_info_from_callbacks(&kWatchedCalls, &input, &width, &height, nullptr) == 0 ||
      input.is_cut_off) {
    return std::nullopt;
  }
  // A BMP whose rows run from the top has a negative height.
  return shrinkable_if(is_plain_bmp(start), header_of(width, std::abs(int64_t{height})));
}

Pixels decode_bitmap(std::string_view file, Detail /*detail*/) {
  if (is_compressed_bmp(file)) {
    if (load_little<uint32_t>(&file[2]) > file.size()) cut_off_image();
    unsupported_image("is compressed, which shardfs does not decode");
  }
  const auto header = bitmap_header(file);
  if (!header) broken_image("its header is damaged or cut off");
  require_few_pixels(header->size.width, header->size.height);
  WatchedInput input{file};
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kWatchedCalls, &input, &width, &height, &channels, 0),
      stbi_image_free);
  if (input.is_cut_off) cut_off_image();
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    if (reason != nullptr && std::string_view(reason) == "outofmem") throw std::bad_alloc();
    broken_image(reason == nullptr ? "it has no picture" : reason);
  }
  Pixels image{static_cast<size_t>(width), static_cast<size_t>(height),
               static_cast<size_t>(channels)};
  image.bytes.assign(pixels.get(), pixels.get() + image.columns * image.rows * image.channels);
  return image;
}

StoredPicture load_bmp(std::string_view file, ImageSize /*least*/) {
  Pixels image = decode_bitmap(file, Detail::kFull);
  const size_t head_end = 14 + size_t{load_little<uint32_t>(&file[14])};
  for (size_t at = 3; image.channels == 4 && at < image.bytes.size(); at += 4)
    image.bytes[at] = UINT8_MAX;
  std::string palette;
  std::string greys;
  if (load_little<uint16_t>(&file[28]) <= 8) {
    const size_t length = std::max<size_t>(load_little<uint32_t>(&file[10]), head_end) - head_end;
    palette = file.substr(head_end, std::min<size_t>(length / 4, 256) * 4);
    if (palette.empty()) broken_image("it has no palette");
    for (size_t at = 0; at < palette.size(); ++at)
      greys += at % 4 == 3 ? palette[at] : static_cast<char>(at / 4);
  }
  // stb gives only colours, so a palette in which each is its own index makes it give those.
  if (palette != greys)
    image = decode_bitmap(std::string(file).replace(head_end, greys.size(), greys), Detail::kFull);
  return {std::move(image), [palette](const Pixels& made) { return encode_bmp(made, palette); },
          false, palette != greys};
}

Pixels decode_gif(std::string_view file, Detail detail) {
  const size_t frames = count_gif_frames(file);
  Pixels image = decode_bitmap(file, detail);
  image.is_partial = frames > 1;
  return image;
}

}  // namespace shardfs
