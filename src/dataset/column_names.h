#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

// A legal column name for any text: `next.done` is `next_done`.
std::string mend_name(std::string_view name);

// A distinct legal name for each of `written`, in which one text may occur twice. Of those that
// clash, the first that was legal as written keeps the name, or else the first; the others get _2,
// _3 and a line in `warnings`. Give it all the names of a set at once, so that its shards agree.
std::vector<std::string> map_column_names(const std::vector<std::string>& written,
                                          std::vector<std::string>& warnings);

}  // namespace shardfs
