#include "media/plane_scaler.h"

#include <zimg.h>

#include <array>

#include "base/fail.h"

namespace shardfs {
namespace {

void require_of_zimg(bool is_done) {
  if (is_done) return;
  std::array<char, 200> reason{};
  if (zimg_get_last_error(reason.data(), reason.size()) == ZIMG_ERROR_OUT_OF_MEMORY)
    throw std::bad_alloc();
  refuse("the picture cannot be scaled: {}", reason.data());
}

zimg_filter_graph* scaling_graph(const PlaneExtent& from, ImageSize to, bool is_wide) {
  zimg_image_format source;
  zimg_image_format_default(&source, ZIMG_API_VERSION);
  source.pixel_type = is_wide ? ZIMG_PIXEL_WORD : ZIMG_PIXEL_BYTE;
  zimg_image_format target = source;
  source.width = from.columns;
  source.height = from.rows;
  source.active_region = {0, 0, from.width, from.height};
  target.width = to.width;
  target.height = to.height;
  zimg_graph_builder_params options;
  zimg_graph_builder_params_default(&options, ZIMG_API_VERSION);
  options.resample_filter = ZIMG_RESIZE_BILINEAR;
  zimg_filter_graph* graph = zimg_filter_graph_build(&source, &target, &options);
  require_of_zimg(graph != nullptr);
  return graph;
}

size_t scratch_bytes_of(const zimg_filter_graph* graph) {
  size_t bytes = 0;
  require_of_zimg(zimg_filter_graph_get_tmp_size(graph, &bytes) == ZIMG_ERROR_SUCCESS);
  return bytes;
}

template <typename Buffer>
Buffer one_plane(const AlignedRows& rows) {
  Buffer buffer{};
  buffer.version = ZIMG_API_VERSION;
  buffer.plane[0] = {rows.row(0), static_cast<ptrdiff_t>(rows.stride()), ZIMG_BUFFER_MAX};
  return buffer;
}

}  // namespace

// The levels count as of limited range, which zimg widens by a shift and not by way of floats. It
// clips none of them.
PlaneScaler::PlaneScaler(const PlaneExtent& from, ImageSize to, bool is_wide)
    : graph_(scaling_graph(from, to, is_wide), zimg_filter_graph_free),
      scratch_(scratch_bytes_of(graph_.get()), 1) {}

void PlaneScaler::scale(const AlignedRows& from, const AlignedRows& to) const {
  const auto source = one_plane<zimg_image_buffer_const>(from);
  const auto target = one_plane<zimg_image_buffer>(to);
  require_of_zimg(zimg_filter_graph_process(graph_.get(), &source, &target, scratch_.row(0),
                                            nullptr, nullptr, nullptr,
                                            nullptr) == ZIMG_ERROR_SUCCESS);
}

}  // namespace shardfs
