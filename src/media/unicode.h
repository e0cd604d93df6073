#pragma once

#include <string>
#include <string_view>

namespace shardfs {

// Names compare in the composed form. A Mac writes the decomposed one. Both return what is not
// UTF-8 as it is.
std::string nfc(std::string_view text);
std::string nfd(std::string_view text);

}  // namespace shardfs
