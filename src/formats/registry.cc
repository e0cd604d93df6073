#include "formats/registry.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "formats/arrow/formats.h"
#include "formats/fork/fork.h"
#include "formats/mds/mds.h"
#include "formats/mindrecord/mindrecord.h"
#include "formats/own/text_writers.h"
#include "formats/tfrecord/tfrecord.h"
#include "formats/webdataset/webdataset.h"

namespace shardfs {
namespace {

// Those that `to` may name. The first is the default.
constexpr std::array kWrittenFormats = {&kMindRecord, &kParquet,   &kTfRecord,
                                        &kWebDataset, &kJsonLines, &kCsv};

}  // namespace

std::span<const Format* const> all_formats() {
  static const std::vector<const Format*> formats = {
      // These four are told by their first bytes.
      &kMindRecord,
      &kFork,
      &kParquet,
      &kArrow,
      // It is told by its index.json. A web server is asked for that first, as it may refuse the
      // folder's own name.
      &kMds,
      // Streams, which may have to be decompressed to tell.
      &kTfRecord,
      &kWebDataset,
  };
  return formats;
}

std::vector<const Format*>& formats_of(Context& context) {
  struct OpenedFormats {
    std::vector<const Format*> list{all_formats().begin(), all_formats().end()};
  };
  return context.state<OpenedFormats>().list;
}

std::span<const Format* const> written_formats() { return kWrittenFormats; }

const Format& format_to_write(std::string_view key) {
  std::vector<std::string> keys;
  for (const Format* format : kWrittenFormats) {
    if (equal_ignoring_case(key, format->key)) return *format;
    keys.emplace_back(format->key);
  }
  refuse("to is one of {}, not {}", join(keys, "|"), quote(key));
}

const Format* format_with_extension(std::string_view extension) {
  const auto found = std::ranges::find(kWrittenFormats, extension, &Format::extension);
  return found == kWrittenFormats.end() || extension.empty() ? nullptr : *found;
}

}  // namespace shardfs
