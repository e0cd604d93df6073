#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "dataset/wrappers/wrapper.h"

namespace shardfs {

constexpr uint64_t kMaxResizedSide = 65535;

struct Resizing {
  int64_t side = 0;
  std::optional<size_t> column = {};  // Empty for the pictures of all columns.
  bool takes_nearest = false;
};

// The set with its pictures upright and shrunk. Boxes and sizes follow them. Throws if one of the
// columns `shown` seems to hold pixel positions that cannot follow.
std::shared_ptr<const Wrapper> with_resized_pictures(const DatasetPtr& set, Resizing resizing,
                                                     std::span<const size_t> shown);

}  // namespace shardfs
