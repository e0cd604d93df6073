#include "media/decode.h"

#include <fmt/format.h>

#include "media/codecs.h"

namespace shardfs {

bool looks_like_image(std::string_view head) { return codec_for(head) != nullptr; }

DecodedImage decode_image(std::string_view file) {
  const ImageCodec* codec = codec_for(file);
  if (codec == nullptr)
    return {Decoding::kNoImage, file.empty() ? "it is empty" : "it is no image"};
  try {
    if (codec->decode == nullptr) unsupported_image("is of a format that shardfs does not decode");
    if (file.size() > kMostImageBytes) unsupported_image("is larger than 1 GiB");
    return {.image = codec->decode(file)};
  } catch (const ImageFault& fault) {
    return {fault.outcome, fmt::format("the {} {}", codec->title, fault.what())};
  }
}

}  // namespace shardfs
