#include "media/shrink.h"

#include <zimg.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <vector>

#include "base/fail.h"
#include "media/codecs.h"

namespace shardfs {
namespace {

bool takes_nearest(const StoredPicture& picture, Sampling sampling) {
  if (picture.holds_codes || sampling == Sampling::kNearest) return true;
  if (picture.pixels.is_lossy || sampling == Sampling::kSmooth) return false;
  return sampling == Sampling::kNearestIfLossless || has_few_values(picture);
}

// Where each of `count` pixels lies in a line of `length`. Summing the steps breaks ties as Pillow
// does.
std::vector<size_t> nearest_offsets(size_t count, size_t length, bool is_mirrored, size_t stride) {
  const double step = static_cast<double>(length) / static_cast<double>(count);
  std::vector<size_t> offsets(count);
  double centre = step / 2;
  for (size_t& offset : offsets) {
    const size_t at = std::min(static_cast<size_t>(centre), length - 1);
    offset = (is_mirrored ? length - 1 - at : at) * stride;
    centre += step;
  }
  return offsets;
}

// Turns the picture upright, and gives it this size by taking the nearest pixels.
void pick_upright(StoredPicture& picture, ImageSize upright) {
  Pixels& image = picture.pixels;
  const size_t width = pixel_bytes_of(picture);
  const auto [swaps, mirrors_x, mirrors_y] = turn_of(image.orientation);
  auto across =
      nearest_offsets(swaps ? upright.height : upright.width, image.columns, mirrors_x, width);
  auto down = nearest_offsets(swaps ? upright.width : upright.height, image.rows, mirrors_y,
                              width * image.columns);
  if (swaps) across.swap(down);
  std::vector<uint8_t> picked(across.size() * down.size() * width);
  uint8_t* out = picked.data();
  for (const size_t row : down) {
    for (const size_t column : across) out = std::copy_n(&image.bytes[row + column], width, out);
  }
  image.bytes = std::move(picked);
  image.columns = across.size();
  image.rows = down.size();
}

// Rows that start where zimg's widest instructions want them.
class AlignedRows {
 public:
  AlignedRows(size_t row_bytes, size_t rows)
      : stride_((row_bytes + kAlignment - 1) / kAlignment * kAlignment),
        bytes_(
            static_cast<uint8_t*>(::operator new (stride_* rows, std::align_val_t{kAlignment}))) {}
  AlignedRows(const AlignedRows&) = delete;
  AlignedRows& operator=(const AlignedRows&) = delete;
  ~AlignedRows() { ::operator delete (bytes_, std::align_val_t{kAlignment}); }

  template <typename Level>
  Level* row(size_t nth) const {
    return reinterpret_cast<Level*>(bytes_ + nth * stride_);
  }

  template <typename Buffer>
  Buffer buffer() const {
    Buffer one_plane{};
    one_plane.version = ZIMG_API_VERSION;
    one_plane.plane[0] = {bytes_, static_cast<ptrdiff_t>(stride_), ZIMG_BUFFER_MAX};
    return one_plane;
  }

 private:
  static constexpr size_t kAlignment = 64;

  size_t stride_;
  uint8_t* bytes_;
};

// Scales one channel with a triangle filter that is as wide as the step, like Pillow's BILINEAR.
class ChannelScaler {
 public:
  ChannelScaler(const Pixels& from, ImageSize to, bool is_wide) {
    zimg_image_format source;
    zimg_image_format_default(&source, ZIMG_API_VERSION);
    source.pixel_type = is_wide ? ZIMG_PIXEL_WORD : ZIMG_PIXEL_BYTE;
    source.pixel_range = ZIMG_RANGE_FULL;
    zimg_image_format target = source;
    source.width = from.columns;
    source.height = from.rows;
    source.active_region = {0, 0, from.width, from.height};
    target.width = to.width;
    target.height = to.height;
    zimg_graph_builder_params options;
    zimg_graph_builder_params_default(&options, ZIMG_API_VERSION);
    options.resample_filter = ZIMG_RESIZE_BILINEAR;
    graph_.reset(zimg_filter_graph_build(&source, &target, &options));
    size_t bytes = 0;
    require(graph_ && zimg_filter_graph_get_tmp_size(graph_.get(), &bytes) == ZIMG_ERROR_SUCCESS);
    scratch_.emplace(bytes, 1);
  }

  void scale(const AlignedRows& from, const AlignedRows& to) const {
    const auto source = from.buffer<zimg_image_buffer_const>();
    const auto target = to.buffer<zimg_image_buffer>();
    require(zimg_filter_graph_process(graph_.get(), &source, &target, scratch_->row<uint8_t>(0),
                                      nullptr, nullptr, nullptr, nullptr) == ZIMG_ERROR_SUCCESS);
  }

 private:
  static void require(bool is_done) {
    if (is_done) return;
    std::array<char, 200> reason{};
    if (zimg_get_last_error(reason.data(), reason.size()) == ZIMG_ERROR_OUT_OF_MEMORY)
      throw std::bad_alloc();
    refuse("the picture cannot be scaled: {}", reason.data());
  }

  std::unique_ptr<zimg_filter_graph, void (*)(zimg_filter_graph*)> graph_{nullptr,
                                                                          zimg_filter_graph_free};
  std::optional<AlignedRows> scratch_;
};

// Colours are averaged by their opacity, so that those of hidden pixels do not bleed.
template <typename Level>
void weigh_by_alpha(Pixels& image, bool is_undone) {
  constexpr uint64_t kOpaque = std::numeric_limits<Level>::max();
  auto* pixel = reinterpret_cast<Level*>(image.bytes.data());
  for (size_t left = image.columns * image.rows; left > 0; --left, pixel += image.channels) {
    const uint64_t alpha = pixel[image.channels - 1];
    if (alpha == kOpaque) continue;
    const uint64_t times = is_undone ? kOpaque : alpha;
    const uint64_t over = is_undone ? std::max<uint64_t>(alpha, 1) : kOpaque;
    for (size_t colour = 0; colour + 1 < image.channels; ++colour)
      pixel[colour] = std::min((pixel[colour] * times + over / 2) / over, kOpaque);
  }
}

template <typename Level>
void scale_smoothly(Pixels& image, ImageSize size, const ChannelScaler& scaler) {
  const size_t channels = image.channels;
  const size_t columns = size.width;
  const size_t rows = size.height;
  if (channels % 2 == 0) weigh_by_alpha<Level>(image, false);
  const AlignedRows large(image.columns * sizeof(Level), image.rows);
  const AlignedRows small(columns * sizeof(Level), rows);
  std::vector<uint8_t> scaled(columns * rows * channels * sizeof(Level));
  for (size_t channel = 0; channel < channels; ++channel) {
    const auto* in = reinterpret_cast<const Level*>(image.bytes.data()) + channel;
    for (size_t y = 0, length = image.columns; y < image.rows; ++y) {
      auto* row = large.row<Level>(y);
      for (size_t x = 0; x < length; ++x, in += channels) row[x] = *in;
    }
    scaler.scale(large, small);
    auto* out = reinterpret_cast<Level*>(scaled.data()) + channel;
    for (size_t y = 0; y < rows; ++y) {
      const auto* row = small.row<Level>(y);
      for (size_t x = 0; x < columns; ++x, out += channels) *out = row[x];
    }
  }
  image.bytes = std::move(scaled);
  image.columns = columns;
  image.rows = rows;
  if (channels % 2 == 0) weigh_by_alpha<Level>(image, true);
}

}  // namespace

ImageSize shrunk_size(ImageSize size, int64_t side) {
  const int64_t shorter = std::min(size.width, size.height);
  if (shorter <= side) return size;
  return {size.width * side / shorter, size.height * side / shorter};
}

std::string shrunk_image(std::string_view file, ImageSize upright, Sampling sampling) {
  const auto header =
      read_image_header([&](size_t most) { return std::string(file.substr(0, most)); });
  const int orientation = header ? header->orientation : 1;
  const ImageSize stored = ImageHeader{upright, orientation}.upright();
  const ImageSize whole = {INT32_MAX, INT32_MAX};
  StoredPicture picture = load_picture(file, sampling == Sampling::kNearest ? whole : stored);
  picture.pixels.orientation = orientation;
  const bool is_nearest = takes_nearest(picture, sampling);
  if (!is_nearest) {
    const ChannelScaler scaler(picture.pixels, stored, picture.is_wide);
    (picture.is_wide ? scale_smoothly<uint16_t> : scale_smoothly<uint8_t>)(picture.pixels, stored,
                                                                           scaler);
  }
  if (is_nearest || orientation != 1) pick_upright(picture, upright);
  return picture.encode(picture.pixels);
}

}  // namespace shardfs
