#pragma once

#include <memory>
#include <string_view>

#include "dataset/wrappers/wrapper.h"

namespace shardfs {

// The set with one column under another name. Throws if that is taken, or no column's name.
// The column of a Hugging Face file's path, such as image_file_name, follows that of its bytes.
std::shared_ptr<const Wrapper> with_renamed_column(const DatasetPtr& set, size_t column,
                                                   std::string_view name);

}  // namespace shardfs
