#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace shardfs {

constexpr size_t kContentProbe = 512;
constexpr const char* kUnknownExtension = ".bin";

// The extension for a file, given its first kContentProbe bytes, or all if it has fewer.
const char* extension_for(std::string_view head);
// All that it can give, without their dots.
std::vector<std::string> content_types();
// Whether text that starts so is also JSON, XML, HTML or SVG, as the extension says.
bool is_text_of_kind(std::string_view head, std::string_view extension);

// image, audio, video or text, by the extension; empty for any other.
std::string_view media_kind(std::string_view path);
bool is_media_kind(std::string_view word);

}  // namespace shardfs
