#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "media/image_header.h"

struct zimg_filter_graph;

namespace shardfs {

// Rows that start where the widest vector instructions want them. They are not cleared.
class AlignedRows {
 public:
  AlignedRows(size_t row_bytes, size_t rows)
      : stride_((row_bytes + kAlignment - 1) / kAlignment * kAlignment),
        bytes_(
            static_cast<uint8_t*>(::operator new (stride_* rows, std::align_val_t{kAlignment}))) {}

  size_t stride() const { return stride_; }
  template <typename Level = uint8_t>
  Level* row(size_t nth) const {
    return reinterpret_cast<Level*>(bytes_.get() + nth * stride_);
  }

 private:
  static constexpr size_t kAlignment = 64;

  struct FreeAligned {
    void operator()(uint8_t* bytes) const {
      ::operator delete (bytes, std::align_val_t{kAlignment});
    }
  };

  size_t stride_;
  std::unique_ptr<uint8_t, FreeAligned> bytes_;
};

// The pixels of one channel, and how much of them the picture takes.
struct PlaneExtent {
  size_t columns;
  size_t rows;
  double width;
  double height;
};

// Scales one channel with a triangle filter that is as wide as the step, like Pillow's BILINEAR.
class PlaneScaler {
 public:
  // A wide level takes two bytes.
  PlaneScaler(const PlaneExtent& from, ImageSize to, bool is_wide = false);

  void scale(const AlignedRows& from, const AlignedRows& to) const;

 private:
  std::unique_ptr<zimg_filter_graph, void (*)(zimg_filter_graph*)> graph_;
  AlignedRows scratch_;
};

}  // namespace shardfs
