#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/json.h"
#include "media/image_header.h"
#include "tree/core/snapshot.h"

namespace shardfs::gallery {

// Reads the boxes of detection samples, if the view has the column `boxes`.
class BoxReader {
 public:
  explicit BoxReader(const Scope& scope);

  // [x1, y1, x2, y2, name] for each box, on the picture as a browser turns it. None if they are
  // absent or damaged.
  Json read(Cursor& cursor, uint32_t sample) const;

 private:
  std::vector<ValueView> elements(Cursor& cursor, uint32_t sample,
                                  std::optional<size_t> column) const;
  Json annotations(Cursor& cursor, uint32_t sample) const;
  ImageHeader pending_turn(Cursor& cursor, uint32_t sample, const Json& described) const;

  const Schema& schema_;
  std::optional<size_t> boxes_;
  std::optional<size_t> labels_;
  std::optional<size_t> annotations_;
  std::optional<size_t> image_;
};

}  // namespace shardfs::gallery
