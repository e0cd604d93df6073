#include "formats/registry.h"

#include "base/fail.h"
#include "base/text.h"
#include "formats/arrow/formats.h"
#include "formats/tfrecord/tfrecord.h"
#include "formats/webdataset/webdataset.h"

namespace shardfs {

std::span<const Format* const> other_formats() {
  static const std::vector<const Format*> formats = {
      // Tables, which start with a magic number.
      &kParquet,
      &kArrow,

      // Streams, which may have to be decompressed to tell.
      &kTfRecord,
      &kWebDataset,
  };
  return formats;
}

const Format* format_to_write(std::string_view key) {
  std::string keys = "mindrecord";
  if (equal_ignoring_case(key, keys)) return nullptr;
  for (const Format* format : other_formats()) {
    if (format->write == nullptr) continue;
    if (equal_ignoring_case(key, format->key)) return format;
    keys.append("|").append(format->key);
  }
  refuse("to is one of {}, not {}", keys, quote(key));
}

}  // namespace shardfs
