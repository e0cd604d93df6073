#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "dataset/wrappers/wrapper.h"

namespace shardfs {

// The columns in which a set has boxes as Hugging Face and TFDS publish them, or none: the lists
// objects_bbox, objects_category and the like, or JSON in `objects`. The one with the boxes is
// first.
std::vector<size_t> foreign_box_columns(const Schema& schema);

// Nothing in such a set tells what its four numbers are. This follows "needs".
constexpr std::string_view kBoxesStepAdvice =
    "the step @boxes=xywh, @boxes=xyxy, @boxes=cxcywh or @boxes=yxyx, to say what a box's four "
    "numbers are, with :fractions after it if they are not pixels";

// The step @boxes: the set with the columns of a detection set in place of those.
std::shared_ptr<const Wrapper> with_converted_boxes(const DatasetPtr& set,
                                                    std::string_view convention);

}  // namespace shardfs
