#include "formats/registry.h"

namespace shardfs {

std::span<const Format* const> other_formats() {
  static const std::vector<const Format*> formats = {
      // Tables, which start with a magic number.

      // Streams, which may have to be decompressed to tell.
  };
  return formats;
}

}  // namespace shardfs
