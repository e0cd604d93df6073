#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/common/format.h"

// Parquet compresses its pages. The shards of the other formats are compressed as a whole.
namespace shardfs {

// Throws unless the format's shards can be compressed so. An empty name is the format's default.
void require_compression(const Format& format, std::string_view name);
// What follows the format's extension in a shard's name: ".gz", ".zst" or nothing.
std::string_view compression_suffix(const Format& format, std::string_view name);
// The reverse. It is empty for any other suffix.
std::string_view compression_with_suffix(std::string_view suffix);

// Passes on what it is given as one gzip member or zstd frame, which every reader takes whole.
class CompressingSink : public ByteSink {
 public:
  // Null if the name is empty. It keeps the reference, and uses up to `helper_threads` more.
  static std::unique_ptr<CompressingSink> make(std::string_view name, ByteSink& file,
                                               size_t helper_threads);

  const std::string& path() const final { return file_.path(); }
  virtual void finish() = 0;

 protected:
  explicit CompressingSink(ByteSink& file) : file_(file) {}

  ByteSink& file_;
};

}  // namespace shardfs
